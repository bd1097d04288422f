package clients

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/servername"
	"github.com/tooltrail/tooltrail/internal/agents"
)

// ServerOrigin says what the MCP server is that a client's files call name: the package or
// program that it runs, or its host. It is empty if they have none of that name, or its command
// does not tell. The client and the project's folder may be empty, if they are not known.
func ServerOrigin(clientID, project, name string) string {
	client := agents.Find(clientID)
	places, _ := Find() // without a home there are none
	if project != "" {
		places = append(ProjectFiles(project, nil), places...)
	}
	var others []string
	for _, at := range places {
		file, err := Load(at, Setup{})
		if err != nil {
			continue
		}
		// An entry for this project comes after the user's others, and wins.
		for _, s := range slices.Backward(file.Servers) {
			named := s.Name == name || client != nil && client.MCP.Respell(s.Name) == name
			switch {
			case !named || s.Project != "" && filepath.Clean(s.Project) != project:
			case client != nil && at.Client == client.Title:
				return s.origin()
			default:
				others = append(others, s.origin())
			}
		}
	}
	// Clients read each other's files. Where those disagree, any choice would be a guess.
	if others = slices.Compact(others); len(others) == 1 {
		return others[0]
	}
	return ""
}

func (s Server) origin() string {
	command, address := s.Command, s.url
	if at := s.separator(); at >= 0 {
		command = command[at+1:]
	}
	// A command can be a bridge to a remote server, as tooltrail wrap --url and mcp-remote are.
	isBridge := slices.Contains(command, "--url") && s.Audited || slices.ContainsFunc(command, func(word string) bool { return strings.HasPrefix(word, "mcp-remote") })
	if at := slices.IndexFunc(command, func(word string) bool { return strings.HasPrefix(word, "http") }); isBridge && at >= 0 {
		address = cmp.Or(address, command[at])
	}
	if s.WasRemote() {
		address = cmp.Or(address, s.entry.get("env").get(urlVariable).String(), s.entry.get("environment").get(urlVariable).String())
	}
	if remote, err := url.Parse(address); err == nil && remote.Host != "" {
		return strings.ToLower(remote.Host) // only the host, since the path may hold a key
	}
	if len(command) == 1 {
		command = strings.Fields(command[0])
	}
	name := servername.Certain(command)
	if name == "" {
		return ""
	}
	for _, word := range command { // keep the scope, since many packages are just called mcp
		if scope, rest, ok := strings.Cut(word, "/"); ok && strings.HasPrefix(scope, "@") && strings.HasPrefix(rest, name) {
			return scope + "/" + name
		}
	}
	return name
}
