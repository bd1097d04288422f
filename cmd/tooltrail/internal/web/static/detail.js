import { changeList } from "./changes.js";
import { h } from "./dom.js";
import { duration, moment, size } from "./format.js";
import { differences, isCall, marginalia, nameOf, outcomeBadge, recorded, restoreButton, toneOf } from "./parts.js";
import { activityOf, changed, leaving, param } from "./route.js";
import { saveButton } from "./save.js";

/** @import {Child} from "./dom.js" */
/** @import {Detail, FullRecord, Line, Section, Span} from "./types.js" */

/** @param {Detail} detail */
export function detailView({ record, facts, difference, events, more_events: more, spans, trace_url: traceURL, session, directory, changes, erased, notes }) {
  return [
    h("header", { "data-key": "header" },
      h("div", {},
        h("h2", {}, h("span", "server", record.server), " ", nameOf(record)),
        h("p", {}, outcomeBadge(record.outcome), record.duration_ms !== undefined && h("span", {}, duration(record.duration_ms)),
          h("time", { datetime: record.time, title: record.time }, moment(record.time, true)), h("code", {}, record.id),
          session && param("of") !== session && h("a", { href: changed({ ...leaving, view: "session", of: session, part: "steps", step: record.id }), "data-key": "session" }, "Show in its session")),
        marginalia({ ...record, error: "" })),
      saveButton("Save JSON", `entries/${record.id}/json`, `${record.id}.json`), closeLink()),
    !isCall(record) && record.sections.length === 0 && part("Summary", "", h("div", "value", recorded(record.summary ?? "", true))),
    notes.length > 0 && h("section", "none", notes.join(" ")),
    difference.length > 0 && part("What changed", "", differences(difference)),
    changes.length > 0 && part("Changes", changes.some((f) => f.kept) && restoreButton(record.id), h("div", {}, changeList(changes, directory))),
    ...record.sections.map((section) => part(section.title, size(section.size), value(section))),
    (erased || (isCall(record) && record.sections.length === 0)) && part("Content", "", h("p", "none", erased ? "It was recorded, and later erased with tooltrail erase." : "None was recorded.")),
    spans.length > 0 && part("Trace", traceURL && h("a", { href: traceURL, target: "_blank", rel: "noreferrer" }, `Open in ${new URL(traceURL).host} ↗`), waterfall(spans, record.id)),
    events.length > 0 && part("Events", more > 0 && `the first ${events.length} of ${events.length + more}`, h("ol", "events", events.map((event) => nestedEvent(event, record.time)))),
    facts.length > 0 && part("About", "", pairs(facts.map(({ label, value, filter }) => [label, filter ? h("a", { href: activityOf(filter) }, value) : value]))),
    h("details", { class: "attributes", "data-key": "attributes" }, h("summary", { "data-key": "summary" }, "All attributes"), pairs(record.attributes)),
  ];
}

/** @param {string} message */
export function detailError(message) {
  return [h("header", {}, h("div", {}, h("h2", {}, "This cannot be shown")), closeLink()),
    part("Why", "", h("p", {}, `${message}.`))];
}

const closeLink = () => h("a", { class: "button icon", href: changed({ id: "" }), "aria-label": "Close", title: "Close (Esc)", "data-key": "close" }, "✕");

/** @param {string} title @param {Child} aside @param {Child} body */
const part = (title, aside, body) => h("section", { "data-key": title }, h("h3", {}, title, h("span", {}, aside)), body);

/** @param {[string, Child][]} list */
const pairs = (list) => h("dl", {}, list.flatMap(([name, text]) => [h("dt", {}, name), h("dd", {}, text)]));

/** @param {Section} section */
function value(section) {
  const deepest = section.lines.reduce((most, { depth = 0 }) => Math.max(most, depth), 1);
  return h("div", { class: "value", tabindex: 0, "--deepest": deepest }, section.lines.map(line),
    section.cut && h("p", "none", "The rest is in the JSON that Save gives."));
}

/** @param {Line} line */
function line({ depth, name, text = "", literal, media, size: bytes = 0 }) {
  const block = media || text.trimEnd().includes("\n");
  return h("div", { class: block ? "line block" : "line", "--depth": depth },
    name && h("span", "name", name === "-" ? "–" : name),
    media ? picture(media, text, bytes) : h("span", literal ? "text literal" : "text", recorded(text, true)));
}

/** @param {string} type @param {string} base64 @param {number} bytes */
function picture(type, base64, bytes) {
  // Only types that cannot hold a script are drawn.
  if (base64 && /^image\/(png|jpeg|gif|webp)$/.test(type)) return h("img", { src: `data:${type};base64,${base64}`, alt: "An image in the call" });
  return h("p", "none", `${type}, ${size(bytes)}. It is in the JSON that Save gives.`);
}

/** @param {FullRecord} event @param {string} since */
function nestedEvent(event, since) {
  return h("li", {},
    h("p", {}, h("b", {}, event.event), h("span", {}, `+${duration(Math.max(precise(event.time) - precise(since), 0))}`)),
    event.sections.map((section) => h("div", "nested", h("span", {}, section.title), value(section))),
    event.attributes.length > 0 && h("p", "particulars", event.attributes.map(([name, text]) => h("span", {}, `${name.replace(/^(tooltrail|process)\./, "")} `, h("code", {}, text)))));
}

/**
 * Milliseconds since the epoch, with the microseconds that Date drops.
 * @param {string} time
 */
const precise = (time) => Date.parse(time.replace(/\.\d+/, "")) + 1000 * Number(/\.\d+/.exec(time) ?? 0);

/** @param {Span[]} spans @param {string} current */
function waterfall(spans, current) {
  const startOf = (/** @type {Span} */ span) => precise(span.time);
  const endOf = (/** @type {Span} */ span) => (span.outcome === "running" ? Date.now() : startOf(span) + (span.duration_ms ?? 0));
  const from = Math.min(...spans.map(startOf));
  const whole = Math.max(...spans.map((span) => endOf(span) - from), 0.001);
  /** @type {Map<string | undefined, number>} */
  const depths = new Map();
  return h("div", "waterfall", spans.map((span) => {
    const depth = Math.min((depths.get(span.parent) ?? -1) + 1, 6);
    depths.set(span.span_id, depth);
    return h("a", { href: changed({ id: span.id }), title: span.summary, "aria-current": span.id === current && "true", "--depth": depth },
      h("span", "label", isCall(span) ? h("span", "server", span.server, " ") : h("span", "server", "$ "), span.tool),
      h("span", "track", h("i", { class: toneOf(span.outcome), "--from": (startOf(span) - from) / whole, "--share": (endOf(span) - startOf(span)) / whole })),
      h("span", "took", span.duration_ms === undefined ? span.outcome : duration(span.duration_ms)));
  }));
}
