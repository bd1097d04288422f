// It gives opencode's tool calls and prompts to tooltrail, which records them.
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";

const command = ["tooltrail", "hook"];

/** @param {{directory: string}} project */
export const Tooltrail = async ({ directory }) => {
  /** @type {string[]} */
  let servers = [];
  /** A subagent has a session of its own. @type {Map<string, {root: string, type: string}>} */
  const subagents = new Map();
  /** The newest text of each session. @type {Map<string, string>} */
  const lastWords = new Map();
  /** An id for the turn that each session is in. A prompt that is typed meanwhile joins it. @type {Map<string, string>} */
  const turns = new Map();
  /** The call that each request for permission is about. @type {Map<string, string>} */
  const questions = new Map();
  /** @type {Set<string | undefined>} */
  const declined = new Set();
  /** What has ended each session's turn early. @type {Map<string, {name: string, data?: {message?: string}}>} */
  const failures = new Map();

  /**
   * Waits for the hook, so that events keep their order and none is lost at exit.
   * @param {string} name
   * @param {string} session
   * @param {object} fields
   */
  const send = (name, session, fields) => {
    const subagent = subagents.get(session);
    const agent = subagent && { agent_id: session, agent_type: subagent.type };
    const event = { client: "opencode", hook_event_name: name, session_id: subagent?.root ?? session, cwd: directory, servers, ...agent, ...fields };
    const program = existsSync(command[0]) ? command[0] : "tooltrail"; // an upgrade can move it
    return spawnSync(program, command.slice(1), { input: JSON.stringify(event), encoding: "utf8", timeout: 60_000, windowsHide: true });
  };

  /** @param {any} part */
  const sendFailure = ({ tool, callID, sessionID, state }) => {
    const refused = declined.delete(callID) || String(state.error).startsWith("The user has specified a rule");
    const fields = { tool_name: tool, tool_use_id: callID, tool_input: state.input, error: state.error };
    send("PostToolUseFailure", sessionID, { ...fields, declined: refused, is_interrupt: state.error === "Tool execution aborted" });
  };

  /** @type {Record<string, (input: any, output: any) => Promise<void>>} */
  const hooks = {
    config: async (config) => {
      servers = Object.keys(config.mcp ?? {});
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      failures.delete(sessionID);
      const texts = parts.map((/** @type {{text?: string}} */ part) => part.text).filter(Boolean);
      turns.set(sessionID, turns.get(sessionID) ?? randomUUID());
      send("UserPromptSubmit", sessionID, { prompt: texts.join("\n"), turn_id: turns.get(sessionID) });
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      lastWords.set(sessionID, text);
      failures.delete(sessionID); // the turn has gone on
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const hook = send("PreToolUse", sessionID, { tool_name: tool, tool_use_id: callID, tool_input: args });
      if (hook.status === 2) throw new Error(hook.stderr.trim());
      if (hook.status !== 0) {
        const cause = hook.error?.message ?? `it ended with ${hook.signal ?? hook.status}`;
        throw new Error(`This call was not run, because ${command[0]} could not record it (${cause}). Run tooltrail install again, or delete the plugin ${import.meta.url}.`);
      }
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, output) => {
      send("PostToolUse", sessionID, { tool_name: tool, tool_use_id: callID, tool_input: args, tool_response: output });
    },
    event: async ({ event: { type, properties: about } }) => {
      if (type === "session.created" && about.info.parentID) {
        subagents.set(about.info.id, { root: subagents.get(about.info.parentID)?.root ?? about.info.parentID, type: about.info.agent });
      } else if (type === "session.created") {
        send("SessionStart", about.info.id, { source: "startup" });
      } else if (type === "session.compacted") {
        lastWords.delete(about.sessionID); // the summary is no answer
      } else if (type === "session.idle") {
        const failure = failures.get(about.sessionID);
        if (failure) send("StopFailure", about.sessionID, { error_name: failure.name, error: failure.data?.message });
        else send("Stop", about.sessionID, { last_assistant_message: lastWords.get(about.sessionID) });
        turns.delete(about.sessionID);
        lastWords.delete(about.sessionID);
        failures.delete(about.sessionID);
      } else if (type === "session.error" && about.error && about.error.name !== "ContextOverflowError") {
        failures.set(about.sessionID, about.error);
      } else if (type === "permission.asked" && about.tool) {
        questions.set(about.id, about.tool.callID);
        send("PermissionRequest", about.sessionID, { tool_use_id: about.tool.callID });
      } else if (type === "permission.replied") {
        const call = questions.get(about.requestID);
        if (about.reply === "reject") {
          declined.add(call);
          failures.set(about.sessionID, { name: "MessageAbortedError" }); // a refusal ends the turn
        } else if (call) send("PermissionGranted", about.sessionID, { tool_use_id: call });
        questions.delete(about.requestID);
      } else if (type === "message.part.updated" && about.part.type === "tool" && about.part.state.status === "error") {
        sendFailure(about.part);
      }
    },
  };
  return hooks;
};
