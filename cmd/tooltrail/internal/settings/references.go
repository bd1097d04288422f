package settings

import (
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tooltrail/tooltrail/internal/environ"
	"github.com/tooltrail/tooltrail/internal/smallfile"
)

// ParseHeaders reads the values of a flag such as --header. The errors do not
// quote a value, which is likely a secret.
func ParseHeaders(flag string, values []string) (http.Header, error) {
	header := http.Header{}
	for i, text := range values {
		name, value, ok := strings.Cut(text, ":")
		name = strings.TrimSpace(name)
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, fmt.Errorf("%s number %d is not a header: write it as 'Name: value'", flag, i+1)
		}
		value, err := Expand(strings.TrimSpace(value))
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", flag, name, err)
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("%s %s: its value has a line break or another control character", flag, name)
		}
		header.Add(name, value)
	}
	return header, nil
}

// Expand replaces each {env:NAME} and {file:PATH} in text.
func Expand(text string) (string, error) {
	var expanded strings.Builder
	for {
		before, rest, opens := strings.Cut(text, "{")
		reference, after, closes := strings.Cut(rest, "}")
		if !opens || !closes {
			return expanded.String() + text, nil
		}
		kind, name, _ := strings.Cut(reference, ":")
		if kind != "env" && kind != "file" {
			expanded.WriteString(before + "{")
			text = rest
			continue
		}
		value, err := readReference(kind, name)
		if err != nil {
			return "", err
		}
		expanded.WriteString(before + strings.TrimSpace(value))
		text = after
	}
}

// References lists the NAME of each {kind:NAME} in the file's headers and tokens,
// also in those that a flag overrides, and in the further texts that are given.
func (f *File) References(kind string, texts ...string) (names []string) {
	all := strings.Join(texts, " ")
	for _, key := range []string{"header", "otlp-header"} {
		all += fmt.Sprint(" ", f.values[key].value)
	}
	for _, token := range f.Tokens {
		all += " " + token.Token
	}
	for _, reference := range strings.Split(all, "{"+kind+":")[1:] {
		name, _, _ := strings.Cut(reference, "}")
		names = append(names, name)
	}
	return names
}

// ParseVariables reads the values of --server-env, and returns them as NAME=VALUE.
// A bare NAME takes its value from the environment, and is left out if it has none.
func ParseVariables(values []string) (entries []string, err error) {
	for i, text := range values {
		name, value, hasValue := strings.Cut(text, "=")
		switch {
		case name == "" || strings.ContainsAny(name, " \t:{"):
			return nil, fmt.Errorf("--server-env number %d is not a variable: write it as NAME or NAME=value", i+1)
		case hasValue:
			value, err = Expand(value)
			if err != nil {
				return nil, fmt.Errorf("--server-env %s: %w", name, err)
			}
			entries = append(entries, name+"="+value)
		case environ.Get(name) != "":
			entries = append(entries, name+"="+environ.Get(name))
		}
	}
	return entries, nil
}

func readReference(kind, name string) (string, error) {
	if kind == "env" {
		value := environ.Get(name)
		if value == "" {
			return "", fmt.Errorf("the variable %s is not set", name)
		}
		return value, nil
	}
	path, err := ExpandHome(name)
	if err != nil {
		return "", err
	}
	content, err := smallfile.Text(path)
	return string(content), err
}
