// Package history finds what each call does to files, and keeps their bytes from
// before and after it. It never writes into a project.
//
// [Store.Begin] and [Store.End] stand around a call, and may run in different
// processes. They have two ways of seeing:
//
//   - Each project has one list of its files, which all sessions share (project.go).
//     A look brings it up to date (look.go), and gives what has changed to the calls
//     that are running just then (running.go). There is a look whenever one begins or
//     ends, so those are all the calls that can have done it.
//   - What a call names to overwrite or delete is copied before it, wherever that
//     lies (named.go).
//
// The copies are encrypted frames in packs (pack.go). A project's pack has its files
// as they are now, and can always be made again. What a call changed is moved from
// there into packs of its own (keep.go), which are evicted whole (room.go).
//
// A [Helper] makes looks quick by watching projects, and copies what a call had no time for.
// Without a watch, a look surveys the project (survey.go).
package history
