// Package hooks records the tools of agent clients, from the events that their
// hooks are given.
//
// [Parse] tells which client sent an event, and that client's file maps it onto
// the common [Event]. [Hook.Decide] and [Hook.Record] follow. Each event comes in a
// process of its own, so what is open in a session waits in a file (session.go),
// and whatever takes time is left to one helper process (upkeep.go).
//
// To add a client, write a file like windsurf.go and add it to clientOf.
package hooks
