// Draws what was done to a file.

import { h } from "./dom.js";
import { number } from "./format.js";
import { recorded, shortPath } from "./parts.js";

/** @import {DiffLine, FileReview} from "./session-types.js" */

/** @param {{added: number, removed: number}} lines */
export const counts = ({ added, removed }) =>
  h("span", "counts", added > 0 && h("span", "ok", `+${number(added)}`), removed > 0 && h("span", "bad", `−${number(removed)}`));

/** @param {FileReview} f */
export function remarkOn({ note, lines, cut, with: others }) {
  const remarks = [
    note && (lines.length > 0 || cut ? `Note: ${note}.` : `No diff: ${note}.`),
    others && `${others.includes("outside") ? "A person or another program" : "Another call"} may have made this change.`,
  ].filter(Boolean);
  return remarks.length > 0 && h("p", "none", remarks.join(" "));
}

/**
 * @param {DiffLine[]} lines
 * @param {(line: DiffLine, first: boolean) => [label: Node | false, card: Node | false]} [gutter]  Says who wrote a line.
 */
export function diff(lines, gutter) {
  const tags = /** @type {const} */ ({ "+": "ins", "-": "del", "@": "small", " ": "span" });
  return lines.length > 0 && h("div", gutter ? "patch attributed" : "patch", lines.flatMap((line, i) => {
    const [label, card] = (line.by && gutter?.(line, lines[i - 1]?.by !== line.by)) || [];
    const place = (/** @type {number | undefined} */ n) => h("span", "place", n !== undefined && String(n));
    return [h(tags[line.mark], {}, place(line.old), place(line.new), gutter && h("span", "by", label), h("code", {}, line.mark !== "@" && line.mark, recorded(line.text))), card];
  }));
}

/**
 * One call's changes.
 * @param {FileReview[]} files @param {string | undefined} project
 */
export const changeList = (files, project) => files.map((f) => h("div", "change",
  h("p", {}, h("b", {}, f.from && `${shortPath(f.from, project)} → `, shortPath(f.path, project)), ` ${f.how}`), diff(f.lines), remarkOn(f)));
