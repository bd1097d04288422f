//go:build linux

package agents

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSecretsWithNoTellingNameAreMaskedInEveryClientAndLaterSession(t *testing.T) {
	t.Parallel()
	const key, vendor, rotated = "4c1f0e9b7a6d5c3e2f1a0b9c8d7e6f5a", "pX9vK2mN7qR4tY6w", "Zk3Jd8Qw1Lp0Xv7B"
	for _, c := range someClients() {
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, func(w *world) map[string]script {
				return map[string]script{
					"Look at the settings.": {
						{c.read(w.path("config/master.key"))}, {c.shell("cut -d= -f2 .dev.env")}, {c.read(w.path(".dev.env"))},
						{c.edit(w.path(".dev.env"), "VENDOR="+vendor, "VENDOR="+rotated)},
					},
					"Use them.": {{c.shell("echo " + key + " " + rotated + " development")}},
				}
			})
			w.write("shop/config/master.key", key)
			w.write("shop/.dev.env", "NODE_ENV=development\nMY_SEED=sunshine\nVENDOR="+vendor+"\n")
			for _, prompt := range []string{"Look at the settings.", "Use them."} {
				if _, err := c.start(w, prompt, true); err != nil {
					t.Fatal(err)
				}
			}
			recorded, _ := os.ReadFile(filepath.Join(w.home, ".tooltrail", "audit.jsonl"))
			if !strings.Contains(w.heard(), rotated) || !strings.Contains(string(recorded), "NODE_ENV=development") || !strings.Contains(string(recorded), "] development") {
				t.Fatalf("the calls did not run, or too much is masked:\n%s", recorded)
			}
			for line := range strings.Lines(string(recorded)) {
				for _, secret := range []string{key, vendor, rotated, "sunshine"} {
					if strings.Contains(line, secret) {
						t.Errorf("%s is in clear: %s", secret, line)
					}
				}
			}
		})
	}
}
