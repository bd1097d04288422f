package clients

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
)

// pluginHeader starts the plugin that install writes. The rest of
// its line is the hook's command, as JSON.
const pluginHeader = "// tooltrail knows its plugin by this line: "

// pluginCommand returns the command of a plugin that install wrote, or nil.
func (d *document) pluginCommand() (command []string) {
	line, _, _ := strings.Cut(d.text, "\n")
	if list, ok := strings.CutPrefix(line, pluginHeader); ok {
		_ = json.Unmarshal([]byte(list), &command) // if the line was edited, the plugin counts as the user's
	}
	return command
}

func (f *File) setPlugin(format hookFormat, change *HookChange) (*HookChange, error) {
	// JavaScript ends a comment at these too.
	list := strings.NewReplacer("\u2028", `\u2028`, "\u2029", `\u2029`).Replace(quoteAll(change.After))
	text := pluginHeader + "[" + list + "]\n" + format.Plugin(change.After)
	change.Before = f.doc.pluginCommand()
	switch {
	case text == f.doc.text:
		return nil, nil
	case !f.isNew && change.Before == nil:
		return nil, fmt.Errorf("%s was not written by tooltrail install: give it another name", f.Path)
	}
	return change, f.apply([]splice{{0, len(f.doc.text), text}})
}

func (f *File) removePlugin() (*HookChange, error) {
	command := f.doc.pluginCommand()
	if command == nil {
		return nil, nil
	}
	f.removed = true
	return &HookChange{Before: command}, f.apply([]splice{{0, len(f.doc.text), ""}})
}
