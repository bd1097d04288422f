// Package trail keeps the trail on disk: one hash chain of JSON lines in a
// folder that any number of processes share. docs/building/format.md specifies the format.
//
// [Open] returns a [Trail] to write to. [Take] returns a [Snapshot] to read,
// and [Follow] reads on as the trail grows. Readers take no lock that a writer
// waits for, and change nothing.
//
// Of the packages below, layout names and reads the files, disk changes them, seal
// is the cryptography, verify checks a trail, and copies compares it with a back end's.
package trail
