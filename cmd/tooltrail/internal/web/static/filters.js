// The filter bar. It shows the URL's filters, and changes the URL.

import { projectName } from "./attention.js";
import { find, h, update } from "./dom.js";
import { moment } from "./format.js";
import { nameOf, recorded } from "./parts.js";
import { changed, exactly, filterLabels, filters, go, param, searchFor, sessionOf } from "./route.js";

/** @import {Menus, Named} from "./types.js" */

const form = find("#filters", HTMLFormElement);
const more = find("#more", HTMLFormElement);
const search = find("#filters [name=grep]", HTMLInputElement);
const project = find("#project", HTMLInputElement);

/** @type {[label: string, since: string, until: string][]} */
const ranges = [["1h", "1h", ""], ["24h", "24h", ""], ["Yesterday", "yesterday", "yesterday"], ["7d", "7d", ""], ["All", "", ""]];

/** @type {Menus} */
let known = { tools: {}, projects: [] };

/**
 * Applies what is typed into a search box, after a pause.
 * @param {string} selector @param {"grep" | "find"} name
 */
function wireSearch(selector, name) {
  let timer = 0;
  // The address that this spell of typing has led to. Its letters make one step in the history.
  let typedTo = "";
  /** @param {HTMLInputElement} box */
  const apply = (box) => {
    clearTimeout(timer);
    if (box.value === param(name) || !box.checkVisibility()) return;
    go(searchFor(box.value, name), typedTo === location.href);
    typedTo = location.href;
  };
  /** @param {string} type @param {(box: HTMLInputElement, event: Event) => void} handle */
  const on = (type, handle) => document.addEventListener(type, (event) => event.target instanceof HTMLInputElement && event.target.matches(selector) && handle(event.target, event));
  const finish = (/** @type {HTMLInputElement} */ box) => {
    apply(box);
    typedTo = "";
  };
  on("input", (box) => {
    clearTimeout(timer);
    if (!box.value) typedTo = "";
    timer = setTimeout(apply, 200, box);
  });
  on("select", () => (typedTo = ""));
  on("focusout", finish);
  on("keydown", (box, event) => event instanceof KeyboardEvent && event.key === "Enter" && finish(box));
}

/**
 * A project's name, or its whole path if another has the same.
 * @param {string} path
 */
const labelOf = (path) => (known.projects.filter((other) => projectName(other) === projectName(path)).length === 1 && known.projects.includes(path) ? projectName(path) : path);

/** Takes a project's name, a part of it that no other has, or any absolute path. */
function chooseProject() {
  const text = project.value.trim();
  const holding = known.projects.filter((path) => projectName(path).toLowerCase().includes(text.toLowerCase()));
  const cwd = /^$|^([a-z]:)?[/\\]/i.test(text) ? text : (known.projects.find((path) => labelOf(path) === text) ?? (holding.length === 1 ? holding[0] : undefined));
  project.setCustomValidity(cwd !== undefined ? "" : holding.length > 0 ? `That could be ${holding.slice(0, 5).join(" or ")}.` : "No project in the trail has that name.");
  if (project.reportValidity()) go(changed({ cwd: cwd ?? "" }));
}

export function wireFilters() {
  wireSearch("[name=grep]", "grep");
  wireSearch("#find", "find");
  project.addEventListener("input", () => (project.value ? project.setCustomValidity("") : chooseProject()));
  form.addEventListener("change", ({ target }) => {
    if (target === project) chooseProject();
    else if (target instanceof HTMLSelectElement) go(changed({ [target.name]: target.value }));
    else if (target instanceof HTMLInputElement && target.type === "checkbox") go(changed({ [target.name]: target.checked }));
  });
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
    if (input === project) continue;
    if (input.type === "checkbox") input.checked = param(input.name) === input.value;
    else if (input.value !== param(input.name)) input.value = param(input.name);
  }
}

export function focusSearch() {
  const box = document.querySelector("#find");
  (box instanceof HTMLInputElement ? box : search).select();
}

/**
 * Offers these projects, servers and tools in the menus.
 * @param {Menus} menus
 */
export function offerMenus(menus) {
  known = menus;
  const servers = Object.keys(menus.tools);
  const chosen = servers.filter((server) => [server, exactly(server)].includes(param("server")));
  offer("server", servers);
  offer("tool", (chosen.length > 0 ? chosen : servers).flatMap((server) => menus.tools[server]));
  update(find("#projects", HTMLElement), menus.projects.map((path) => h("option", { value: labelOf(path) }, path)));
  if (project !== document.activeElement) project.value = labelOf(param("cwd"));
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
  offerMenus(known);
  for (const name of ["action", "outcome"]) {
    const select = find(`#filters [name=${name}]`, HTMLSelectElement);
    if (![...select.options].some((option) => option.value === param(name))) select.append(h("option", { value: param(name) }, param(name)));
    select.value = param(name);
  }

  const preset = ranges.find(([, since, until]) => since === param("since") && until === param("until"));
  update(find("#ranges", HTMLElement), ranges.map(([label, since, until]) =>
    h("a", { href: changed({ since, until }), "data-key": label, "aria-current": label === preset?.[0] && "true" }, label)));
  const unseen = [...filters()].filter(([name]) => !form.querySelector(`[name=${name}]`) && !(preset && ["since", "until"].includes(name)));
  update(find("#chips", HTMLElement), [
    ...unseen.map(([name, value]) => chip(name, value)),
    param("archives") && param("grep") && h("a", { class: "chip", href: changed({ archives: "" }), title: "Search only what is recent" }, h("span", {}, "Archives included"), h("span", { "aria-hidden": "true" }, "✕")),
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
