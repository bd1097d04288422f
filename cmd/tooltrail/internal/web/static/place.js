// Keeps the reader's place: it scrolls to what a link names, back to where they were, and tells of what has come in above.

import { find, h, update } from "./dom.js";
import { count } from "./format.js";
import { param, stepOf } from "./route.js";

/** @import {Step, Story} from "./session-types.js" */

/** @param {string} key */
const keyed = (key) => document.querySelector(`#view [data-key="${CSS.escape(key)}"]`);

let [list, target] = ["", ""];
/** What is to be done once the answer for this address is drawn. @type {(() => void) | undefined} */
let pending;

/**
 * Takes note of a new address.
 * @param {{top: number, key: string} | null} left  Where the reader was when they left it, if they have come back.
 */
export function arrive(left) {
  const [newList, newTarget] = [["view", "cursor", "of", "part", "only"], ["step", "file", "line"]].map((names) => names.map(param).join());
  const isNew = newList !== list;
  if (left) pending = () => comeBack(left);
  else if (isNew || newTarget !== target || document.activeElement?.matches(".leaf, .turn, .found .headline, #unseen a")) pending = () => goToTarget(isNew);
  [list, target] = [newList, newTarget];
  if (param("view") !== "session") watchSteps(undefined);
}

/** Is called whenever an answer has been drawn. */
export function settle() {
  pending?.();
  pending = undefined;
}

/** @param {{top: number, key: string}} left */
function comeBack({ top, key }) {
  const element = keyed(key);
  if (element instanceof HTMLElement && !param("id")) element.focus({ preventScroll: true });
  scrollTo(0, top);
}

/** @param {boolean} isNew  The list is another. */
function goToTarget(isNew) {
  const line = keyed(`line ${param("file")} ${param("line")}`);
  const element = line ?? keyed(`step ${param("step")}`) ?? keyed(`file ${param("file")}`);
  if (isNew) scrollTo(0, 0);
  // A line that was clicked, to open or close its card, is where the reader is.
  if (!element || (!isNew && document.activeElement?.closest(".patch"))) return;
  const [side, current] = [document.querySelector(".scrolls"), document.querySelector(".scrolls [aria-current]")];
  if (side && current instanceof HTMLElement && isNew) side.scrollTop = current.offsetTop - side.clientHeight / 2;
  // A prompt stays in view over its steps, so it is they that are scrolled to.
  if (element.matches(".prompt")) element.parentElement?.scrollIntoView();
  else element.scrollIntoView({ block: line || element.matches(".item") ? "center" : "start" });
  (element instanceof HTMLAnchorElement ? element : element.querySelector("a"))?.focus({ preventScroll: true });
}

/** @type {{id: string, steps: Set<string>} | undefined} */
let known;
/** The steps that came while they were out of sight above. @type {Step[]} */
let unseen = [];

/** @param {Step} step */
function isAbove(step) {
  const element = keyed(`step ${step.id}`) ?? document.querySelector(`[data-holds~="${CSS.escape(step.id)}"]`) ?? (step.findings && keyed("found"));
  const prompt = element && !element.matches(".prompt") && element.parentElement?.querySelector(".prompt"); // which stays over its steps
  const covered = Math.max(find(".top", HTMLElement).offsetHeight, (prompt && prompt.getBoundingClientRect().bottom) || 0);
  return Boolean(element && element.getBoundingClientRect().bottom <= covered);
}

/** @param {Step} step */
const stateOf = (step) => `${step.id} ${step.findings ?? ""}`;

/**
 * Takes each story once it is drawn.
 * @param {Story | undefined} story
 */
export function watchSteps(story) {
  const before = story && known?.id === story.session.id ? known.steps : undefined;
  const fresh = (before && story?.steps.filter((step) => !before.has(stateOf(step)))) ?? [];
  unseen = before ? [...unseen.filter(({ id }) => !fresh.some((step) => step.id === id)), ...fresh] : [];
  known = story && { id: story.session.id, steps: new Set(story.steps.map(stateOf)) };
  showUnseen();
}

function showUnseen() {
  unseen = unseen.filter(isAbove);
  const findings = unseen.filter((step) => step.findings);
  update(find("#unseen", HTMLElement), [unseen.length > 0 && h("a", { class: findings.length > 0 ? "bad" : "accent", href: stepOf((findings[0] ?? unseen[0]).id), "data-key": "unseen" },
    `↑ ${count(unseen.length, "new step")}`, findings.length > 0 && `, ${findings.length} with a finding`)]);
}

addEventListener("scroll", () => unseen.length > 0 && showUnseen(), { passive: true });
