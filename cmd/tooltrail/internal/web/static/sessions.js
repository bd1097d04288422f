// The list of sessions.

import { overviewHeading } from "./archives.js";
import { h } from "./dom.js";
import { count, moment, number } from "./format.js";
import { costOf, emptyState, listTools, namesUsers, notes, recorded } from "./parts.js";
import { callsOf, changed, exactly, failures, filters, param, sessionOf } from "./route.js";

/** @import {Session, Sessions} from "./session-types.js" */
/** @import {Filter} from "./types.js" */

/** The most that the server lists. */
const most = 5000;

/** @param {Sessions} answer */
export function sessionList({ sessions, matches, reach, notes: remarks }) {
  const heading = overviewHeading(reach);
  if (sessions.length === 0) return [heading || emptyState(), notes(remarks)];
  const withUsers = namesUsers(sessions);
  const titles = ["Started", withUsers ? "User and client" : "Client", "First prompt and project", "Calls", "Failed", "Files", "Findings", "Cost"];
  const more = sessions.length < matches;
  return [
    heading,
    listTools(h("p", { class: "reach", "data-key": "matches" }, h("b", {}, more && `${number(sessions.length)} of `, count(matches, "session"))), "sessions/export", "sessions"),
    h("div", { class: "card rows", "data-key": "sessions" },
      h("div", { class: "session head", "aria-hidden": "true", "data-key": "head" }, titles.map((title) => h("span", {}, title))),
      sessions.map((session) => sessionRow(session, withUsers))),
    h("nav", { class: "paging", "data-key": "paging" },
      more && sessions.length < most && h("a", { class: "button", href: changed({ limit: String(Math.min(sessions.length * 3, most)) }), "data-key": "more" }, "Show more")),
    notes(remarks),
  ];
}

/** @param {Session} s @param {boolean} withUser */
function sessionRow(s, withUser) {
  /** @param {number} n @param {string} label @param {string} tone @param {string} href @param {string} [after] */
  const figure = (n, label, tone, href, after = "") => (n > 0
    ? h("a", { class: `tally ${tone}`, href, "data-key": `${label} ${s.id}` }, number(n), after, h("small", {}, ` ${label}`))
    : h("span", "tally none", "–"));
  const session = exactly(s.id);
  // Under filters other than a text the numbers count only the calls that match, while a session is always shown whole.
  const counted = (/** @type {Filter} */ more = {}) => ([...filters().keys()].some((name) => name !== "grep") ? callsOf({ session, grep: "", ...more }) : sessionOf(s.id, "steps"));
  return h("div", { class: "session", "data-key": s.id },
    h("time", { datetime: s.start }, moment(s.start)),
    h("span", "server", withUser && s.user && h("b", "user", s.user), s.client),
    h("span", "summary",
      h("a", { class: s.prompt ? "headline" : "headline none", href: sessionOf(s.id), "data-key": `open ${s.id}` }, s.prompt ? recorded(s.prompt) : untitled(s)),
      h("small", {}, s.running > 0 && h("span", "outcome running", "running "), s.project)),
    figure(s.calls, "calls", "", counted()),
    figure(s.failures, "failed", "bad", callsOf({ session, grep: "" }, failures)),
    figure(s.files_changed, "files touched", "cool", sessionOf(s.id, "files"), s.files_cut ? "+" : ""),
    figure(s.findings, "with findings", s.high_findings > 0 ? "bad" : "warn", counted({ finding: param("finding") || "*" })),
    s.spent ? h("span", "cost", costOf(s.spent)) : h("span", "tally none", "–"));
}

/**
 * What stands for the prompt of a session that has none.
 * @param {Session} s
 */
export const untitled = (s) => (s.stateless ? "One caller's calls on one day" : `Session ${s.id.slice(0, 13)}`);
