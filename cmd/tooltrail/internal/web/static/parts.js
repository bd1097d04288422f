// Small pieces that several views share.

import { visitor, withFolder } from "./account.js";
import { coloured } from "./colours.js";
import { h } from "./dom.js";
import { number, tokens } from "./format.js";
import { activityOf, changed, filters, param } from "./route.js";
import { saveButtons } from "./save.js";

/** @import {Child} from "./dom.js" */
/** @import {Spent} from "./session-types.js" */
/** @import {Difference, Row} from "./types.js" */

/** @param {Row} row */
export const isCall = (row) => row.event === "tool.call" || row.event === "request";

/** @param {Row} row */
export const nameOf = (row) => (isCall(row) ? (row.tool ?? "") : row.event);

/**
 * Whether a list says whose each item is. On one's own machine, one's own name would say nothing.
 * @param {{user?: string}[]} items
 */
export const namesUsers = (items) => visitor.auditor && (!visitor.local || items.some(({ user }) => user && user !== visitor.user));

/**
 * A text without the project's folder, if it starts with a path in that.
 * @param {string} text @param {string | undefined} project
 */
export const shortPath = (text, project) => (project && text.startsWith(project) && /^[/\\]./.test(text.slice(project.length)) ? text.slice(project.length + 1) : text);

/** @param {string | undefined} outcome */
export function toneOf(outcome) {
  if (outcome === "ok" || outcome === "running") return outcome;
  if (outcome === "error" || outcome === "timeout" || outcome === "interrupted") return "bad";
  return outcome === "denied" || outcome === "declined" || outcome === "waiting" ? "warn" : "neutral";
}

/** @param {string | undefined} outcome */
export function outcomeBadge(outcome) {
  return outcome ? h("span", `outcome ${toneOf(outcome)}`, outcome.replace("_", " ")) : h("span");
}

/**
 * Recorded text, in its colours and with each masked secret marked.
 * @param {string} text
 * @param {boolean} [linked]  Let each secret lead to the other calls that had it.
 */
export const recorded = (text, linked = false) => coloured(text, (stretch) => withMarks(stretch, linked));

/** @param {string} text @param {boolean} linked @returns {Child[]} */
function withMarks(text, linked) {
  return text.split(/(\[REDACTED:[a-z0-9-]+:[0-9a-f]{12}\])/).map((part, i) => {
    if (i % 2 === 0) return part;
    const [kind, fingerprint] = part.slice("[REDACTED:".length, -1).split(":");
    const label = `${kind} ${fingerprint}`;
    if (!linked) return h("span", "masked", label);
    return h("a", { class: "masked", href: activityOf({ grep: fingerprint }), title: "A masked secret. List every call that had it." }, label);
  });
}

/**
 * What is said of a call under its summary.
 * @param {Row} row
 */
export const marginalia = ({ error, outcome, note, source }) => [
  error && h("small", outcome === "denied" ? "warn" : "bad", recorded(error)),
  (note || source) && h("small", "neutral", [note, source && "known only from its client's transcript"].filter(Boolean).join("; ")),
];

/** @param {Spent} spent */
export const costOf = ({ cost, estimated, unpriced }) =>
  h("span", { title: [estimated && "An estimate from list prices.", unpriced && `No price is known for ${unpriced.join(", ")}.`].filter(Boolean).join(" ") }, cost);

/** @param {Spent} spent */
export const spending = (spent) => h("span", {}, `${tokens(spent.input)} tokens in (${tokens(spent.cached)} cached), ${tokens(spent.output)} out, `, costOf(spent), spent.estimated && " (an estimate)");

/** @param {string} label @param {string} text */
export const copyButton = (label, text) => h("button", { type: "button", class: "copy", "data-copy": text, title: text }, label);

/**
 * Offers a command, which only works on the machine that has the copies. A client chooses a session's id, and a shell must not run it.
 * @param {string} id @param {string} [label]
 * @param {string[]} [flags]  One command is made of each.
 */
export const restoreButton = (id, label = "Copy undo command", flags = [""]) => visitor.local && /^\w[\w.:-]*$/.test(id) && flags.length > 0
  && copyButton(label, flags.map((more) => `${withFolder("tooltrail restore")} ${id} ${more}`.trim()).join(" && "));

/**
 * A list's size, and how much of it is shown if not all.
 * @param {number} shown @param {number} all
 */
export const listSize = (shown, all) => all > 0 && h("span", "count", shown < all ? `${number(shown)} of ${number(all)}` : number(all));

/** @param {Difference[]} list */
export function differences(list) {
  const side = (/** @type {"del" | "ins"} */ tag, /** @type {string | undefined} */ value) => value && h(tag, {}, recorded(value));
  return h("div", "difference", list.flatMap((d) => [h("span", "path", d.path), side("del", d.before), side("ins", d.after)]));
}

/** @param {string[]} list */
export const notes = (list) => h("div", { class: "notes", "data-key": "notes" }, list.map((note) => h("p", {}, withFolder(note))));

/**
 * What heads a list: its count, its order and the ways to save it.
 * @param {Child} heading @param {string} path  What saves it. @param {string} name  The file's.
 */
export function listTools(heading, path, name) {
  const order = (/** @type {string} */ value, /** @type {string} */ label) =>
    h("a", { href: changed({ order: value }), "data-key": label, "aria-current": (param("order") === "oldest") === (value !== "") && "true" }, label);
  return h("div", { class: "toolbar", "data-key": "toolbar" }, heading,
    h("nav", { class: "segments", "aria-label": "Order", "data-key": "order" }, order("", "Newest first"), order("oldest", "Oldest first")),
    saveButtons(`${path}?${filters()}`, name));
}

/** What stands in for a view with no calls. */
export function emptyState() {
  if (filters().size > 0) {
    const cleared = changed(Object.fromEntries([...filters().keys()].map((name) => [name, ""])));
    return h("div", { class: "card notice", "data-key": "empty" },
      h("h2", {}, "Nothing matches these filters"),
      h("p", {}, h("a", { href: cleared }, "Clear the filters"), " to see all calls."));
  }
  const step = (/** @type {string} */ text, /** @type {string} */ command) => h("li", {}, text, h("pre", {}, withFolder(command)));
  return h("div", { class: "card notice", "data-key": "empty" },
    h("h2", {}, "No calls yet"),
    h("p", {}, "Calls appear here as they happen, once a client or a server is recorded."),
    h("ol", {},
      step("Record your clients' own tools and their servers, then restart the client:", "tooltrail install"),
      step("Or wrap one server by hand, in the client's config:", "tooltrail wrap -- npx -y @modelcontextprotocol/server-memory")));
}
