// The shapes of what the server answers. This file holds only types, and is never loaded.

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
 * @property {string} [note]  Why it has no outcome, or is still open.
 * @property {string} [source]  "transcript", if no hook or wrapper saw it.
 * @property {string} [change]
 * @property {string} [files]
 */

/** @typedef {{archived: number, unsearched: number}} Reach  What an answer has left in the archives: entries that match, and archives that a search has not covered. */

/**
 * @typedef {object} Entries
 * @property {Row[]} rows
 * @property {string} [next]
 * @property {number} [matches]  On all pages. It is not known while the archives' text is searched.
 * @property {number} [progress]  From 0 to 1, while a search of the archives has only paused.
 * @property {boolean} [stopped]  Set by the page, if the reader has ended that search.
 * @property {Reach} reach
 * @property {string[]} notes
 */

/** @typedef {{tools: Record<string, string[]>, projects: string[]}} Menus  The tools of each server, and the folders of the projects. */

/** @typedef {{calls: number, errors: number, denied: number, running: number, p50_ms: number, p95_ms: number, max_ms: number}} Stats */
/** @typedef {Stats & {server: string, tool: string}} ToolStats */
/** @typedef {{from: string, step_ms: number, buckets: Stats[], since?: string, until?: string}} Timeline */
/** @typedef {{path: string, before?: string, after?: string}} Difference */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} [rule]
 * @property {"high" | "low"} severity
 * @property {string} [session]
 * @property {string} [project]
 * @property {string} title
 * @property {string} [detail]
 * @property {boolean} [observed]
 * @property {number} count
 * @property {number} [entries]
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
 * @property {number} server_count
 * @property {number} tool_count
 * @property {number} finding_count
 * @property {{from?: string, pruned?: boolean}} coverage
 * @property {Reach} reach
 * @property {string[]} notes
 */

/** @typedef {{depth?: number, name?: string, text?: string, literal?: boolean, media?: string, size?: number}} Line */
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
 * @property {string} [session]
 * @property {string} [directory]
 * @property {import("./session-types.js").FileReview[]} changes
 * @property {boolean} [erased]
 * @property {string[]} notes
 */

/** @typedef {{user: string, auditor: boolean, local: boolean, dir?: string, dir_flag?: string}} Visitor */
/** @typedef {{call?: Row, session?: import("./session-types.js").Session}} Named  What a text is the id of. */

/**
 * @typedef {object} Chain
 * @property {"intact" | "broken" | "failed" | "unchecked" | "empty"} state
 * @property {boolean} [partial]
 * @property {string} [checked]
 * @property {boolean} checking
 * @property {string} [error]
 * @property {number} records
 * @property {number} files
 * @property {number} seq
 * @property {string} [head]
 * @property {string[]} findings
 * @property {string[]} notes
 */

export {};
