package clients

import (
	"fmt"
	"slices"
	"strings"
)

// A HookChange is what an edit did to tooltrail's hooks in a file.
type HookChange struct {
	// Before and After are the hooks' command, without the check that it exists.
	Before, After []string
	Events        []string
}

// A hook is a handler that runs tooltrail hook.
type hook struct {
	event     string
	command   []string
	installed bool
	// path leads from the document's root to the handler.
	path []*node
}

func (h hook) handler() *node { return h.path[len(h.path)-1] }

// hooks lists tooltrail's hooks, in a file of any client.
func (d *document) hooks() (found []hook) {
	events := d.root.get("hooks")
	for _, event := range events.names() {
		list := events.get(event)
		visit := func(path ...*node) {
			h := hook{event: event, path: append([]*node{d.root, events, list}, path...)}
			h.command, h.installed = hookCommand(h.handler())
			if h.command != nil {
				found = append(found, h)
			}
		}
		for _, item := range list.children() {
			visit(item)
			for _, handler := range item.get("hooks").children() {
				visit(item, item.get("hooks"), handler)
			}
		}
	}
	return found
}

// AddHooks gives each event of a client its hook, after any that the user has,
// and brings earlier ones up to date. It returns nil if all were there. Save writes the result.
func (f *File) AddHooks(client HookClient) (*HookChange, error) {
	before := f.doc
	change, err := f.addHooks(client.format())
	if err != nil {
		f.setDocument(before) // the file may still be saved for its servers
		return nil, err
	}
	f.hooksAdded = f.hooksAdded || change != nil
	return change, nil
}

// HooksChanged reports whether AddHooks has changed the file, for any client that reads it.
func (f *File) HooksChanged() bool { return f.hooksAdded }

func (f *File) addHooks(format hookFormat) (*HookChange, error) {
	change := &HookChange{After: format.command(f.setup, "")}
	if format.Plugin != nil {
		return f.setPlugin(format, change)
	}
	change.After[0] = hookProgram(f.setup)
	if f.doc.root == nil {
		if err := f.startHookFile(format); err != nil {
			return nil, err
		}
		change.Events = format.Events()
		return change, nil
	}
	stale := func(h hook) bool { return h.installed && !slices.Contains(format.Events(), h.event) }
	for all := f.doc.hooks(); slices.ContainsFunc(all, stale); all = f.doc.hooks() { // remove hooks for events that only an earlier release needed
		unneeded := all[slices.IndexFunc(all, stale)]
		if err := f.removeHook(unneeded); err != nil {
			return nil, err
		}
		change.Events = append(change.Events, "no longer "+unneeded.event)
	}
	for _, event := range format.Events() {
		splices, err := f.addHook(format, event, change)
		if err == nil {
			err = f.apply(splices)
		}
		if err != nil {
			return nil, err
		}
		if splices != nil {
			change.Events = append(change.Events, event)
		}
	}
	if change.Events == nil {
		return nil, nil
	}
	return change, nil
}

// listItem returns what an event's list gets: the handler, or a group with only that.
func (f *File) listItem(format hookFormat, event string) string {
	handler := format.handler(f.setup, event, f.Path)
	if format.Grouped {
		return `{"hooks": [` + handler + `]}`
	}
	return handler
}

// startHookFile fills a file that is missing, or has only comments. What follows
// the closing brace tells RemoveHooks which of the two it was.
func (f *File) startHookFile(format hookFormat) error {
	var events []string
	for _, event := range format.Events() {
		events = append(events, quote(event)+": ["+f.listItem(format, event)+"]")
	}
	version, after := "", " "
	if format.Versioned {
		version = `, "version": 1`
	}
	if f.isNew {
		after = "\n"
	}
	return f.apply([]splice{{0, 0, f.doc.layOut(`{"hooks": {`+strings.Join(events, ", ")+"}"+version+"}", "") + after}})
}

