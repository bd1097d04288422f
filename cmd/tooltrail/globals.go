package main

import (
	"path/filepath"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
)

type globals = settings.Globals

// hookTrail describes the trail's folder for a comparison with the clients' hooks.
func hookTrail(g *globals) clients.Trail {
	dir, _ := g.TrailDir() // the command reports a failure
	usual, _ := settings.ExpandHome(settings.DefaultDir)
	absolute, _ := filepath.Abs(dir)
	return clients.Trail{Dir: absolute, Usual: !g.DirIsLocal() || absolute == usual && g.Settings.File.Text("dir") == ""}
}
