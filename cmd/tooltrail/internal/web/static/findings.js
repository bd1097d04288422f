// The list of what needs attention, in the overview and in a session.

import { withFolder } from "./account.js";
import { h } from "./dom.js";
import { count, moment, number } from "./format.js";
import { differences, recorded } from "./parts.js";
import { activityOf, changed } from "./route.js";

/** @import {Finding} from "./types.js" */

/** @type {Record<string, string | undefined>} */
const labels = { erasure: "Erased", link: "Live link", denial: "Denied" };

/**
 * The first few findings, and the latest of each other rule or kind, so that many of one hide no other.
 * @param {Finding[]} findings @param {number} few
 */
export function foremost(findings, few) {
  const seen = new Set();
  return findings.filter((f, i) => seen.size < seen.add(f.rule ?? f.kind).size || i < few);
}

/**
 * @param {Finding[]} findings
 * @param {(f: Finding) => {href?: string, prompt?: number}} [placeOf]  Says where in a session a finding is.
 */
export const findingList = (findings, placeOf) => h("ul", { class: "findings", "data-key": "findings" }, findings.map((f) => finding(f, placeOf?.(f) ?? {})));

/** @param {Finding} f @param {{href?: string, prompt?: number}} place */
function finding(f, { href, prompt }) {
  const label = f.observed ? "Observed" : f.kind === "risk" ? `${f.severity === "high" ? "High" : "Low"} risk` : (labels[f.kind] ?? f.kind[0].toUpperCase() + f.kind.slice(1));
  const tone = f.severity === "high" ? "bad" : f.observed || ["policy", "gap", "worker"].includes(f.kind) ? "neutral" : "warn";
  // One entry opens beside the overview. For several, the list of them is the answer.
  href ??= f.filter && ((f.entries ?? 0) > 1 || f.kind === "secret" || !f.id) ? activityOf({ ...f.filter, archives: true }) : f.id && changed({ id: f.id });
  const key = `${f.kind} ${f.title} ${f.detail} ${f.session}`;
  return h("li", { "data-key": `${key} ${f.id}` },
    h("span", { class: `tag ${tone}`, title: `Severity: ${f.severity}` }, label),
    h("div", {},
      h(href ? "a" : "span", { class: "headline", href, "data-key": key }, f.title, f.count > 1 && h("span", "times", ` ×${number(f.count)}`,
        f.entries !== undefined && f.entries !== f.count && `, in ${count(f.entries, "record")}`)),
      f.detail && h("p", {}, recorded(f.kind === "risk" ? f.detail : withFolder(f.detail))),
      f.difference && differences(f.difference)),
    f.time && h("time", { datetime: f.time }, prompt ? `prompt ${prompt}` : moment(f.time)));
}
