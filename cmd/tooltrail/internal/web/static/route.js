// The page's state is its URL's query, so that any view can be shared, reloaded and gone back to. Nothing else holds
// any: controls show it and ask for changes to it. Text that was typed into the search box may be a secret, so it stays
// in this tab, and the URL has only a key to it.

/** @import {Filter} from "./types.js" */

/** The filters, with the labels of their chips. */
export const filterLabels = {
  grep: "Text", server: "Server", tool: "Tool", outcome: "Outcome", changed: "Changed files", since: "Since", until: "Until",
  user: "User", client: "Client", session: "Session", trace: "Trace", cwd: "Working folder", address: "Address", machine: "Worker", event: "Records",
  path: "Path", action: "Action", finding: "Finding", calls: "Tool calls only",
};

/** The parameters that hold typed text, each with the one that has its key. */
const typed = /** @type {Record<string, string | undefined>} */ ({ grep: "search", find: "found" });

let parsed = { search: "", params: new URLSearchParams() };

/** @param {string} name */
export function param(name) {
  if (parsed.search !== location.search) parsed = { search: location.search, params: new URLSearchParams(location.search) };
  const key = typed[name] && parsed.params.get(typed[name]);
  return parsed.params.get(name) ?? (key ? sessionStorage.getItem(`text ${key}`) : null) ?? "";
}

/** The filters that are set. */
export const filters = () => new URLSearchParams(Object.keys(filterLabels).filter(param).map((name) => [name, param(name)]));

/**
 * The address of this view with a search for text that was typed.
 * @param {string} text
 * @param {"grep" | "find"} name  In the trail, or in one session.
 */
export function searchFor(text, name) {
  if (text && !sessionStorage.getItem(`key ${text}`)) {
    const key = Math.random().toString(36).slice(2, 10);
    sessionStorage.setItem(`key ${text}`, key);
    sessionStorage.setItem(`text ${key}`, text);
  }
  return changed({ [name]: text });
}

/**
 * The address of this view with some changes. An empty value removes a parameter.
 * @param {Filter} changes
 * @param {URLSearchParams} [params]
 */
export function changed(changes, params = new URLSearchParams(location.search)) {
  const changesMoreThan = (/** @type {string[]} */ ...names) => Object.keys(changes).some((name) => !names.includes(name));
  if (changesMoreThan("id", "cursor")) params.delete("cursor");
  // Only a click on a figure sets this filter, so it ends with that figure's list.
  if (changesMoreThan("id", "cursor", "order", "archives")) params.delete("calls");
  for (const [name, keyName = ""] of Object.entries(typed).filter(([name]) => name in changes)) {
    const key = sessionStorage.getItem(`key ${changes[name]}`) ?? "";
    changes = { ...changes, [keyName]: key, [name]: key ? "" : changes[name] };
  }
  for (const [name, value] of Object.entries(changes)) {
    if (value) params.set(name, String(value));
    else params.delete(name);
  }
  return params.size > 0 ? `?${params}` : "./";
}

/**
 * The address of exactly the tool calls that a figure counts.
 * @param {Filter} changes
 * @param {string[]} [outcomes]  Narrows the outcome that is chosen to these.
 */
export function callsOf(changes, outcomes) {
  const chosen = param("outcome").toLowerCase().split(",").flatMap((name) => (name.trim() === "failed" ? failures : [name.trim()]));
  const kept = outcomes?.filter((outcome) => !param("outcome") || chosen.includes(outcome));
  const outcome = kept?.length === failures.length ? "failed" : (kept?.join() ?? param("outcome"));
  // These filters would otherwise add other requests and records.
  const widened = outcome || ["grep", "trace", "changed", "finding"].some((name) => name in changes || param(name));
  // A figure counts what is in the archives, unless it is of a text that was not sought there.
  const archives = Boolean(param("archives")) || !(changes.grep ?? param("grep"));
  return changed({ ...leaving, view: "activity", ...changes, outcome, calls: Boolean(widened), archives });
}

/** The outcomes that count as errors, and those that count as failures. */
export const errors = ["error", "timeout", "interrupted"];
export const failures = [...errors, "denied"];

/**
 * A filter for this name alone, whatever its case, and though it has a star or a comma.
 * @param {string} name
 */
export const exactly = (name) => `"${name}"`;

/**
 * The address of the activity that one filter alone selects.
 * @param {Filter} filter
 */
export const activityOf = (filter) => changed({ view: "activity", ...filter }, new URLSearchParams());

/**
 * The address of a session. The filters do not apply there, but wait for the way back.
 * @param {string} id @param {string} [part]
 */
export const sessionOf = (id, part = "") => changed({ ...leaving, view: "session", of: id, part });

/** The changes that drop all that belongs to one part of a session, and to one view. */
export const inSession = { id: "", file: "", line: "", only: "", step: "", find: "", open: "" };
export const leaving = { ...inSession, of: "", part: "", limit: "" };

/**
 * The address of a step of this session.
 * @param {string} step
 */
export const stepOf = (step) => changed({ ...inSession, part: "steps", step, open: param("open") });

/**
 * Whether the reader has clicked a fold.
 * @param {string} name
 */
export const isOpen = (name) => param("open").split(" ").includes(encodeURIComponent(name) || " ");

/**
 * The address of this view after a click on a fold.
 * @param {string} name @param {boolean} [open] @param {Filter} [more]
 */
export function toggled(name, open = !isOpen(name), more = {}) {
  const others = param("open").split(" ").filter((other) => other && other !== encodeURIComponent(name));
  return changed({ ...more, open: [...others, ...(open ? [encodeURIComponent(name)] : [])].join(" ") });
}

/**
 * @param {string} address
 * @param {boolean} [replace]  Leave no step in the history.
 */
export function go(address, replace = false) {
  notePlace();
  if (replace || new URL(address, location.href).href === location.href) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Keeps the reader's place with this address, for when they come back to it. */
const notePlace = () => history.replaceState({ top: scrollY, key: document.activeElement?.getAttribute("data-key") ?? "" }, "");

/**
 * Calls render now, and whenever the state has changed.
 * @param {() => void} render
 */
export function watchRoute(render) {
  history.scrollRestoration = "manual"; // the browser would try before the answer is there
  addEventListener("scrollend", () => document.querySelector("#view[aria-busy=true]") || notePlace());
  addEventListener("popstate", render);
  render();
}

/** Follows the page's own links without loading it again. */
export function interceptLinks() {
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a[href]");
    if (!(link instanceof HTMLAnchorElement) || link.target || link.download || event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    go(link.href, link.hasAttribute("aria-expanded")); // Back leaves a view, and does not close its folds one by one
  });
}
