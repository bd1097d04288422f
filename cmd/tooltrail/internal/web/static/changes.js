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

/** How many lines away the other version of a changed line is looked for. */
const reach = 6;

/**
 * A line's text, with the words marked in which it differs from a removed or added line nearby that is mostly the same.
 * @param {DiffLine[]} lines @param {number} at
 */
function marked(lines, at) {
  const { mark, text } = lines[at];
  const wordsOf = (/** @type {string} */ line) => line.match(/\[REDACTED:[^\]]*\]|\w+|[^]/gu) ?? [];
  if (!"+-".includes(mark) || text.length > 1000) return recorded(text);
  const words = wordsOf(text);
  let best = { head: 0, tail: 0, same: text.length * 0.6 };
  const way = mark === "-" ? 1 : -1;
  for (let i = at + way; Math.abs(i - at) <= reach && "+-".includes(lines[i]?.mark ?? " "); i += way) {
    if (lines[i].mark === mark) continue;
    const other = wordsOf(lines[i].text.slice(0, 2000));
    const most = Math.min(words.length, other.length);
    let [head, tail, same] = [0, 0, 0];
    while (head < most && words[head] === other[head]) same += words[head++].length;
    while (head + tail < most && words.at(-1 - tail) === other.at(-1 - tail)) same += words[words.length - ++tail].length;
    if (same > best.same) best = { head, tail, same };
  }
  if (best.head + best.tail === 0) return recorded(text);
  const part = (/** @type {number} */ from, to = words.length) => recorded(words.slice(from, to).join(""));
  return [...part(0, best.head), h("mark", {}, part(best.head, words.length - best.tail)), ...part(words.length - best.tail)];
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
    return [h(tags[line.mark], {}, place(line.old), place(line.new), gutter && h("span", "by", label), h("code", {}, line.mark !== "@" && line.mark, marked(lines, i))), card];
  }));
}

/**
 * One call's changes.
 * @param {FileReview[]} files @param {string | undefined} project
 */
export const changeList = (files, project) => files.map((f) => h("div", "change",
  h("p", {}, h("b", {}, f.from && `${shortPath(f.from, project)} → `, shortPath(f.path, project)), ` ${f.how}`), diff(f.lines), remarkOn(f)));
