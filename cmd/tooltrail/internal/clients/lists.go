package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// A serverList is one file's allowed and denied servers. Some clients
// match those on the exact command, which wrapping changes.
type serverList struct {
	path            string
	allowed, denied *node
}

// listsFor finds the lists that apply to the servers of a config file.
func listsFor(path string, doc *document) (lists []serverList) {
	here, _ := agents.Here() // without a home, the user's lists are not found
	projects := append([]string{".", filepath.Dir(path)}, doc.root.get("projects").names()...)
	hasKey := func(key string) bool { return doc.root.at(strings.Split(key, ".")) != nil }
	for _, client := range agents.All {
		for _, kind := range client.Files(here).ServerLists {
			if !slices.Contains(kind.Names, filepath.Base(path)) && !slices.ContainsFunc(kind.Keys, hasKey) {
				continue
			}
			for _, file := range glob.Expand(inProjects(kind.Files, projects)...) {
				root := peek(file)
				list := serverList{filepath.Clean(file), asList(root.get(kind.Allowed)), asList(root.get(kind.Denied))}
				if list.allowed != nil || list.denied != nil {
					lists = append(lists, list)
				}
			}
		}
	}
	return lists
}

// inProjects replaces each path that is not absolute with one in each project.
func inProjects(paths, projects []string) (found []string) {
	for _, path := range paths {
		if !filepath.IsLocal(path) {
			found = append(found, path)
			continue
		}
		for _, project := range projects {
			found = append(found, project+"/"+path)
		}
	}
	return found
}

// asList returns value as a list, or nil. It also accepts a list's JSON in a string, as VS Code's
// policies have it.
func asList(value *node) *node {
	if value.is(kindString) {
		doc, _ := parse(value.text, false) // what does not parse has no root
		value = doc.root
	}
	if !value.is(kindList) {
		return nil
	}
	return value
}

// permits reports whether the client would start the server. A denial wins. If
// any allowed entry gives a command or a URL, a name is not enough for that kind of server.
func (l serverList) permits(s Server) bool {
	if slices.ContainsFunc(l.denied.children(), s.matches) {
		return false
	}
	key := "serverCommand"
	if s.url != "" {
		key = "serverUrl"
	}
	candidates := slices.DeleteFunc(slices.Clone(l.allowed.children()), func(entry *node) bool { return entry.get(key) == nil })
	if len(candidates) == 0 {
		candidates = l.allowed.children()
	}
	return l.allowed == nil || slices.ContainsFunc(candidates, s.matches)
}

func (s Server) matches(entry *node) bool {
	switch {
	case entry.get("serverName") != nil:
		return entry.get("serverName").text == s.Name
	case entry.get("serverUrl") != nil:
		pattern, url := strings.ToLower(expandVariables(entry.get("serverUrl").text)), strings.ToLower(expandVariables(s.url))
		if strings.Count(pattern, "/") == 2 { // a pattern without a path covers the whole origin
			pattern, url = pattern+"/*", url+"/"
		}
		address, _, _ := strings.Cut(url, "?")
		return s.url != "" && slices.ContainsFunc([]string{url, address, address + "/", strings.TrimSuffix(address, "/")}, glob.New(pattern).Match)
	}
	return s.Command != nil && slices.EqualFunc(entry.get("serverCommand").texts(), s.Command, func(a, b string) bool {
		return expandVariables(a) == expandVariables(b)
	})
}

// expandVariables fills in ${NAME}, ${env:NAME} and ${NAME:-default} where it can.
func expandVariables(text string) string {
	return os.Expand(text, func(reference string) string {
		name, fallback, _ := strings.Cut(strings.TrimPrefix(reference, "env:"), ":-")
		return cmp.Or(os.Getenv(name), fallback, "${"+name+"}")
	})
}

// applyLists marks the entries whose standing with the client would change, or
// has changed, by wrapping. It reads the result of each edit as the client would.
func (f *File) applyLists() {
	if len(f.lists) == 0 {
		return
	}
	wrapped, unwrapped := f.trial(f.wrap), f.trial(f.doc.unwrap)
	for i := range f.Servers {
		s := &f.Servers[i]
		for _, list := range f.lists {
			permitted := list.permits(*s)
			switch {
			case s.Audited && permitted && !list.permits(unwrapped[i]) && slices.ContainsFunc(list.denied.children(), unwrapped[i].matches):
				s.harm = "wrapping lets it run, although " + list.path + " denies it"
			case s.Audited && !permitted && list.permits(unwrapped[i]):
				s.harm = "wrapping keeps it from running, as " + list.path + " allows only its own command or URL"
			case permitted == list.permits(wrapped[i]):
			case s.Audited:
				s.pinnedBy = list.path
			case permitted:
				s.Obstacle = "wrapped, it would no longer be allowed by " + list.path + ": allow the wrapped command there too"
			default:
				s.Obstacle = "it is denied by " + list.path + ", and wrapped it would run again"
			}
		}
	}
}

// trial returns the servers as they would be after an edit.
func (f *File) trial(change func(Server) []splice) []Server {
	doc, err := parse(f.doc.apply(f.splices(change)), f.doc.toml)
	if err != nil {
		return slices.Clone(f.Servers) // the real edit reports this error
	}
	return doc.servers(f.setup)
}
