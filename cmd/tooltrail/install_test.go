package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestUninstallWorksWithABrokenConfigFile(t *testing.T) {
	r := newReader(t)
	file := filepath.Join(filepath.Dir(r.dir), "mcp.json")
	err := errors.Join(os.Mkdir(r.dir, 0o700), os.WriteFile(filepath.Join(r.dir, "config.yaml"), []byte("oops: 1"), 0o600),
		os.WriteFile(file, []byte(`{"servers":{"a":{"command":"tooltrail","args":["wrap","--","notes"]}}}`), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	out, _ := r.run(0, "uninstall", "--yes", file)
	r.holds(out, "+ notes", "Changed")
}

func TestOnlyTheDefaultConfigFileGivesClientsTheirFolder(t *testing.T) {
	r := newReader(t)
	if err := errors.Join(os.Mkdir(r.dir, 0o700), os.WriteFile(filepath.Join(r.dir, "config.yaml"), []byte("dir: elsewhere"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for flag, local := range map[string]bool{"--yes": false, "--dir=other": true, "--config=" + filepath.Join(r.dir, "config.yaml"): true} {
		var cli commands
		if _, err := cli.parse([]string{"install", flag}); err != nil || cli.DirIsLocal() != local {
			t.Errorf("with %s, it is not %v: %v", flag, local, err)
		}
	}
}
