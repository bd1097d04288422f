// The filter bar. It shows the URL's filters, and changes the URL.

import { find, h, update } from "./dom.js";
import { moment } from "./format.js";
import { nameOf, recorded } from "./parts.js";
import { changed, exactly, filterLabels, filters, go, param, searchFor, sessionOf } from "./route.js";

/** @import {Menus, Named} from "./types.js" */

const form = find("#filters", HTMLFormElement);
const more = find("#more", HTMLFormElement);
const search = find("#filters [name=grep]", HTMLInputElement);
const ranges = { "1h": "1h", "24h": "24h", "7d": "7d", "": "All" };

/** @type {Menus} */
let knownTools = {};

export function wireFilters() {
  let timer = 0;
  // The address that this spell of typing has led to. Its letters make one step in the history.
  let typedTo = "";
  const applySearch = () => {
    clearTimeout(timer);
    if (search.value === param("grep")) return;
    go(searchFor(search.value), typedTo === location.href);
    typedTo = location.href;
  };
  search.addEventListener("input", () => {
    clearTimeout(timer);
    if (!search.value) typedTo = "";
    timer = setTimeout(applySearch, 200);
  });
  search.addEventListener("select", () => (typedTo = ""));
  form.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement) go(changed({ [target.name]: target.value }));
    else if (target instanceof HTMLInputElement && target.type === "checkbox") go(changed({ [target.name]: target.checked }));
  });
  const finishSearch = () => {
    applySearch();
    typedTo = "";
  };
  search.addEventListener("blur", finishSearch);
  search.addEventListener("keydown", ({ key }) => key === "Enter" && finishSearch());
  form.addEventListener("submit", (event) => event.preventDefault());

  more.addEventListener("beforetoggle", ({ newState }) => newState === "open" && fill(more));
  more.addEventListener("submit", (event) => {
    event.preventDefault();
    more.hidePopover();
    const typed = Object.fromEntries([...new FormData(more)].map(([name, value]) => [name, String(value).trim()]));
    go(changed(typed.event ? { ...typed, view: "activity" } : typed)); // no other view lists single records
  });
}

/** @param {HTMLFormElement} fields */
function fill(fields) {
  for (const input of fields.querySelectorAll("input")) {
    if (input.type === "checkbox") input.checked = param(input.name) === input.value;
    else if (input.value !== param(input.name)) input.value = param(input.name);
  }
}

export const focusSearch = () => search.select();

/**
 * Offers these servers and tools in the menus.
 * @param {Menus} menus
 */
export function offerTools(menus) {
  knownTools = menus;
  const chosen = Object.keys(menus).filter((server) => [server, exactly(server)].includes(param("server")));
  offer("server", Object.keys(menus));
  offer("tool", (chosen.length > 0 ? chosen : Object.keys(menus)).flatMap((server) => menus[server]));
}

/** @param {string} filter @param {string[]} names */
function offer(filter, names) {
  const select = find(`#filters [name=${filter}]`, HTMLSelectElement);
  const current = param(filter);
  const values = new Map(names.map((name) => [name, name === current ? name : exactly(name)]));
  if (current && ![...values.values()].includes(current)) values.set(current, current);
  const option = (/** @type {string} */ value, /** @type {string} */ label) => h("option", { value, "data-key": `:${value}` }, label);
  update(select, [option("", select.options[0].text), ...[...values].sort().map(([name, value]) => option(value, name))]);
  select.value = current;
}

/** Brings the controls into line with the URL. */
export function showFilters() {
  fill(form);
  offerTools(knownTools);
  for (const name of ["action", "outcome"]) {
    const select = find(`#filters [name=${name}]`, HTMLSelectElement);
    if (![...select.options].some((option) => option.value === param(name))) select.append(h("option", { value: param(name) }, param(name)));
    select.value = param(name);
  }

  const preset = !param("until") && Object.hasOwn(ranges, param("since"));
  update(find("#ranges", HTMLElement), Object.entries(ranges).map(([since, label]) =>
    h("a", { href: changed({ since, until: "" }), "data-key": label, "aria-current": preset && since === param("since") && "true" }, label)));
  const unseen = [...filters()].filter(([name]) => !form.querySelector(`[name=${name}]`) && !(preset && name === "since"));
  update(find("#chips", HTMLElement), [
    ...unseen.map(([name, value]) => chip(name, value)),
    param("search") && !param("grep") && h("a", { class: "chip lost", href: changed({ grep: "" }) }, "This link's search is not applied. Its text stayed in the tab where it was typed. ✕"),
  ]);
}

/**
 * Offers what the search box's text is the id of.
 * @param {Named} named
 */
export function showNamed({ call, session }) {
  update(find("#named", HTMLElement), [
    call && h("a", { class: "card", href: changed({ id: call.id }), "data-key": "call" }, `Open ${call.id}: `, h("b", {}, call.server, " ", nameOf(call)), " ", h("code", {}, recorded(call.summary ?? ""))),
    session && h("a", { class: "card", href: sessionOf(session.id), "data-key": "session" }, `Open the session ${session.id}: `, h("b", {}, recorded(session.prompt ?? session.client ?? ""))),
  ]);
}

/** @param {string} name @param {string} value */
function chip(name, value) {
  const label = filterLabels[/** @type {keyof typeof filterLabels} */ (name)];
  const text = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(value) && !Number.isNaN(Date.parse(value)) ? moment(value, true) : value;
  return h("a", { class: "chip", href: changed({ [name]: "" }), title: "Remove this filter" }, h("span", {}, label), name !== "calls" && h("b", {}, name === "finding" && /^[0-9a-f]{16}$/.test(value) ? "one from the overview" : text), h("span", { "aria-hidden": "true" }, "✕"));
}
