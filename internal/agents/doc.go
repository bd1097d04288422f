// Package agents has all that tooltrail knows of each agent client: its files,
// its tools, how its hooks are written, and what its events mean. No other package
// decides anything by which client it is.
//
// To add one, write a file like windsurf.go and add a line to [All].
package agents
