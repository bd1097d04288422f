package clients

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// masked returns the file as it was loaded, without its secrets. Its variables, headers and URLs are
// judged as a file of credentials is, since a key there often has no name that gives it away.
func (f *File) masked(masker *redact.Masker) string {
	scope := redact.Scope{Masker: masker}
	if doc, err := parse(strings.TrimPrefix(f.original, "\ufeff"), f.doc.toml); err == nil { // a plugin has no such values
		values := "[" + strings.Join(appendCredentials(nil, doc.root, "", false), ",") + "]"
		scope.Learn(redact.Source{Text: values, Kind: redact.CredentialsFile})
	}
	return scope.Text(f.original, redact.Content, nil)
}

// appendCredentials appends a JSON object for each variable, header and URL within n.
func appendCredentials(found []string, n *node, name string, isCredential bool) []string {
	switch {
	case n.is(kindString) && (isCredential || strings.HasPrefix(n.text, "http") && strings.Contains(n.text, "://")):
		return append(found, "{"+quote(name)+":"+quote(n.text)+"}")
	case n.is(kindTable):
		holdsThem := slices.Contains([]string{"env", "environment", "headers", "http_headers"}, name)
		for _, key := range n.names() {
			found = appendCredentials(found, n.get(key), key, holdsThem)
		}
	case n.is(kindList):
		for _, item := range n.items {
			found = appendCredentials(found, item, name, false)
		}
	}
	return found
}
