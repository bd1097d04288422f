package hooks

import (
	"slices"
	"strings"
)

// isReadOnly reports whether a client's own tool changes none of the user's files,
// although its action is "other". Such tools keep lists, ask the user or look
// something up. Those that load a skill are left out, since a skill can run commands.
func isReadOnly(client, tool string) bool {
	var names string
	switch client {
	case "claude-code":
		names = `ToolSearch TodoWrite TaskCreate TaskGet TaskList TaskUpdate TaskOutput AskUserQuestion EnterPlanMode ExitPlanMode
			ListMcpResourcesTool ReadMcpResourceTool LSP`
	case "codex":
		names = "tool_search update_plan request_user_input list_mcp_resources list_mcp_resource_templates read_mcp_resource list_agents wait_agent"
	case "gemini":
		names = `write_todos update_topic ask_user enter_plan_mode exit_plan_mode complete_task get_internal_docs
			list_background_processes read_background_output list_mcp_resources read_mcp_resource`
	case "copilot":
		names = "report_intent update_todo ask_user list_bash read_bash list_powershell read_powershell list_agents read_agent"
	case "cursor":
		names = "TodoWrite AskQuestion ReadLints"
	case "vscode":
		names = "manage_todo_list get_errors get_changed_files get_terminal_output list_code_usages"
	case "opencode":
		names = "todowrite question lsp"
	}
	return slices.Contains(strings.Fields(names), tool)
}
