package agents

import "github.com/tooltrail/tooltrail/internal/glob"

// TranscriptFolders lists the folders to watch for the client's new and growing transcripts.
func (c *Client) TranscriptFolders() []string {
	here, err := Here()
	if c.Transcripts == nil || err != nil {
		return nil
	}
	return glob.Folders(c.Transcripts.Patterns(here)...)
}

// Folders lists the folders to watch for the transcript's new and growing files.
func (t Transcript) Folders() []string {
	if beside := t.Client.Transcripts.Beside; beside != nil {
		return glob.Folders(append(beside(t.Path), t.Path)...)
	}
	return glob.Folders(t.Path)
}
