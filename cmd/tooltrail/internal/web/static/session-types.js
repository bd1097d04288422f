// The shapes of what ../sessions.go answers. This file holds only types, and is never loaded.

/** @import {Finding, Reach, Row} from "./types.js" */

/**
 * Its counts are of the calls that match. They are listed by the filter session="ID", in its
 * quotes, with calls=true and with outcome=failed or finding=*.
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
 */

/** @typedef {{sessions: Session[], matches: number, reach: Reach, notes: string[]}} Sessions  From sessions?FILTERS&limit=N, the latest first. */

/**
 * A prompt has depth 0, and what is within a turn one more than the turn's start. The id opens
 * the call or the record. Only a call has findings, as titles, and only the others an agent and a text.
 * @typedef {Row & {action?: string, kind: "prompt" | "subagent" | "call" | "answer", depth: number, agent?: string, text?: string, cut?: boolean, findings?: string[]}} Step
 */

/** @typedef {{path: string, reads: number, changes: number, how?: "created" | "changed" | "deleted" | "written" | "may have changed"}} SessionFile */

/**
 * From session?id=ID. With part=files it has a diff in place of its steps, limited to the path if one is given.
 * @typedef {object} Story
 * @property {Session} session
 * @property {Step[]} steps
 * @property {SessionFile[]} files
 * @property {string[]} file_notes
 * @property {Finding[]} findings
 * @property {Diff} [diff]
 * @property {string[]} notes
 */

/** @typedef {{call: Row, path: string, how: string, patch?: string, note?: string}} Change  The note says why there is no patch, or what it lacks. */
/** @typedef {{changes: Change[], more: number, notes: string[]}} Diff  More counts the changes that were left out. */

export {};
