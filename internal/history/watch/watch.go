// Package watch says which folders of a project may have changed, so that the
// others need not be read. It works on Linux. Elsewhere it never knows.
package watch

// A Report is what has happened since a token was given out.
type Report struct {
	// Token is for the next question. It is empty if the project cannot be watched.
	Token string
	// Complete is false if changes may have been missed, so that all folders must be read.
	Complete bool
	// Folders are those in which an entry has changed, and Trees those which may
	// have become another folder. Both are relative to the project, with slashes.
	Folders, Trees []string
}
