// The shapes of what ../session.go and ../sessions.go answer. This file holds only types, and is never loaded.

/** @import {Finding, Reach, Row} from "./types.js" */

/** @typedef {{input: number, cached: number, output: number, cost: string, estimated?: boolean, unpriced?: string[]}} Spent  Tokens, and what they cost. */

/**
 * Its counts are of the calls that match all filters but the text. They are listed by the filter
 * session="ID", in its quotes, with calls=true and with outcome=failed or finding=*.
 * @typedef {object} Session
 * @property {string} id
 * @property {boolean} [stateless]  Its id is made up, for one caller's UTC day on one listener.
 * @property {string} start
 * @property {string} end
 * @property {string} [client]
 * @property {string} [user]
 * @property {string} [project]
 * @property {string} [prompt]
 * @property {number} calls
 * @property {number} failures
 * @property {number} running
 * @property {number} files_changed
 * @property {boolean} [files_cut]  It changed more files than the trail lists.
 * @property {number} findings  How many of its calls have one.
 * @property {number} high_findings
 * @property {Spent} [spent]  In a list.
 */

/** @typedef {{sessions: Session[], matches: number, reach: Reach, notes: string[]}} Sessions  From sessions?FILTERS&limit=N, the latest first. */

/** @typedef {{path: string, sessions: number, calls: number, spent?: Spent}} Project */
/** @typedef {{projects: Project[], count: number, spent: Spent | null, sessions: Record<string, Session | undefined>}} Projects  Its sessions are those with findings. */

/** @typedef {{tag?: keyof HTMLElementTagNameMap, text?: string, start?: number, children?: Prose[]}} Prose  A text, or an element. */

/**
 * @typedef {object} StepParts
 * @property {"prompt" | "subagent" | "call" | "remark" | "notice" | "answer" | "compaction" | "resume"} kind
 * @property {number} depth  0 for a prompt, and for what is within a turn one more than for the turn's start.
 * @property {number} [prompt]  The number of the prompt that it is, or followed from.
 * @property {string} [action]
 * @property {string} [agent]
 * @property {string} [text]
 * @property {Prose[]} [prose]  In place of the text, for what the agent said.
 * @property {boolean} [cut]
 * @property {string[]} [findings]  A call's, as titles.
 * @property {boolean} [match]  It has the text that was searched for.
 */

/** @typedef {Row & StepParts} Step */

/** @typedef {{mark: "+" | "-" | " " | "@", text: string, old?: number, new?: number, by?: string, unsure?: boolean, unnamed?: boolean}} DiffLine  By is a call's id, or "outside". */

/**
 * @typedef {object} FileReview
 * @property {string} path
 * @property {string} [from]
 * @property {string} how
 * @property {string[]} [with]  Who else may have made the change.
 * @property {string} [note]  Why there is no diff, or what it lacks.
 * @property {string[]} calls
 * @property {number} added
 * @property {number} removed
 * @property {DiffLine[]} lines
 * @property {boolean} [kept]  Its copies are at hand, so it can be restored.
 * @property {boolean} [cut]  Its lines did not all fit into the answer.
 * @property {string[]} [path_flags]  For commands about it: one, or two if it was renamed.
 */

/** @typedef {{root?: string, files: FileReview[], undone: string[], more: number, notes: string[]}} Review */

/**
 * From session?id=ID.
 * @typedef {object} Story
 * @property {Session} session
 * @property {Spent} [spent]
 * @property {Step[]} steps
 * @property {string[]} read  The files that its tools read.
 * @property {Finding[]} findings
 * @property {Review} [review]
 * @property {string[]} notes
 */

export {};
