package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/agents"
)

// A HookClient is one edition of an agent client that can report its own tool calls.
type HookClient struct {
	*agents.Client
	// Title is the edition's title.
	Title string

	edition  agents.Edition
	switches []agents.Switch
}

// HookClients lists the clients that have hooks, found on this machine or not.
// A second edition is listed only if it is found.
func HookClients() (all []HookClient, err error) {
	here, err := agents.Here()
	if err != nil {
		return nil, err
	}
	for _, client := range agents.All {
		files := client.Files(here)
		for i, edition := range files.Editions {
			if c := (HookClient{client, cmp.Or(edition.Title, client.Title), edition, files.Switches}); i == 0 || c.Found() {
				all = append(all, c)
			}
		}
	}
	return all, nil
}

// Found reports whether the client is on this machine.
func (c HookClient) Found() bool {
	return slices.ContainsFunc(c.edition.Homes, func(home string) bool {
		_, err := os.Stat(home)
		// A folder that has only hooks may have been made for another client that reads them.
		entries, _ := os.ReadDir(home)
		return err == nil && (len(entries) != 1 || entries[0].Name() != "hooks")
	})
}

// IsNamedBy reports whether a target of install is the client's name or its hook file.
func (c HookClient) IsNamedBy(target string) bool {
	return strings.EqualFold(target, c.ID) || sameFile(target, c.edition.Hooks)
}

// HookFile returns where the user's or the administrator's hooks go. It is
// empty if the client has no such file.
func (c HookClient) HookFile(managed bool) string {
	switch {
	case !managed:
		return filepath.Clean(c.edition.Hooks)
	case c.edition.ManagedHooks != "":
		return filepath.Clean(c.edition.ManagedHooks)
	}
	return ""
}

func (c HookClient) format() hookFormat { return hookFormat{c.Hooks.Format} }
