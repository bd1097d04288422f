// Package environ hides environment variables from this process, and keeps them
// for the programs that it starts.
//
// A project can set variables for the servers and hooks that a client starts.
// Libraries read OTEL_* and the like themselves, so those have to leave the environment.
package environ

import (
	"cmp"
	"os"
	"strings"
)

// hidden maps a name to its value. It changes only while the process starts.
var hidden = map[string]string{}

// Hide removes the variables for which unwanted is true. Call it before any
// other goroutine uses this package.
func Hide(unwanted func(name string) bool) {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if unwanted(name) {
			hidden[name] = value
			_ = os.Unsetenv(name) // the name is valid, since it is set
		}
	}
}

// Hidden returns the hidden variables in the form of [os.Environ].
func Hidden() []string {
	var entries []string
	for name, value := range hidden {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// All is [os.Environ] with the hidden variables. They come last, so in a child's
// environment they win over any that were set in their place.
func All() []string { return append(os.Environ(), Hidden()...) }

// Get is [os.Getenv] with the hidden variables.
func Get(name string) string { return cmp.Or(hidden[name], os.Getenv(name)) }
