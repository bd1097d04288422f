// One session: its heading and findings, above either its net change or its steps.

import { h } from "./dom.js";
import { findingList, foremost } from "./findings.js";
import { count, duration, moment, number } from "./format.js";
import { namesUsers, notes, recorded, spending } from "./parts.js";
import { reviewView } from "./review.js";
import { activityOf, changed, exactly, inSession, isOpen, stepOf, toggled } from "./route.js";
import { saveButton, saveButtons } from "./save.js";
import { untitled } from "./sessions.js";
import { stepsView } from "./steps.js";

/** @import {Story} from "./session-types.js" */

/** So many findings, and one of each other rule, stand above the work before the reader asks for all. */
const fewFindings = 4;

/** @param {Story} story */
export function sessionView(story) {
  const { session, review } = story;
  const part = (/** @type {string} */ name, /** @type {string} */ label) =>
    h("a", { href: changed({ ...inSession, part: name }), "data-key": `part ${name}`, "aria-current": (name === "files") === Boolean(review) && "true" }, label);
  return [
    heading(story),
    found(story),
    h("div", { class: "toolbar parts", "data-key": "session toolbar" },
      h("nav", { class: "segments", "aria-label": "Parts", "data-key": "parts" }, part("files", "Changes"), part("steps", "Steps")),
      h("a", { class: "button", href: activityOf({ session: exactly(session.id), archives: true }), "data-key": "filter" }, "List its calls"),
      h("button", { type: "button", popovertarget: "hand-over", "data-key": "hand over" }, "Save or share"),
      handOver(session.id)),
    review ? reviewView(story, review) : stepsView(story),
    notes(story.notes),
  ];
}

/** @param {Story} story */
function heading({ session: s, spent, steps }) {
  const prompts = steps.filter((step) => step.kind === "prompt").length;
  const facts = [
    namesUsers([s]) && s.user, s.client, s.project, `${moment(s.start)}, for ${duration(Date.parse(s.end) - Date.parse(s.start))}`,
    prompts > 0 && count(prompts, "prompt"), count(s.calls, "call") + (s.failures > 0 ? `, ${number(s.failures)} failed` : ""), spent && spending(spent),
  ];
  return h("header", { class: "session-title", "data-key": "title" },
    h("h1", {}, s.prompt ? recorded(s.prompt) : untitled(s)),
    h("p", {}, s.running > 0 && h("span", "outcome running", "running"), facts.map((fact) => fact && h("span", {}, fact)), h("code", {}, s.id)));
}

/** @param {Story} story */
function found({ findings, steps }) {
  if (findings.length === 0) return h("p", { class: "found none", "data-key": "none found" }, "No rule matches its recorded calls. The rules do not see what a script or a program does by itself.");
  const byID = new Map(steps.map((step) => [step.id, step]));
  const few = foremost(findings, fewFindings);
  return h("section", { class: "card found", "aria-label": "Findings", "data-key": "found" },
    findingList(isOpen("findings") ? findings : few, (f) => {
      const step = (f.entries ?? 1) === 1 ? byID.get(f.id ?? "") : undefined;
      return { href: step && stepOf(step.id), prompt: byID.get(f.id ?? "")?.prompt };
    }),
    few.length < findings.length && h("a", { class: "fold", href: toggled("findings"), "aria-expanded": String(isOpen("findings")), "data-key": "all findings" }, `All ${count(findings.length, "finding")}`));
}

/** @param {string} id */
function handOver(id) {
  const name = `session-${id.slice(0, 8)}`;
  const file = (/** @type {string} */ format) => `session/export?${new URLSearchParams({ id, format })}`;
  return h("div", { id: "hand-over", class: "popover", popover: true, "data-key": "hand-over" },
    h("h2", {}, "Hand this session over"),
    h("p", {}, "Its prompts, steps, findings, net change and usage. A file that is ignored, holds credentials or lies outside the project is only named."),
    h("div", "inline", saveButton("Save HTML", file("html"), `${name}.html`), saveButton("Save Markdown", file("markdown"), `${name}.md`), saveButton("Copy Markdown", file("markdown"), "")),
    h("p", {}, "Its records, with all that was recorded of every file:"),
    h("div", "inline", saveButtons(`export?${new URLSearchParams({ session: exactly(id), turns: "true" })}`, name)));
}
