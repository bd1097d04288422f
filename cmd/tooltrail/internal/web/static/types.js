// The shapes of what ../api.go answers. This file holds only types, and is never loaded.

/** @typedef {Record<string, string | boolean>} Filter */

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string} time
 * @property {string} event
 * @property {string} [server]
 * @property {string} [tool]
 * @property {string} [user]
 * @property {string} [machine]
 * @property {string} [outcome]
 * @property {number} [duration_ms]
 * @property {string} [summary]
 * @property {string} [error]
 * @property {string} [change]
 * @property {string} [files]
 */

/** @typedef {{rows: Row[], next?: string, notes: string[]}} Entries */

/** @typedef {{calls: number, errors: number, denied: number, running: number, p50_ms: number, p95_ms: number, max_ms: number}} Stats */
/** @typedef {Stats & {server: string, tool: string}} ToolStats */
/** @typedef {{from: string, step_ms: number, buckets: Stats[]}} Timeline */
/** @typedef {{path: string, before?: string, after?: string}} Difference */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} title
 * @property {string} [detail]
 * @property {number} count
 * @property {string} [time]
 * @property {string} [id]
 * @property {Filter} [filter]
 * @property {Difference[]} [difference]
 */

/**
 * @typedef {object} Report
 * @property {Stats} total
 * @property {ToolStats[]} tools
 * @property {Timeline} [timeline]
 * @property {Finding[]} attention
 * @property {{from?: string}} coverage
 * @property {string[]} notes
 */

/** @typedef {{depth?: number, name?: string, text?: string, literal?: boolean, media?: string}} Line */
/** @typedef {{title: string, size: number, lines: Line[], cut?: boolean}} Section */
/** @typedef {Row & {attributes: [string, string][], sections: Section[]}} FullRecord */
/** @typedef {Row & {span_id: string, parent?: string}} Span */

/**
 * @typedef {object} Detail
 * @property {FullRecord} record
 * @property {{label: string, value: string, filter?: Filter}[]} facts
 * @property {Difference[]} difference
 * @property {FullRecord[]} events
 * @property {number} more_events
 * @property {Span[]} spans
 * @property {string} [trace_url]
 */

/** @typedef {{user: string, auditor: boolean}} Session */
/** @typedef {{records: number, seq: number, hash: string, findings: string[], notes: string[]}} Chain */

export {};
