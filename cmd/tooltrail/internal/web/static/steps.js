// A session's steps, first to last, beside an outline of its prompts. Long runs of calls are folded, except for those that must not be missed.

import { h } from "./dom.js";
import { clock, count, duration, fullDay, number } from "./format.js";
import { copyButton, marginalia, outcomeBadge, recorded, restoreButton, shortPath, toneOf } from "./parts.js";
import { activityOf, changed, exactly, isOpen, param, toggled } from "./route.js";

/** @import {Child} from "./dom.js" */
/** @import {Prose, Step, Story} from "./session-types.js" */

/** A run of more steps than this is folded, but for a few at each end. */
const longRun = 12;
const keptAtEnds = 2;
const stepsInFold = 200;

/** @param {Story} story */
export function stepsView({ session, steps, read }) {
  const sought = param("find");
  const hit = new Set(steps.filter((step) => step.match).map((step) => step.prompt));
  const shown = sought ? steps.filter((step) => step.match || (step.kind === "prompt" && hit.has(step.prompt))) : steps;
  const changing = new Set(steps.filter((step) => step.files).map((step) => step.prompt));
  let day = fullDay(Date.now());
  /** @type {(step: Step) => Child[]} */
  const draw = (step) => {
    const first = day !== (day = fullDay(step.time));
    const restorable = step.kind === "prompt" ? step.depth === 0 && changing.has(step.prompt) : Boolean(step.files);
    return [first && h("h2", { class: "day" }, day),
      h("div", { class: `item ${step.kind.replace("notice", "told")}`, "--depth": step.depth, "data-key": `step ${step.id}`, "aria-current": step.id === param("step") && "location" },
        step.kind === "call" ? call(step, session.project) : words(step),
        h("div", "actions", restorable && restoreButton(step.id), copyButton("Copy link", linkTo(session.id, step.id))))];
  };
  return h("div", { class: "story", "data-key": "story" },
    h("nav", { class: "card side", "aria-label": "Prompts", "data-key": "outline" },
      h("div", "find",
        h("input", { id: "find", type: "search", placeholder: "Search this session", "aria-label": "Search this session's prompts, words, arguments and results", spellcheck: "false", autocomplete: "off" }),
        h("small", { role: "status" }, sought && `${count(steps.filter((step) => step.match).length, "step")} with this text`)),
      h("div", "scrolls", outline(steps).filter((_, i) => !sought || hit.has(i + 1)), filesRead(read, session))),
    h("section", { class: "card rows main", "aria-label": "Steps", "data-key": "steps" },
      shown.length === 0 && h("p", "calm", "No step has this text. Masked secrets are not found."),
      turnsOf(shown).map((turn) => h("div", { "data-key": `from ${turn[0].id}` }, runsOf(turn).flatMap((run) => {
        if (run.length <= (sought ? stepsInFold : longRun)) return run.flatMap(draw);
        const drawn = run.slice(0, keptAtEnds).flatMap(draw);
        for (let i = keptAtEnds; i < run.length - keptAtEnds; i += stepsInFold) drawn.push(...fold(run.slice(i, Math.min(i + stepsInFold, run.length - keptAtEnds)), draw));
        return [...drawn, ...run.slice(-keptAtEnds).flatMap(draw)];
      })))));
}

/**
 * Groups the steps that follow one another and belong together.
 * @param {Step[]} steps @param {(first: Step, next: Step) => boolean} together
 */
function stretches(steps, together) {
  /** @type {Step[][]} */
  const groups = [];
  for (const step of steps) {
    const group = groups.at(-1);
    if (group && together(group[0], step)) group.push(step);
    else groups.push([step]);
  }
  return groups;
}

/** @param {Step[]} steps */
const turnsOf = (steps) => stretches(steps, (first, next) => first.prompt === next.prompt);

/** @param {string} of @param {string} step */
const linkTo = (of, step) => new URL(`?${new URLSearchParams({ view: "session", of, part: "steps", step })}`, location.href).href;

/** @param {Step[]} steps */
function outline(steps) {
  const turns = steps.filter((step) => step.kind === "prompt").map((prompt) => ({ prompt, calls: 0, failed: 0, findings: 0 }));
  for (const step of steps) {
    const turn = step.kind === "call" && step.event !== "files.changed" && turns[(step.prompt ?? 0) - 1];
    if (!turn) continue;
    turn.calls++;
    turn.failed += Number(toneOf(step.outcome) === "bad");
    turn.findings += step.findings?.length ?? 0;
  }
  const current = steps.find(({ id }) => id === param("step"))?.prompt;
  return turns.map(({ prompt, calls, failed, findings }) =>
    h("a", { class: "turn", href: changed({ step: prompt.id }), "data-key": `turn ${prompt.id}`, "aria-current": prompt.prompt === current && "true" },
      h("b", {}, String(prompt.prompt)), h("span", {}, recorded(prompt.text?.slice(0, 200) ?? "")),
      h("small", {}, count(calls, "call"), failed > 0 && h("span", "warn", `${number(failed)} failed`), findings > 0 && h("span", "bad", count(findings, "finding")))));
}

