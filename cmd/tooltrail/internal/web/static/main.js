// Keeps each part of the page in step with the URL and the trail.

import { signIn, visitor } from "./account.js";
import { activity, moveFocus } from "./activity.js";
import { request } from "./api.js";
import { ArchiveFeed } from "./archives.js";
import { showChain, uncheckable } from "./chain.js";
import { find, h, update } from "./dom.js";
import { feed, isRecent, problemOf, rarely } from "./feeds.js";
import { focusSearch, offerMenus, showFilters, showNamed, wireFilters } from "./filters.js";
import { overview } from "./overview.js";
import { showPanel } from "./panel.js";
import { arrive, settle, watchSteps } from "./place.js";
import { changed, filters, go, interceptLinks, leaving, param, watchRoute } from "./route.js";
import { wireSaving } from "./save.js";
import { sessionView } from "./session.js";
import { sessionList } from "./sessions.js";

/** @import {Child} from "./dom.js" */
/** @import {Projects, Sessions, Story} from "./session-types.js" */
/** @import {Chain, Entries, Menus, Named, Report} from "./types.js" */

const view = find("#view", HTMLElement);

/** @param {Child[]} children @param {number} [again]  In how many ms to ask again. */
function show(children, again) {
  view.ariaBusy = "false";
  update(view, children);
  settle();
  return again;
}

/** @param {string} title @param {string} problem */
const notice = (title, problem) => h("div", { class: "card notice", role: "alert" }, h("h2", {}, title), h("p", "error", problem));

/** @param {unknown} error */
const showError = (error) => void show([notice("That cannot be answered", problemOf(error))]);

/** The feeds of the main view, of which one runs at a time. */
const viewFeeds = {
  report: /** @type {import("./api.js").Feed<Report>} */ (feed(() => showOverview(3000), showError)),
  entries: feed((/** @type {Entries} */ entries) => show(activity(entries, () => {}), 1000), showError),
  archives: feed((/** @type {Entries} */ entries) => show(activity(entries, stopSearch), 2000), showError, ArchiveFeed),
  sessions: feed((/** @type {Sessions} */ sessions) => show(sessionList(sessions), 2000), showError),
  session: feed(showSession, showError),
};

/** @type {import("./api.js").Feed<Projects>} */
const projectsFeed = feed(() => showOverview(5000), () => showOverview(0, true));

/**
 * The overview waits for both of its answers, since the second would move what the first had drawn.
 * @param {number} again @param {boolean} [withoutProjects]
 * @returns {number}
 */
function showOverview(again, withoutProjects) {
  const report = viewFeeds.report.answer;
  if (report && (projectsFeed.answer || withoutProjects)) show(overview(report, projectsFeed.answer));
  return again;
}

/** @param {Story} story */
function showSession(story) {
  // A reader who has scrolled to the end stays there as steps are added.
  const page = document.documentElement;
  const following = !story.review && view.ariaBusy === "false" && scrollY > 0 && scrollY + innerHeight >= page.scrollHeight - 4 && story !== drawnStory;
  drawnStory = story;
  show(sessionView(story));
  const box = document.querySelector("#find");
  if (box instanceof HTMLInputElement && box !== document.activeElement) box.value = param("find");
  if (following) scrollTo(0, page.scrollHeight);
  watchSteps(story);
  return story.session.running > 0 || isRecent(story.session.end) ? 1000 : rarely;
}

/** @type {Story | undefined} */
let drawnStory;

/** @returns {void} */
function stopSearch() {
  viewFeeds.archives.stop();
}

/** @returns {[feed: keyof typeof viewFeeds, path: string]} */
function question() {
  const asked = filters();
  if (param("view") === "session") return ["session", `session?${new URLSearchParams({ id: param("of"), part: param("part"), path: param("only"), grep: param("find") })}`];
  asked.set("archives", param("archives"));
  if (param("view") === "sessions") return ["sessions", `sessions?${asked}&${new URLSearchParams({ limit: param("limit"), order: param("order") })}`];
  if (param("view") !== "activity") return ["report", `report?${asked}`];
  for (const name of ["cursor", "order"]) asked.set(name, param(name));
  return [param("archives") ? "archives" : "entries", `entries?${asked}`];
}

