// A session's net change: a tree of its files, and each one's diff against the start.

import { withFolder } from "./account.js";
import { counts, diff, remarkOn } from "./changes.js";
import { h } from "./dom.js";
import { count, moment } from "./format.js";
import { recorded, restoreButton, shortPath } from "./parts.js";
import { changed, isOpen, param, stepOf, toggled } from "./route.js";

/** @import {DiffLine, FileReview, Review, Step, Story} from "./session-types.js" */

/** @typedef {{parts: string[], file: FileReview}} Entry  A file, with the parts of its path that are left. */

/** A file is folded at first if it has more lines than this, or the files before it have more than those. */
const longFile = 500;
const longReview = 4000;

/** @param {Story} story @param {Review} review */
export function reviewView({ session, steps }, { root, files, undone, more, notes }) {
  const calls = new Map(steps.map((step) => [step.id, step]));
  const prompts = steps.filter((step) => step.kind === "prompt");
  const nameOf = (/** @type {string} */ path) => shortPath(path, root);
  const sum = (/** @type {"added" | "removed"} */ side) => files.reduce((all, f) => all + f[side], 0);
  const entries = files.map((file) => ({ parts: nameOf(file.path) === file.path ? [file.path] : nameOf(file.path).split(/[/\\]/), file }));
  // As in the tree: folders before files, and what lies outside the project last.
  const rank = (/** @type {Entry} */ { parts, file }) => (parts[0] === file.path ? "2" : parts.map((part, i) => (i < parts.length - 1 ? "0" : "1") + part).join("\0"));
  files = entries.sort((a, b) => Number(rank(a) > rank(b)) - Number(rank(a) < rank(b))).map(({ file }) => file);
  let room = longReview;
  const cards = files.map((f) => {
    const fits = files.length === 1 || (f.lines.length <= longFile && (room -= f.lines.length) >= 0);
    return fileCard(f, fits, { session: session.id, nameOf, calls, prompts });
  });
  const remarks = h("div", { class: "remarks", "data-key": "remarks" },
    undone.length > 0 && h("p", {}, "Changed and put back: ", undone.slice(0, 20).map(nameOf).join(", "), undone.length > 20 && ` and ${count(undone.length - 20, "other")}`),
    notes.map((note) => h("p", {}, withFolder(note))),
    more > 0 && h("p", "error", withFolder(`${count(more, "more file")} did not fit here. tooltrail diff --net has them all.`)));
  if (files.length === 0) return h("section", { class: "card", "data-key": "no change" }, h("h2", "title", "No net change to a file is recorded"), remarks);
  return h("div", { class: "story", "data-key": "review" },
    h("nav", { class: "card side", "aria-label": "Files", "data-key": "tree" },
      h("h2", "title", count(files.length, "file"), counts({ added: sum("added"), removed: sum("removed") })),
      param("only") && h("a", { class: "fold", href: changed({ only: "" }) }, "Show all files"),
      h("div", "scrolls", tree(entries, 0)),
      remarks,
      !param("only") && files.some((f) => f.kept) && h("div", "remarks", restoreButton(session.id, "Copy command to undo all"))),
    h("div", { class: "main", "data-key": "files" }, cards));
}

/**
 * @param {Entry[]} entries
 * @param {number} depth
 * @returns {HTMLElement[]}
 */
function tree(entries, depth) {
  const folders = new Set(entries.filter((e) => e.parts.length > 1).map((e) => e.parts[0]));
  const rows = [...folders].flatMap((name) => {
    let within = entries.filter((e) => e.parts.length > 1 && e.parts[0] === name);
    /** @type {string[]} */
    const names = [];
    // Folders that hold only one other folder share a row.
    while (within.every((e) => e.parts.length > 1 && e.parts[0] === within[0].parts[0])) {
      names.push(within[0].parts[0]);
      within = within.map((e) => ({ ...e, parts: e.parts.slice(1) }));
    }
    return [h("p", { class: "folder", "--depth": depth }, `${names.join("/")}/`), ...tree(within, depth + 1)];
  });
  return [...rows, ...entries.filter((e) => e.parts.length === 1).map(({ parts, file }) =>
    h("a", { class: `leaf ${file.how}`, href: changed({ file: file.path, line: "" }), title: `${file.path}, ${file.how}`, "--depth": depth, "data-key": `leaf ${file.path}`, "aria-current": file.path === param("file") && "true" },
      h("span", {}, parts[0]), file.added + file.removed > 0 ? counts(file) : h("span", "none", file.how)))];
}