/** @param {string[]} paths @param {Story["session"]} session */
function filesRead(paths, { id, project }) {
  return paths.length > 0 && h("div", { "data-key": "read" },
    h("a", { class: "fold", href: toggled("read"), "aria-expanded": String(isOpen("read")), "data-key": "files read" }, `${count(paths.length, "file")} read`),
    isOpen("read") && paths.map((path) => h("a", { class: "leaf", href: activityOf({ session: exactly(id), path, order: "oldest", archives: true }), title: path }, h("span", {}, shortPath(path, project)))));
}

/** @param {Step} step */
const isRoutine = (step) => step.kind === "call" && !step.findings && toneOf(step.outcome) !== "warn" && toneOf(step.outcome) !== "running";

/**
 * Groups routine calls that follow one another. Any other step is a run by itself.
 * @param {Step[]} steps
 */
const runsOf = (steps) => stretches(steps, (first, next) => isRoutine(first) && isRoutine(next) && first.depth === next.depth);

/** @param {Step[]} calls @param {(step: Step) => Child[]} draw */
function fold(calls, draw) {
  const [first] = calls;
  const holdsChosen = calls.some(({ id }) => id === param("id") || id === param("step"));
  const open = isOpen(first.id) || holdsChosen;
  /** @type {Map<string, number>} */
  const tools = new Map();
  for (const { tool = "" } of calls) tools.set(tool, (tools.get(tool) ?? 0) + 1);
  const failed = calls.filter((step) => toneOf(step.outcome) === "bad").length;
  const changes = calls.filter((step) => step.files).length;
  const line = h("a", { class: "fold", href: toggled(first.id, !open, holdsChosen ? { id: "", step: "" } : {}), "aria-expanded": String(open), "--depth": first.depth, "data-key": `fold ${first.id}`, "data-holds": calls.map(({ id }) => id).join(" ") },
    h("b", {}, count(calls.length, "call")), ` from ${clock(first.time)}: `,
    [...tools].sort((a, b) => b[1] - a[1]).slice(0, 4).map(([tool, n]) => `${number(n)} ${tool}`).join(", "), tools.size > 4 && " and others",
    failed > 0 && h("span", "tag bad", `${number(failed)} failed`),
    changes > 0 && h("span", "tag cool", `${number(changes)} made changes`));
  return [line, ...(open ? calls.flatMap(draw) : [])];
}

/** @param {Step} step @param {string} kind */
const opener = (step, kind) => ({ class: kind, href: changed({ id: step.id }), "data-key": step.id, "aria-current": step.id === param("id") && "true" });

/** @param {Step} step @param {string} [project] */
function call(step, project) {
  const summary = shortPath(step.summary ?? "", project);
  return h("a", opener(step, "row step"),
    h("time", { datetime: step.time }, clock(step.time)),
    h("span", { class: "tool", title: step.server }, !step.action && h("span", "server", step.server, " "), step.tool),
    h("span", "summary",
      h("code", {}, recorded(summary)),
      step.findings?.map((title) => h("small", "bad flag", title)),
      marginalia(step),
      step.files && !summary.startsWith(`${step.files} `) && h("small", "cool", `${step.change === "changed" ? "Changed" : step.change === "may have changed" ? "May have changed" : "Changed while it ran:"} ${step.files}`)),
    outcomeBadge(step.outcome),
    h("span", "took", duration(step.duration_ms)));
}

/** @param {Prose} piece @returns {Child[]} */
const prose = ({ tag, text = "", start, children = [] }) => (tag ? [h(tag, { start }, children.flatMap(prose))] : recorded(text));

/** @param {Step} step */
function words(step) {
  const labels = { prompt: `Prompt ${step.prompt}`, subagent: `Subagent ${step.agent ?? ""}`, remark: "Said", notice: "Notice from the client", answer: "Answer", compaction: "Compacted", resume: "Resumed", call: "" };
  return h("div", "words",
    h("a", opener(step, "label"), h("b", {}, labels[step.kind]), h("time", { datetime: step.time }, clock(step.time)), step.outcome !== "ok" && outcomeBadge(step.outcome)),
    step.prose ? h("div", "prose", step.prose.flatMap(prose))
      : step.text ? h("p", "said", recorded(step.text)) : !["subagent", "compaction", "resume"].includes(step.kind) && h("p", "none", "The trail does not have its text."),
    step.cut && h("a", { class: "rest", href: changed({ id: step.id }) }, "Read the rest"));
}
