package clients

import (
	"regexp"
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
// Headers go into the environment because other users can see arguments. So does a URL that may hold a key.

// wasRemoteFlag keeps the name of the URL's key and the type, for the way back.
const wasRemoteFlag = "--was-remote"

// urlVariable gives the wrapper its --url.
const urlVariable = "TOOLTRAIL_URL"

// isPlainURL reports whether a URL has no room for a key: no user, query or placeholder, and only short words in its path.
func isPlainURL(url string) bool {
	return regexp.MustCompile(`^https?://[\w.:-]+(/([a-z._-]{0,15}|v\d+))*$`).MatchString(url)
}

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
	case kind != "" && kind != "remote" && kind != "sse" && !strings.Contains(kind, "http"),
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
	if headers != nil && (!headers.is(kindTable) || headers.nameEnd == 0 || len(headers.names()) == 0 && d.text[headers.start] != '{' && !isPlainURL(s.url)) {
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
	words, splices := s.wrapWords(setup), []splice{d.rename(url, "command")}
	var last, env string // the end of the arguments, and a new table of variables to follow them
	switch {
	case isPlainURL(s.url):
		last = `, "--url", ` + d.source(url)
	case headers == nil:
		_, key := d.newKey(url, envKey)
		env = key + "{" + d.urlMember(url) + "}"
	case len(headers.names()) == 0:
		splices = append(splices, splice{headers.start + 1, headers.start + 1, d.urlMember(url)})
	default:
		first := headers.get(headers.names()[0])
		separator := d.spaceBefore(first.keyStart)
		if !d.toml || first.braced {
			separator = "," + separator
		}
		splices = append(splices, splice{first.keyStart, first.keyStart, d.urlMember(url) + separator})
	}
	if last == "" {
		words = append(words, "--keep-env", urlVariable)
	}
	words = append(words, wasRemoteFlag, s.urlKey+","+kind.String())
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
	args, local := quoteAll(words), "stdio"
	if s.opencode {
		// opencode fills in {env:NAME} from its own environment, before it parses the file.
		args, local = strings.ReplaceAll(args, "{env:", `\u007benv:`), "local"
		splices = append(splices, splice{url.start, url.end, "[" + quote(setup.Binary) + ", " + args + last + "]" + env})
	} else {
		at, key := d.newKey(url, "args")
		splices = append(splices, splice{url.start, url.end, quote(setup.Binary)}, splice{at, at, key + "[" + args + last + "]" + env})
	}
	if kind != nil {
		splices = append(splices, splice{kind.start, kind.end, quote(local)})
	}
	return splices
}

func (d *document) unwrapRemote(s Server) []splice {
	urlKey, oldKind, _ := strings.Cut(s.flagValues(wasRemoteFlag)[0], ",")
	headersKey, envKey := d.keyNames(s)
	command, env := s.entry.get("command"), s.entry.get(envKey)
	url, names := env.get(urlVariable), map[string]string{}
	var splices []splice
	if at := slices.Index(s.Command, "--url"); at >= 0 && at+1 < len(s.Command) {
		url = s.args.items[at]
	} else if url != nil {
		splices, env = d.removeURL(s, env, url)
	}
	if url == nil || !slices.Contains(urlKeys, urlKey) {
		return nil
	}
	splices = append(splices, d.rename(command, urlKey), splice{command.start, command.end, d.source(url)})
	if !s.opencode {
		splices = append(splices, d.removeArgs(s)...)
	}
	if kind := s.entry.get("type"); kind != nil && oldKind != "" {
		splices = append(splices, splice{kind.start, kind.end, quote(oldKind)})
	}
	if env != nil && env.nameEnd > 0 {
		splices = append(splices, d.rename(env, headersKey))
	}
	for _, header := range s.flagValues("--header") {
		name, _, _ := strings.Cut(header, ":")
		names[headerVariable(name)] = name
	}
	for _, variable := range env.names() {
		if env.get(variable) == url {
			continue
		}
		if names[variable] == "" { // the user has added this variable since, and it must not become a header
			return nil
		}
		splices = append(splices, d.rename(env.get(variable), names[variable]))
	}
	if passed := s.entry.get("env_vars"); len(passed.children()) == 1 {
		splices = append(splices, d.rename(passed, bearerKey), splice{passed.start, passed.end, d.source(passed.items[0])})
	}
	return splices
}

func (d *document) urlMember(url *node) string {
	if d.toml {
		return urlVariable + " = " + d.source(url)
	}
	return quote(urlVariable) + ": " + d.source(url)
}

// removeURL takes the URL out of the variables. It returns those, or nil if they were added for it and go too.
func (d *document) removeURL(s Server, env, url *node) (_ []splice, left *node) {
	_, envKey := d.keyNames(s)
	command := s.entry.get("command")
	_, key := d.newKey(command, envKey)
	names := env.names()
	switch end, at := max(command.end, s.args.end), slices.Index(names, urlVariable); {
	case len(names) == 1 && end+len(key) == env.start && d.text[end:env.start] == key:
		return []splice{{end, env.end, ""}}, nil
	case at+1 < len(names):
		return []splice{{url.keyStart, env.get(names[at+1]).keyStart, ""}}, env
	case at > 0:
		return []splice{{env.get(names[at-1]).end, url.end, ""}}, env
	}
	return []splice{{url.keyStart, url.end, ""}}, env
}

// removeArgs takes out the args member, wherever a client has since put it.
func (d *document) removeArgs(s Server) []splice {
	at, key := d.newKey(s.command, "args")
	switch {
	case strings.HasPrefix(d.text[at:], key) && at+len(key) == s.args.start:
		return []splice{{at, s.args.end, ""}}
	case !d.toml:
		return d.cut(s.entry, s.args)
	}
	return d.remove(&node{start: s.args.keyStart, end: s.args.end}, false)
}
