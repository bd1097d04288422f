package clients

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/agents"
)

// A Pin is a setting in an administrator's file that keeps users and projects from switching hooks off.
type Pin struct {
	Path string
	key  []string // a table and a key in it
}

// pinComment marks the lines of a TOML file that Unpin may remove.
const pinComment = " # keeps tooltrail's hooks on"

func pinOf(s agents.Switch) Pin { return Pin{filepath.Clean(s.PinnedIn), s.Key} }

// Pins lists the client's pins.
func (c HookClient) Pins() (pins []Pin) {
	for _, s := range c.switches {
		if s.PinnedIn != "" {
			pins = append(pins, pinOf(s))
		}
	}
	return pins
}

func (p Pin) String() string { return strings.Join(p.key, ".") + " = true" }

func (p Pin) holds() bool { return peek(p.Path).at(p.key).String() == "true" }

// Pin sets the pin, unless the file has a value for it. Save writes the result.
func (f *File) Pin(p Pin) (changed bool, err error) {
	d, table := f.doc, f.doc.root.get(p.key[0])
	line := p.key[1] + " = true" + pinComment + d.lineBreak()
	var edit splice
	switch {
	case d.root.at(p.key) != nil:
		return false, nil
	case !d.toml && table == nil:
		edit = d.add(d.root, p.key[0], "{"+quote(p.key[1])+": true}")
	case !d.toml && table.is(kindTable):
		edit = d.add(table, p.key[1], "true")
	case d.toml && table == nil:
		edit = splice{len(d.text), len(d.text), "[" + p.key[0] + "]" + pinComment + d.lineBreak() + line}
		if d.text != "" && !strings.HasSuffix(d.text, "\n") {
			edit.text = d.lineBreak() + edit.text
		}
	// The table has a [heading], so the pin goes on the line after it.
	case d.toml && table.nameEnd > 0 && table.end == 0 && strings.Contains(d.text[table.nameEnd:], "\n"):
		at := table.nameEnd + strings.Index(d.text[table.nameEnd:], "\n") + 1
		edit = splice{at, at, line}
	default:
		return false, fmt.Errorf("set %s in %s by hand, or a project can switch the hooks off", p, f.Path)
	}
	return true, f.apply([]splice{edit})
}

// Unpin undoes Pin, and leaves a value that an administrator has set. Call it before RemoveHooks.
func (f *File) Unpin(p Pin) (changed bool, err error) {
	d, table := f.doc, f.doc.root.get(p.key[0])
	if !d.toml {
		// Pin puts its table right after the hooks. One that stands elsewhere is the administrator's.
		at := slices.Index(d.root.names(), p.key[0])
		if at < 1 || d.root.keys[at-1] != "hooks" || !slices.Equal(table.names(), p.key[1:]) || table.get(p.key[1]).String() != "true" {
			return false, nil
		}
		return true, f.apply(d.cut(d.root, table))
	}
	var kept strings.Builder
	for line := range strings.Lines(d.text) {
		if !strings.Contains(line, pinComment) || strings.HasPrefix(line, "[") && len(table.names()) > 1 {
			kept.WriteString(line)
		}
	}
	if kept.Len() == len(d.text) {
		return false, nil
	}
	f.removed = kept.Len() == 0 && !isLink(f.Path)
	return true, f.apply([]splice{{0, len(d.text), kept.String()}})
}

// hookName differs between machines for an administrator's hooks. Gemini CLI lets a
// project disable a hook by its name, whatever the administrator's file says.
func hookName(setup Setup) string {
	if !setup.Shared {
		return agents.HookName
	}
	host, _ := os.Hostname() // without a host name, all machines share one hook name
	return fmt.Sprintf("%s-%08x", agents.HookName, crc32.ChecksumIEEE([]byte(host)))
}
