import { listHeading } from "./archives.js";
import { h } from "./dom.js";
import { clock, duration, fullDay } from "./format.js";
import { emptyState, isCall, listTools, marginalia, nameOf, namesUsers, notes, outcomeBadge, recorded } from "./parts.js";
import { changed, param } from "./route.js";

/** @import {Entries, Row} from "./types.js" */

/** @param {Entries} entries @param {() => void} stop  Ends a search of the archives. */
export function activity(entries, stop) {
  const { rows, next, progress, reach, notes: remarks } = entries;
  const oldestFirst = param("order") === "oldest";
  const heading = listHeading(entries, stop);
  const paging = h("nav", { class: "paging", "aria-label": "Pages", "data-key": "paging" },
    param("cursor") && h("a", { class: "button", href: changed({ cursor: "" }) }, oldestFirst ? "Back to the oldest" : "Back to the newest"),
    next && progress === undefined && h("a", { class: "button", href: changed({ cursor: next }) }, oldestFirst ? "Newer" : "Older"));
  const settled = progress === undefined && reach.archived + reach.unsearched === 0;
  if (rows.length === 0) return [heading, settled && emptyState(), paging, notes(remarks)];

  const tools = listTools(heading, "export", "tooltrail");
  const withUsers = namesUsers(rows);
  let day = "";
  const items = rows.flatMap((row) => {
    const first = day !== (day = fullDay(row.time));
    return [first && h("h2", { class: "day", "data-key": day }, day), rowLink(row, withUsers)];
  });
  const titles = ["Time", withUsers ? "User and server" : "Server", "Tool", "Arguments", "Outcome", "Took"];
  const head = h("div", { class: "row head", "aria-hidden": "true", "data-key": "head" }, titles.map((title) => h("span", {}, title)));
  return [tools, h("div", { class: "card rows", "data-key": "rows" }, head, items), paging, notes(remarks)];
}

/** @param {Row} row @param {boolean} withUser */
function rowLink(row, withUser) {
  return h("a", { class: "row", href: changed({ id: row.id }), "data-key": `${row.id} ${row.event}`, "aria-current": row.id === param("id") && "true" },
    h("time", { datetime: row.time }, clock(row.time)),
    h("span", "server", withUser && row.user && h("b", "user", row.user), row.server, row.machine && ` @ ${row.machine}`),
    h("span", isCall(row) ? "tool" : "tool event", nameOf(row)),
    h("span", "summary",
      h("code", {}, recorded(row.summary ?? "")),
      marginalia(row),
      row.change && h("small", row.files ? "warn" : "", row.change, row.files && `: ${row.files}`)),
    outcomeBadge(row.outcome),
    h("span", "took", duration(row.duration_ms)));
}

/**
 * Moves the focus up or down the list, and returns the row that has it.
 * @param {number} step
 */
export function moveFocus(step) {
  const rows = [...document.querySelectorAll("a.row")].filter((row) => row instanceof HTMLAnchorElement);
  const focused = rows.findIndex((row) => row === document.activeElement);
  const from = focused >= 0 ? focused : rows.findIndex((row) => row.ariaCurrent);
  const row = rows.at(Math.max(0, Math.min(from + step, rows.length - 1)));
  row?.focus();
  return row;
}