/** @typedef {{session: string, nameOf: (path: string) => string, calls: Map<string, Step>, prompts: Step[]}} Context */

/** @param {FileReview} f @param {boolean} fits  It is open at first. @param {Context} context */
function fileCard(f, fits, context) {
  const { session, nameOf, calls } = context;
  const chosen = param("file") === f.path;
  const fold = `file${f.path.split("").reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) >>> 0, 0).toString(36)}`;
  const open = chosen || fits !== isOpen(fold);
  const toggle = chosen ? toggled(fold, fits, { file: "", line: "" }) : toggled(fold);
  const numbers = [...new Set(f.calls.map((id) => calls.get(id)?.prompt ?? 0))].filter(Boolean);
  const tones = /** @type {Record<string, string>} */ ({ created: "ok", deleted: "bad", renamed: "cool" });
  return h("section", { class: "card change", "data-key": `file ${f.path}` },
    h("header", {},
      h("h3", {}, h("a", { class: "fold", href: toggle, "aria-expanded": String(open), "data-key": `fold ${f.path}` }, f.from && `${nameOf(f.from)} → `, nameOf(f.path))),
      f.how !== "changed" && h("span", `tag ${tones[f.how] ?? "neutral"}`, f.how), counts(f),
      h("small", {}, numbers.length > 0 && `${numbers.length > 1 ? "prompts" : "prompt"} ${numbers.join(", ")}`),
      f.kept && restoreButton(session, undefined, (f.path_flags ?? []).map((flag) => (f.with ? `${flag} --unsure` : flag)))),
    remarkOn(f),
    open && diff(f.lines, (line, first) => gutter(f, line, first, context)),
    f.cut && h("p", "none", param("only") ? withFolder("The rest is too long to draw. tooltrail diff --net has it.")
      : h("a", { href: changed({ only: f.path }) }, "Its diff did not fit beside the others. Show it alone.")));
}

/**
 * What says who wrote a line, and if it is the chosen one, the card that says more.
 * @param {FileReview} f @param {DiffLine} line @param {boolean} first  Of a run by one call. @param {Context} context
 * @returns {[label: Node | false, card: Node | false]}
 */
function gutter(f, line, first, { calls, prompts }) {
  if (line.by === "outside") return [h("span", { title: "A person or another program did this, between two of the session's calls" }, "no call"), false];
  const call = calls.get(line.by ?? "");
  if (!call) return [false, false];
  const name = `${line.mark === "-" ? `old${line.old ?? ""}` : (line.new ?? "")}${f.kept ? "" : `at${f.lines.indexOf(line)}`}`;
  const chosen = param("file") === f.path && param("line") === name;
  const prompt = prompts[(call.prompt ?? 0) - 1];
  const label = h("a", {
    href: changed(chosen ? { line: "" } : { file: f.path, line: name }), class: first ? "" : "again", tabindex: !first && -1, "aria-expanded": String(chosen),
    title: `${prompt ? `Prompt ${call.prompt}: ${prompt.text?.slice(0, 200) ?? ""}\n` : ""}${call.tool} ${call.summary ?? ""}`, "data-key": `line ${f.path} ${name}`,
  }, prompt ? [h("i", {}, "prompt "), String(call.prompt)] : "call", line.unsure && "?");
  return [label, chosen && h("div", { class: "author", "data-key": "author" },
    prompt && h("p", {}, h("a", { href: stepOf(prompt.id) }, `Prompt ${call.prompt}`), h("span", "said", recorded(prompt.text ?? ""))),
    h("p", {}, h("span", {}, `${line.mark === "-" ? "Removed" : "Written"} ${line.unnamed ? "during" : "by"}`), h("span", {}, h("b", {}, call.tool), " ", h("code", {}, recorded(call.summary ?? "")), ` at ${moment(call.time, true)}`,
      line.unsure && ", or by something else that ran at the same time")),
    h("div", "actions",
      h("a", { class: "button", href: changed({ id: call.id }), "data-key": "open call" }, "Open the call"),
      h("a", { class: "button", href: stepOf(call.id), "data-key": "to step" }, "Show among the steps"),
      f.kept && restoreButton(call.id, "Copy command to undo the call")))];
}
