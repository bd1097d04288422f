package doctor

import (
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
)

// Clients checks the servers in the clients' config files. binary is the path of this program.
func (c *Checkup) Clients(binary string) {
	locations, err := clients.Find()
	if err != nil {
		c.Check(err)
		return
	}
	locations = append(locations, clients.ProjectFiles(".", locations)...)
	if len(locations) == 0 {
		c.Note("no client's config file was found")
	}
	for _, at := range locations {
		c.out.Line(terminal.Cell{Text: "  " + at.String(), Style: terminal.Faint})
		file, err := clients.Load(at, clients.Setup{Binary: binary, Home: settings.OtherHome()})
		if err != nil {
			c.Problem("%v; correct the file", err)
			continue
		}
		if len(file.Servers) == 0 {
			c.OK("it has no servers")
		}
		for _, server := range file.Servers {
			c.checkServer(server, at.Path)
		}
	}
	c.Note("not audited: %s", clients.Unseen())
}

func (c *Checkup) checkServer(server clients.Server, path string) {
	problems := server.Problems(path)
	for _, problem := range problems {
		c.Problem("%s: %s", server.Label(), problem)
	}
	switch {
	case server.Disabled:
		c.OK("%s is disabled", server.Label())
	case server.Obstacle != "":
		c.Note("%s is not audited: %s", server.Label(), server.Obstacle)
	case server.FollowsEnvironment():
		c.Note("%s is audited, unless a project's variables switch that off: add --ignore-env to it", server.Label())
	case len(problems) == 0:
		c.OK("%s is audited", server.Label())
	}
}
