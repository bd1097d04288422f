package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

// JournalSocket is where systemd's journal takes entries.
const JournalSocket = "/run/systemd/journal/socket"

// journalctl is not looked for on PATH, where the user could put another.
var journalctl = []string{"/usr/bin/journalctl", "/bin/journalctl", "/run/current-system/sw/bin/journalctl"}

// A SystemLog is a systemd journal. A user can add to it and read their own entries,
// but cannot remove one, so it remembers a trail that was deleted or rolled back.
type SystemLog struct {
	Socket string
	// Directory has its files. The default is where the system keeps them.
	Directory string
}

// Keep writes the line that verify prints. It never waits for long, and a
// failure shows when the log is read.
func (l *SystemLog) Keep(dir, origin string, head record.Link) {
	if origin == "" {
		return
	}
	connection, err := net.Dial("unixgram", l.Socket)
	if err != nil {
		return
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(100 * time.Millisecond))
	_, _ = fmt.Fprintf(connection, "SYSLOG_IDENTIFIER=tooltrail\nPRIORITY=6\nMESSAGE=tooltrail verify --head %[1]s\nTOOLTRAIL_HEAD=%[1]s\n%s\n",
		verify.AnchorAt(origin, head), folderField(dir))
}

func folderField(dir string) string { return "TOOLTRAIL_DIR=" + strings.ReplaceAll(dir, "\n", " ") }

// ErrNoSystemLog says that the machine has no journal.
var ErrNoSystemLog = errors.New("this machine has no systemd journal")

// Read returns the lines that this user's writers have kept for dir, oldest first.
func (l *SystemLog) Read(dir string) (anchors []verify.Anchor, err error) {
	at := slices.IndexFunc(journalctl, exists)
	if at < 0 || !exists(l.Socket) {
		return nil, ErrNoSystemLog
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// The journal itself adds _UID, so no other user can write such an entry.
	command := exec.CommandContext(ctx, journalctl[at], "--no-pager", "--quiet", "--output=cat", "--output-fields=TOOLTRAIL_HEAD", folderField(dir), "_UID="+strconv.Itoa(os.Getuid()))
	if l.Directory != "" {
		command.Args = append(command.Args, "--directory="+l.Directory)
	}
	command.Env = []string{}
	output, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s", bytes.TrimSpace(failed.Stderr))
	}
	if err != nil {
		return nil, fmt.Errorf("the system's log cannot be read (%w)", err)
	}
	seen := map[verify.Anchor]bool{}
	for line := range strings.Lines(string(output)) {
		if anchor, err := verify.ParseAnchor(line); err == nil && anchor.Origin != "" && !seen[anchor] {
			anchors, seen[anchor] = append(anchors, anchor), true
		}
	}
	return anchors, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// describe is Read with a note on what the log can show.
func (l *SystemLog) describe(dir string) (anchors []verify.Anchor, note string) {
	const unseen = ", so a trail that was deleted or rolled back shows only against a line that you keep"
	anchors, err := l.Read(dir)
	switch {
	case err != nil:
		return nil, err.Error() + unseen
	case len(anchors) == 0:
		return nil, "the system's log has no line about this folder" + unseen
	}
	return anchors, "the trail was compared with " + english.Plural(len(anchors), "line", "") + " in the system's log"
}
