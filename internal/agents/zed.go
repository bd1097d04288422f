package agents

var zed = Client{
	ID: "zed", Title: "Zed",
	Files: func(p Places) Files {
		return Files{
			Servers:        []string{p.Home + "/.config/zed/settings.json", p.Apps + "/zed/settings.json"},
			ProjectServers: []string{".zed/settings.json"},
		}
	},
}
