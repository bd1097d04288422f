// The badge that says what tooltrail verify would.

import { withFolder } from "./account.js";
import { find, h, update } from "./dom.js";
import { count, moment, number } from "./format.js";

/** @import {Chain} from "./types.js" */

const labels = { intact: "✓ Chain intact", broken: "Chain broken", failed: "Chain not checked", unchecked: "Checking the chain…", empty: "" };

/** @param {Chain} chain @param {() => void} checkAgain */
export function showChain({ state, partial, checked, checking, error, records, files, seq, head, findings, notes }, checkAgain) {
  const badge = find("#chain", HTMLButtonElement);
  badge.hidden = state === "empty";
  badge.className = state === "broken" || state === "failed" ? "broken" : "";
  badge.textContent = state === "intact" && checked ? `${partial ? "Chain checked in part" : labels.intact} at ${moment(checked)}` : labels[state];

  const titles = {
    intact: `${count(records, "record")} follow one from another`, broken: "The trail was changed or damaged",
    failed: "The trail could not be checked", unchecked: "The first check is under way", empty: "",
  };
  const again = h("button", { type: "button", disabled: checking, "data-key": "again" }, checking ? "Checking…" : "Check again");
  again.addEventListener("click", checkAgain);
  update(find("#chain-detail", HTMLElement), [
    h("h2", {}, titles[state]),
    error && h("p", "error", error),
    ...findings.map((finding) => h("p", "error", finding)),
    checked && !error && h("p", {}, `The check began at ${moment(checked, true)}. It covered the hot log and the archives, ${count(files, "file")} in all, up to record ${number(seq)}.`),
    ...notes.map((note) => h("p", {}, withFolder(`Note: ${note}.`))),
    state === "intact" && h("p", {}, "Kept on another machine, this line will show if the trail is ever cut short or replaced:"),
    state === "intact" && h("pre", { "data-key": "command" }, withFolder(`tooltrail verify --head ${head}`)),
    again,
  ]);
}

/**
 * The state of a chain whose check did not even answer.
 * @param {string} error
 * @returns {Chain}
 */
export const uncheckable = (error) => ({ state: "failed", checking: false, error, records: 0, files: 0, seq: 0, findings: [], notes: [] });