const menusFeed = feed((/** @type {Menus} */ menus) => {
  offerMenus(menus);
  return Object.keys(menus.tools).length > 0 ? 30_000 : 3000;
});

const namedFeed = feed((/** @type {Named} */ named) => void showNamed(named));

const chainFeed = feed((/** @type {Chain} */ chain) => {
  showChain(chain, checkAgain);
  return chain.checking || chain.state === "empty" ? 1000 : 15_000;
}, (error) => showChain(uncheckable(problemOf(error)), checkAgain));

async function checkAgain() {
  chainFeed.follow("");
  await request("chain?again=true").catch(() => {}); // the feed's own request shows the failure
  chainFeed.follow("chain");
}

const tabs = { "": "Overview", sessions: "Sessions", activity: "Activity" };

function showTabs() {
  const chosen = param("view") === "session" ? "sessions" : param("view");
  const current = Object.hasOwn(tabs, chosen) ? chosen : "";
  update(find("#views", HTMLElement), Object.entries(tabs).map(([name, label]) =>
    h("a", { href: changed({ ...leaving, view: name, archives: param("grep") && param("archives"), ...(name !== "activity" && param("event") && { event: "" }) }), "data-key": label, "aria-current": name === current && "page" }, label)));
  document.title = `${tabs[/** @type {keyof typeof tabs} */ (current)]} · tooltrail`;
}

function render() {
  arrive(history.state);
  showTabs();
  showFilters();
  const [running, path] = question();
  find("#finder", HTMLElement).hidden = running === "session";
  for (const [name, each] of Object.entries(viewFeeds)) if (name !== running) each.follow("");
  // Until the answer comes, what is on the screen is marked as the answer to another question.
  if (viewFeeds[running].follow(path) && !viewFeeds[running].answer) view.ariaBusy = "true";
  projectsFeed.follow(running === "report" ? path.replace("report", "projects") : "");
  if (namedFeed.follow(param("grep") && `named?${new URLSearchParams({ grep: param("grep") })}`)) showNamed({});
  showPanel(param("id"));
}

/** A time of today has no date, so all are drawn again when the day ends. */
function watchMidnight() {
  let today = new Date().toDateString();
  setInterval(() => {
    if (today === (today = new Date().toDateString())) return;
    for (const each of [...Object.values(viewFeeds), chainFeed]) each.redraw();
    showFilters();
    showPanel(param("id"));
  }, 1000);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {Element} */ (event.target);
  if (event.metaKey || event.ctrlKey || event.altKey || target.matches("input:not([type=checkbox]), select") || document.querySelector(":popover-open")) return;
  const arrows = target.matches("a.row") ? { ArrowDown: 1, ArrowUp: -1 } : {};
  const step = /** @type {Record<string, number | undefined>} */ ({ j: 1, k: -1, ...arrows })[event.key];
  if (step) {
    const row = moveFocus(step);
    if (row && param("id")) go(row.href, true);
  } else if (event.key === "/") focusSearch();
  else if (event.key === "Escape") go(changed({ id: "" }));
  else return;
  event.preventDefault();
}

function wireTheme() {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("theme") ?? "";
  find("#theme", HTMLButtonElement).addEventListener("click", () => {
    // The second click goes back to following the system.
    const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
    localStorage.setItem("theme", (root.dataset.theme = root.dataset.theme === opposite ? "" : opposite));
  });
}

wireTheme();
const waiting = find("#waiting", HTMLElement);
await signIn((problem) => update(waiting, [problem && notice("tooltrail is not answering", problem)]));
waiting.remove();
find("#app", HTMLElement).hidden = false;
wireFilters();
wireSaving();
interceptLinks();
document.addEventListener("keydown", onKey);
watchRoute(render);
watchMidnight();
menusFeed.follow("menus");
if (visitor.auditor) chainFeed.follow("chain");