func (f *File) addHook(format hookFormat, event string, change *HookChange) ([]splice, error) {
	d, item := f.doc, f.listItem(format, event)
	all := d.hooks()
	if at := slices.IndexFunc(all, func(h hook) bool { return h.event == event }); at >= 0 {
		return f.updateHook(format, all[at], change), nil
	}
	events := d.root.get("hooks")
	list := events.get(event)
	switch {
	case !d.root.is(kindTable) || events != nil && !events.is(kindTable) || list != nil && !list.is(kindList):
		return nil, fmt.Errorf(`%s cannot take hooks: it must be an object, whose "hooks" gives each event a list`, f.Path)
	case list != nil:
		return []splice{d.add(list, "", item)}, nil
	case events != nil:
		return []splice{d.add(events, event, "["+item+"]")}, nil
	}
	if format.Versioned && len(d.root.items) == 0 {
		err := f.apply([]splice{d.add(d.root, "hooks", "{"+quote(event)+": ["+item+"]}")})
		return []splice{f.doc.add(f.doc.root, "version", "1")}, err
	}
	return []splice{d.add(d.root, "hooks", "{"+quote(event)+": ["+item+"]}")}, nil
}

// updateHook keeps a hook's position, by which a client may know it, and its other
// keys. It leaves one that was written by hand as it is.
func (f *File) updateHook(format hookFormat, h hook, change *HookChange) (splices []splice) {
	fresh, _ := parse(format.handler(f.setup, h.event, f.Path), false) // handler returns valid JSON
	if !h.installed {
		return nil
	}
	for _, key := range fresh.root.names() {
		switch old, wanted := h.handler().get(key), fresh.root.get(key); {
		case old == nil && key == format.FailClosed[0]:
			splices = append(splices, f.doc.add(h.handler(), key, fresh.source(wanted)))
		case old != nil && (old.text != wanted.text || !slices.Equal(old.texts(), wanted.texts())):
			splices = append(splices, splice{old.start, old.end, fresh.source(wanted)})
		}
	}
	if old := h.handler().get(format.FailClosed[0]); old != nil && fresh.root.get(format.FailClosed[0]) == nil {
		splices = append(splices, f.doc.cut(h.handler(), old)...)
	}
	if splices != nil {
		change.Before = withoutEvent(h.command)
	}
	return splices
}

func withoutEvent(command []string) []string {
	if at := slices.Index(command, "--event"); at >= 0 {
		return slices.Concat(command[:at], command[min(at+2, len(command)):])
	}
	return command
}

// RemoveHooks undoes AddHooks, and keeps all other edits made since. It returns
// nil if there were none. Save writes the result.
func (f *File) RemoveHooks() (*HookChange, error) {
	if f.doc.script {
		return f.removePlugin()
	}
	var change *HookChange
	for {
		all := slices.DeleteFunc(f.doc.hooks(), func(h hook) bool { return !h.installed })
		if len(all) == 0 {
			return change, nil
		}
		last := all[len(all)-1]
		if change == nil {
			change = &HookChange{Before: withoutEvent(last.command)}
		}
		change.Events = slices.Insert(change.Events, 0, last.event)
		if err := f.removeHook(last); err != nil {
			return nil, err
		}
	}
}

// removeHook takes out a handler, with the containers that were made for it.
func (f *File) removeHook(h hook) error {
	d, path := f.doc, h.path
	for len(path) > 1 {
		container, child := path[len(path)-2], path[len(path)-1]
		isGroup := len(path) == 5 // a group goes together with its list of hooks
		if len(path) == 2 && slices.Equal(container.keys, []string{"hooks", "version"}) {
			// AddHooks added the version too, since one that was there before would precede the hooks.
			return f.apply(d.cut(container, container.get("version")))
		}
		if !isGroup && d.outlives(container, child) {
			return f.apply(d.cut(container, child))
		}
		path = path[:len(path)-1]
	}
	switch after := d.text[d.root.end:]; {
	case d.root.start == 0 && after == "\n" && !isLink(f.Path):
		f.removed = true
		return f.apply([]splice{{0, len(d.text), ""}})
	case d.root.start == 0 && strings.HasPrefix(after, " "):
		return f.apply([]splice{{0, d.root.end + 1, ""}})
	}
	return f.apply([]splice{{d.root.start, d.root.end, "{}"}})
}
