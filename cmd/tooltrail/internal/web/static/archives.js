// Archives stay cold until the reader asks. This is where they do.

import { Feed, request } from "./api.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { changed, param } from "./route.js";

/** @import {Entries, Reach} from "./types.js" */

/** A search goes on by itself until it has found this many. */
const enough = 150;

/**
 * Lists entries from the archives too. A long search comes in slices, each of which is drawn.
 * @extends {Feed<Entries>}
 */
export class ArchiveFeed extends Feed {
  #stopped = false;

  /** Ends the search, and keeps what it has found. */
  stop() {
    this.#stopped = true;
    if (this.answer?.progress !== undefined) this.draw((this.answer = { ...this.answer, stopped: true }));
  }

  /** @override @param {string} path @param {AbortSignal} signal */
  async search(path, signal) {
    const [name, params] = [path.split("?")[0], new URLSearchParams(path.split("?")[1])];
    /** @type {Entries} */
    let found = { rows: [], progress: 0, next: params.get("cursor") ?? "", reach: { archived: 0, unsearched: 0 }, notes: [] };
    // A list that is only being brought up to date stays until the new one is whole.
    const shown = !this.answer && (params.get("grep") || params.get("event"));
    this.#stopped = false;
    while (found.progress !== undefined && found.rows.length < enough) {
      if (shown) this.draw((this.answer = found));
      params.set("cursor", found.next ?? "");
      /** @type {Entries} */
      const slice = await (await request(`${name}?${params}`, signal)).json();
      if (this.#stopped) return JSON.stringify(this.answer);
      found = { ...slice, rows: [...found.rows, ...slice.rows], notes: [...new Set([...found.notes, ...slice.notes])] };
    }
    return JSON.stringify({ ...found, progress: undefined });
  }
}

/**
 * What heads a list: how many match, and what the archives may add.
 * @param {Entries} entries
 * @param {() => void} stop
 */
export function listHeading({ matches, progress, stopped, next, reach }, stop) {
  const thing = param("event") || param("finding") ? "record" : "call";
  if (progress !== undefined && stopped) {
    return banner(h("span", {}, `The search was stopped with ${Math.floor(100 * progress)}% of the archives covered.`),
      h("a", { class: "button", href: next ? changed({ cursor: next }) : changed({ archives: "" }), "data-key": "resume" }, next ? "Go on from there" : "Back"));
  }
  if (progress !== undefined) {
    const button = h("button", { type: "button", "data-key": "stop" }, "Stop");
    button.addEventListener("click", stop);
    return banner(h("span", {}, `Searching the archives, ${param("order") || "newest"} first`), h("progress", { value: progress, "aria-label": "Archives searched" }), button);
  }
  if (matches === undefined) return banner(h("span", {}, next ? `These are the ${param("order") || "newest"} matches, archives included.` : "The search has covered the archives too."));
  const { archived, unsearched } = reach;
  const found = h("strong", {}, count(matches, thing));
  if (unsearched > 0) return banner(h("span", {}, found, ` among the recent ones. The search has not covered ${count(unsearched, "archive")}.`), archivesLink("Search the archives"));
  if (archived > 0) return banner(h("span", {}, found, " among the recent ones, and ", h("strong", {}, `${number(archived)} more`), " in the archives."), archivesLink("List those too"));
  return matches > 0 && h("p", { class: "reach plain", "data-key": "matches" }, found);
}

/**
 * What heads the overview or the sessions while they lack the archives' text.
 * @param {Reach} reach
 */
export function overviewHeading({ unsearched }) {
  return unsearched > 0 && banner(h("span", {}, `The search has not covered ${count(unsearched, "archive")}, so this leaves out what is there.`), archivesLink("Search the archives"));
}

/** @param {string} label */
const archivesLink = (label) => h("a", { class: "button", href: changed({ archives: "true" }), "data-key": "archives" }, label);

/** @param {...Element} children */
const banner = (...children) => h("div", { class: "card reach", role: "status", "data-key": "reach" }, children);
