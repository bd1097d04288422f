// Package hooks records the tools of agent clients, from the events that their
// hooks are given.
//
// Package agents reads an event; [Hook.Decide] and [Hook.Record] follow. Each event comes in a
// process of its own, so what is open in a session waits in a file (session.go),
// and whatever takes time is left to one helper process (upkeep.go).
package hooks
