// What leads the overview: what needs attention, by project and session, and what the projects used.

import { h } from "./dom.js";
import { findingList, foremost } from "./findings.js";
import { count, moment, number, tokens } from "./format.js";
import { costOf, listSize, recorded } from "./parts.js";
import { changed, filters, isOpen, leaving, sessionOf, toggled } from "./route.js";

/** @import {Projects, Spent} from "./session-types.js" */
/** @import {Finding, Report} from "./types.js" */

/** So many are shown of a project's sessions, and of a session's findings, before the reader asks for all. */
const few = 5;

/** @param {string} path */
export const projectName = (path) => path.split(/[/\\]/).findLast(Boolean) ?? path;

/**
 * Keeps the order in which each key first comes.
 * @param {Finding[]} findings @param {(f: Finding) => string} keyOf
 */
function grouped(findings, keyOf) {
  /** @type {Map<string, Finding[]>} */
  const groups = new Map();
  for (const f of findings) groups.set(keyOf(f), [...(groups.get(keyOf(f)) ?? []), f]);
  return [...groups];
}

/** @param {string} name @param {string} label */
const more = (name, label) => h("a", { class: "fold", href: toggled(name), "aria-expanded": String(isOpen(name)), "data-key": `more ${name}` }, label);

/** @param {Report} report @param {Projects | undefined} projects */
export function attention({ attention: findings, finding_count: all }, projects) {
  // A rule's finding is one session's. Others can sum up several sessions, or belong to the trail.
  const sessionIn = (/** @type {Finding} */ f) => (f.rule || f.kind === "unrecorded" || f.entries === 1 ? (f.session ?? "") : "");
  const projectIn = (/** @type {Finding} */ f) => sessionIn(f) && (projects?.sessions[sessionIn(f)]?.project ?? f.project ?? "");
  const groups = grouped(findings, projectIn);
  return h("section", { class: "card attention", "data-key": "attention" },
    h("h2", "title", "Needs attention", listSize(findings.length, all)),
    findings.length === 0 && h("p", "calm", filters().size > 0 ? "There is no finding among the records that match these filters."
      : "The trail has no calls that a rule finds risky, secrets sent to the network or passed between servers, changed definitions, live links, failed logins, denials or gaps."),
    groups.map(([path, found]) => {
      const sessions = grouped(found, sessionIn);
      const leading = new Set(foremost(found, 0));
      const shown = sessions.filter(([, list], i) => i < few || list.some((f) => leading.has(f)));
      const fold = `all-${sessions.at(-1)?.[0]}`;
      return h("div", { "data-key": `project ${path}` },
        path ? h("h3", {}, h("a", { href: changed({ cwd: path }) }, projectName(path)), h("small", {}, path)) : groups.length > 1 && h("h3", {}, "Not of one project"),
        (isOpen(fold) ? sessions : shown).map(([id, list]) => sessionFindings(id, list, projects)),
        shown.length < sessions.length && more(fold, `All ${count(sessions.length, "session")} with findings`));
    }));
}

/** @param {string} id @param {Finding[]} findings @param {Projects | undefined} projects */
function sessionFindings(id, findings, projects) {
  const session = projects?.sessions[id];
  const shown = !id || isOpen(id) ? findings : foremost(findings, few);
  return h("div", { "data-key": `session ${id}` },
    id && h("a", { class: "of-session", href: sessionOf(id), "data-key": `open ${id}` },
      h("span", {}, session?.prompt ? recorded(session.prompt) : `Session ${id.slice(0, 13)}`), session && h("small", {}, session.client && `${session.client}, `, moment(session.start))),
    findingList(shown),
    (shown.length < findings.length || isOpen(id)) && more(id, `All ${count(findings.length, "finding")}`));
}

/** @param {Projects | undefined} answer */
export function usage(answer) {
  if (!answer?.spent && !answer?.projects.some((p) => p.path)) return false;
  const { projects, spent, count: all } = answer;
  const cells = (/** @type {Spent | null | undefined} */ s) => (s ? [h("td", {}, tokens(s.input + s.output)), h("td", {}, costOf(s))] : [h("td", "none", "–"), h("td", "none", "–")]);
  return h("section", { class: "card usage", "data-key": "usage" },
    h("h2", "title", "Usage by project", listSize(projects.length, all)),
    h("table", "tools",
      h("thead", {}, h("tr", {}, ["Project", "Sessions", "Calls", "Tokens", "Cost"].map((title) => h("th", { scope: "col" }, title)))),
      h("tbody", {}, projects.map((p) => h("tr", {},
        h("th", { scope: "row" }, p.path ? h("a", { href: changed({ ...leaving, view: "sessions", cwd: p.path }), title: p.path, "data-key": `sessions ${p.path}` }, projectName(p.path)) : h("span", "none", "No project")),
        h("td", {}, number(p.sessions)), h("td", {}, number(p.calls)), cells(p.spent)))),
      spent && projects.length > 1 && h("tfoot", {}, h("tr", {}, h("th", { scope: "row", colspan: 3 }, "Total"), cells(spent)))),
    h("div", "remarks", spent?.estimated && h("p", {}, "~ marks an estimate from list prices."), spent?.unpriced && h("p", {}, `No price is known for ${spent.unpriced.join(", ")}.`)));
}
