package agents

import (
	"cmp"
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var windsurf = Client{
	ID: "windsurf", Title: "Windsurf",
	Files: func(p Places) Files {
		usual, next := p.Home+"/.codeium/windsurf", p.Home+"/.codeium/windsurf-next"
		managed := p.systemPath("/etc/windsurf", "/Library/Application Support/Windsurf", "C:/ProgramData/Windsurf") + "/hooks.json"
		return Files{
			Servers:        []string{usual + "/mcp_config.json", next + "/mcp_config.json", p.Home + "/.config/devin/mcp_config.json", p.Apps + "/devin/mcp_config.json"},
			ProjectServers: []string{".devin/mcp_config.json", ".devin/mcp_config.local.json"},
			Editions: []Edition{
				{Homes: []string{usual}, Hooks: usual + "/hooks.json", ManagedHooks: managed},
				{Title: "Windsurf Next", Homes: []string{next}, Hooks: next + "/hooks.json", ManagedHooks: managed},
			},
			Settings: []string{".windsurf/hooks.json", p.Home + "/.config/devin/config.json"},
		}
	},
	Tools: Tools{
		Shell: "run_command", Read: "read_code", Write: "write_code",
		Samples: []Sample{{"run_command", "command_line"}, {"read_code", "file_path"}, {"write_code", "file_path"}},
	},
	Hooks: &Hooks{
		Format: &Format{
			Client: "windsurf", Untyped: true,
			BeforeTool: []string{"pre_run_command", "pre_read_code", "pre_write_code", "pre_mcp_tool_use"},
			Others:     []string{"post_run_command", "post_read_code", "post_write_code", "post_mcp_tool_use", "pre_user_prompt", "post_cascade_response"},
		},
		Sign: func(p skim.Object, via string) bool { return via == "windsurf" || p.Has("agent_action_name") },
		Read: readWindsurf,
	},
}

// readWindsurf follows Windsurf's documentation. It has not met the real client.
func readWindsurf(e *Event, p skim.Object) {
	info := p.Object("tool_info")
	e.Session, e.Directory = p.Text("trajectory_id"), cmp.Or(e.Directory, info.Text("cwd"))
	when, name, _ := strings.Cut(e.Name, "_")
	c := Call{Name: name, Arguments: p.JSON("tool_info")}
	c.Action = e.Client.Tools.Action(name)
	if name == "mcp_tool_use" {
		c.Server, c.Tool, c.Arguments = info.Text("mcp_server_name"), info.Text("mcp_tool_name"), info.JSON("mcp_tool_arguments")
		c.Name = c.Server + "/" + c.Tool
	}
	switch isTool := c.Server != "" || c.Action != telemetry.ActionOther; {
	case e.Name == "pre_user_prompt":
		e.Kind, e.Text = TurnStart, info.Text("user_prompt")
	case e.Name == "post_cascade_response":
		e.Kind, e.Text = TurnEnd, info.Text("response")
	case isTool && when == "pre":
		e.Kind = Before
	case isTool && when == "post":
		e.Kind = After
		c.succeed(info.JSON("mcp_result"))
		if c.Action == telemetry.ActionShell {
			c.exitIfTold("")
		}
	}
	e.add(c)
}
