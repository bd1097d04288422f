package agents

var claudeDesktop = Client{
	ID: "claude-desktop", Title: "Claude Desktop",
	Files: func(p Places) Files {
		packaged := p.envOr("LOCALAPPDATA", p.Home+"/AppData/Local") + "/Packages/Claude_*/LocalCache/Roaming"
		return Files{Servers: []string{p.Apps + "/Claude/claude_desktop_config.json", packaged + "/Claude/claude_desktop_config.json"}}
	},
}
