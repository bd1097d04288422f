package agents

import "github.com/tooltrail/tooltrail/internal/glob"

// TranscriptFolders are where a change shows when one of the client's transcripts is made or grows.
func (c *Client) TranscriptFolders() []string {
	here, err := Here()
	if c.Transcripts == nil || err != nil {
		return nil
	}
	return glob.Folders(c.Transcripts.Patterns(here)...)
}

// Folders are where a change shows when one of its files is made or grows.
func (t Transcript) Folders() []string {
	if beside := t.Client.Transcripts.Beside; beside != nil {
		return glob.Folders(append(beside(t.Path), t.Path)...)
	}
	return glob.Folders(t.Path)
}
