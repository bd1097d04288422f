package clients

import (
	"slices"
	"strings"
)

// A remote entry becomes a command by changing its keys where they stand, so
// that each change can be undone:
//
//	"type": "http"            "type": "stdio"
//	"url": U                  "command": BINARY, "args": ["wrap", …, "--url", U]
//	"headers": {"X-Team": V}  "env": {"HEADER_X_TEAM": V}, and --header "X-Team: {env:HEADER_X_TEAM}"
//
// Headers go into the environment because other users can see arguments.

// wasRemoteFlag keeps the name of the URL's key and the type, for the way back.
const wasRemoteFlag = "--was-remote"

const bearerKey = "bearer_token_env_var" // Codex's

var urlKeys = []string{"url", "httpUrl", "serverUrl"}

// neutralKeys mean the same for a remote entry and a command.
var neutralKeys = []string{
	"type", "enabled", "disabled", "description", "timeout", "trust", "required", "alwaysLoad", "gallery", "version",
	"tools", "includeTools", "excludeTools", "disabledTools", "enabled_tools", "disabled_tools",
	"startup_timeout_sec", "tool_timeout_sec", "default_tools_approval_mode",
}

// keyNames returns what this entry's client calls its headers and its environment.
func (d *document) keyNames(s Server) (headers, env string) {
	switch {
	case d.toml:
		return "http_headers", "env"
	case s.opencode:
		return "headers", "environment"
	}
	return "headers", "env"
}

// remoteObstacle says why a remote entry cannot become a command, if it cannot.
func (d *document) remoteObstacle(s Server) string {
	const byHand = ": make it a command by hand, with tooltrail wrap --url URL"
	address, _, _ := strings.Cut(strings.ToLower(s.url), "?")
	scheme, _, hasScheme := strings.Cut(address, "://")
	kind := strings.ToLower(s.entry.get("type").String())
	switch {
	case kind == "sse" || strings.HasSuffix(strings.TrimSuffix(address, "/"), "/sse"):
		return "it uses the older HTTP+SSE transport, which tooltrail cannot wrap"
	case kind != "" && kind != "remote" && !strings.Contains(kind, "http"),
		hasScheme && scheme != "http" && scheme != "https" && !strings.Contains(scheme, "{"): // Only the client can fill in a placeholder.
		return "it is reached over a WebSocket, a socket file or another transport that tooltrail cannot wrap"
	}
	headersKey, _ := d.keyNames(s)
	headers := s.entry.get(headersKey)
	for _, key := range s.entry.names() {
		if !slices.Contains(neutralKeys, key) && key != s.urlKey && key != headersKey && key != bearerKey {
			return "its key " + quote(key) + " would be lost" + byHand
		}
	}
	variables := map[string]bool{}
	for _, name := range headers.names() {
		if !headers.get(name).is(kindString) || variables[headerVariable(name)] {
			return "its headers must be strings with distinct names"
		}
		variables[headerVariable(name)] = true
	}
	if headers != nil && (!headers.is(kindTable) || headers.nameEnd == 0) {
		return "its headers must be one table" + byHand
	}
	return ""
}

func headerVariable(header string) string {
	return "HEADER_" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(header))
}

// rename gives a member another key, in the same kind of quotes.
func (d *document) rename(member *node, key string) splice {
	if first := d.text[member.nameStart]; first == '"' || first == '\'' {
		key = string(first) + key + string(first)
	}
	return splice{member.nameStart, member.nameEnd, key}
}

func (d *document) wrapRemote(s Server, setup Setup) []splice {
	headersKey, envKey := d.keyNames(s)
	url, kind, headers := s.entry.get(s.urlKey), s.entry.get("type"), s.entry.get(headersKey)
	words := append(s.wrapWords(setup), wasRemoteFlag, s.urlKey+","+kind.String())
	splices := []splice{d.rename(url, "command")}
	if headers != nil {
		splices = append(splices, d.rename(headers, envKey))
	}
	for _, name := range headers.names() {
		words = append(words, "--header", name+": {env:"+headerVariable(name)+"}")
		splices = append(splices, d.rename(headers.get(name), headerVariable(name)))
	}
	if bearer := s.entry.get(bearerKey); bearer != nil {
		words = append(words, "--header", "Authorization: Bearer {env:"+bearer.text+"}")
		splices = append(splices, d.rename(bearer, "env_vars"), splice{bearer.start, bearer.end, "[" + d.source(bearer) + "]"})
	}
	args, local := quoteAll(append(words, "--url"))+", ", "stdio"
	if s.opencode {
		// opencode fills in {env:NAME} from its own environment, before it parses the file.
		args, local = strings.ReplaceAll(args, "{env:", `\u007benv:`), "local"
		splices = append(splices, splice{url.start, url.end, "[" + quote(setup.Binary) + ", " + args + d.source(url) + "]"})
	} else {
		at, key := d.newArgsKey(url)
		splices = append(splices, splice{url.start, url.end, quote(setup.Binary)}, splice{at, at, key + "[" + args + d.source(url) + "]"})
	}
	if kind != nil {
		splices = append(splices, splice{kind.start, kind.end, quote(local)})
	}
	return splices
}

func (d *document) unwrapRemote(s Server) []splice {
	urlKey, oldKind, _ := strings.Cut(s.flagValues(wasRemoteFlag)[0], ",")
	at := slices.Index(s.Command, "--url")
	if at < 0 || at+1 == len(s.Command) || !slices.Contains(urlKeys, urlKey) {
		return nil
	}
	command := s.entry.get("command")
	splices := []splice{d.rename(command, urlKey), {command.start, command.end, d.source(s.args.items[at])}}
	if !s.opencode {
		splices = append(splices, d.removeArgs(s)...)
	}
	if kind := s.entry.get("type"); kind != nil && oldKind != "" {
		splices = append(splices, splice{kind.start, kind.end, quote(oldKind)})
	}
	headersKey, envKey := d.keyNames(s)
	env := s.entry.get(envKey)
	if env != nil && env.nameEnd > 0 {
		splices = append(splices, d.rename(env, headersKey))
	}
	names := map[string]string{}
	for _, header := range s.flagValues("--header") {
		name, _, _ := strings.Cut(header, ":")
		names[headerVariable(name)] = name
	}
	for _, variable := range env.names() {
		if names[variable] == "" { // added since, and it must not be sent as a header
			return nil
		}
		splices = append(splices, d.rename(env.get(variable), names[variable]))
	}
	if passed := s.entry.get("env_vars"); len(passed.children()) == 1 {
		splices = append(splices, d.rename(passed, bearerKey), splice{passed.start, passed.end, d.source(passed.items[0])})
	}
	return splices
}

// removeArgs takes out the args member, wherever a client has since put it.
func (d *document) removeArgs(s Server) []splice {
	at, key := d.newArgsKey(s.command)
	switch {
	case strings.HasPrefix(d.text[at:], key) && at+len(key) == s.args.start:
		return []splice{{at, s.args.end, ""}}
	case !d.toml:
		return d.cut(s.entry, s.args)
	}
	return d.remove(&node{start: s.args.keyStart, end: s.args.end}, false)
}
