import { overviewHeading } from "./archives.js";
import { attention, usage } from "./attention.js";
import { chartCard } from "./charts.js";
import { h } from "./dom.js";
import { count, duration, moment, number } from "./format.js";
import { emptyState, listSize, notes } from "./parts.js";
import { callsOf, errors, exactly, failures, isOpen, toggled } from "./route.js";

/** @import {Chart} from "./charts.js" */
/** @import {Projects} from "./session-types.js" */
/** @import {Report, Stats, ToolStats} from "./types.js" */

/** So many tools are listed before the reader asks for all. */
const fewTools = 10;

/** @param {Report} report @param {Projects | undefined} projects  It comes apart, and less often. */
export function overview(report, projects) {
  const { timeline, total, coverage } = report;
  const heading = overviewHeading(report.reach);
  const nothing = !heading && emptyState();
  if (total.calls === 0 && report.attention.length === 0) return [heading, nothing, notes(report.notes)];
  const reach = coverage.from && !coverage.pruned && !heading ? [`The trail goes back to ${moment(coverage.from)}.`] : [];
  return [
    heading,
    h("div", { class: "columns", "data-key": "columns" }, attention(report, projects), h("div", { class: "stack", "data-key": "stack" }, usage(projects), total.calls > 0 && tools(report))),
    timeline ? h("div", { class: "charts", "data-key": "charts" }, charts(report).map((chart) => chartCard(chart, timeline))) : nothing,
    notes([...report.notes, ...reach]),
  ];
}

/**
 * @param {Report} report
 * @returns {Chart[]}
 */
function charts({ total, server_count: serverCount }) {
  const servers = count(serverCount, "server");
  const share = (100 * total.errors) / total.calls;
  return [{
    title: "Calls", figure: number(total.calls), counted: total.calls, format: number,
    remark: total.running > 0 ? `to ${servers}, ${number(total.running)} running` : `to ${servers}`,
    series: [{ label: "calls", tone: "accent", value: (s) => s.calls }],
    describe: (s) => count(s.calls, "call"),
  }, {
    title: "Errors", figure: number(total.errors), counted: total.errors, figureOutcomes: errors, barOutcomes: failures, format: number,
    remark: `${share > 0 && share < 0.1 ? "under 0.1" : share.toFixed(1)}% of calls${total.denied > 0 ? `, and ${number(total.denied)} denied` : ""}`,
    series: [{ label: "errors", tone: "bad", value: (s) => s.errors }, { label: "denied", tone: "warn", value: (s) => s.denied }],
    describe: (s) => `${count(s.errors, "error")}, ${number(s.denied)} denied`,
  }, {
    title: "Latency", figure: latency(total, total.p50_ms), counted: total.calls, format: duration, logarithmic: true,
    remark: `median, and ${latency(total, total.p95_ms)} at p95`,
    series: [{ label: "median", tone: "cool", value: (s) => s.p50_ms }, { label: "p95", tone: "cool faint", value: (s) => s.p95_ms - s.p50_ms }],
    describe: (s) => `median ${latency(s, s.p50_ms)}, p95 ${latency(s, s.p95_ms)}`,
  }];
}

/** @param {Stats} stats @param {number} ms */
const latency = (stats, ms) => (stats.max_ms > 0 ? duration(ms) : "–");

/** @param {Report} report */
function tools({ tools: list, tool_count: all }) {
  const titles = ["Tool", "Calls", "Failed", "Median", "p95"];
  return h("section", { class: "card", "data-key": "tools" },
    h("h2", "title", "Tools", listSize(list.length, all)),
    h("table", { class: "tools", "data-key": "table" },
      h("thead", {}, h("tr", {}, titles.map((title) => h("th", { scope: "col" }, title)))),
      h("tbody", { "data-key": "body" }, (isOpen("tools") ? list : list.slice(0, fewTools)).map((tool) => toolRow(tool, list[0].calls)))),
    list.length > fewTools && h("a", { class: "fold", href: toggled("tools"), "aria-expanded": String(isOpen("tools")), "data-key": "all tools" }, `All ${count(list.length, "tool")}`));
}

/** @param {ToolStats} tool @param {number} most */
function toolRow(tool, most) {
  const key = `${tool.server} ${tool.tool}`;
  const calls = { server: exactly(tool.server), tool: exactly(tool.tool) };
  const failed = tool.errors + tool.denied;
  return h("tr", { "data-key": `row ${key}` },
    h("th", { scope: "row" }, h("a", { href: callsOf(calls), "data-key": key }, h("span", "server", tool.server), " ", tool.tool)),
    h("td", {}, h("span", "share", number(tool.calls), h("i", { "--share": tool.calls / most }))),
    h("td", {}, failed > 0
      ? h("a", { class: tool.errors > 0 ? "bad" : "warn", href: callsOf(calls, failures), "data-key": `failed ${key}` }, number(failed))
      : h("span", "none", "–")),
    h("td", {}, latency(tool, tool.p50_ms)),
    h("td", {}, latency(tool, tool.p95_ms)));
}
