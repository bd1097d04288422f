package hooks

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/policy"
)

func codexTools() actions {
	return actions{
		telemetry.ActionShell: "Bash",
		telemetry.ActionRead:  "view_image",
		telemetry.ActionWrite: "apply_patch",
		telemetry.ActionFetch: "web_search",
		telemetry.ActionAgent: "spawn_agent",
	}
}

func readCodex(e *Event, p members) {
	c := readClaudeFormat(e, p, codexTools())
	if strings.Contains(c.server, "_") {
		c.server = codexServer(c.server, e.directory)
	}
	// Codex tells a hook no exit code, and nothing at all of other tools' failures.
	// Its transcript has both.
	transcript := sync.OnceValue(func() []byte { return readTail(p.text("transcript_path")) })
	e.resultOf = func(id string) result {
		if found := findInTranscript(transcript(), id); found.answered {
			return found.result
		}
		return result{}
	}
	if e.kind != after || c.action != telemetry.ActionShell {
		return
	}
	switch found := findInTranscript(transcript(), c.id); {
	case found.outcome != "":
		c.outcome, c.exitCode = found.outcome, found.exitCode
	case found.called: // as when the sandbox stopped it: the exit code is written once this hook has returned
		e.kind, e.calls = redundant, nil
	default:
		c.reason = noExitCode
	}
}

// codexServer returns the name that a server has in Codex's config. An event has it respelled.
func codexServer(respelled, directory string) string {
	home, _ := os.UserHomeDir() // without one, its file is not found
	var names []string
	for _, folder := range []string{filepath.Join(projectOf(directory), ".codex"), cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))} {
		var config struct {
			Servers map[string]any `toml:"mcp_servers"`
		}
		_ = toml.Unmarshal(readRegular(filepath.Join(folder, "config.toml"), smallfile.Limit), &config) // a file that fails names no servers
		names = slices.AppendSeq(names, maps.Keys(config.Servers))
	}
	at := slices.IndexFunc(names, func(name string) bool { return policy.Respell("codex", name) == respelled })
	if at < 0 || slices.Contains(names, respelled) {
		return respelled
	}
	return names[at]
}

// transcriptTail holds a turn's calls unless their output was very large.
const transcriptTail = 1 << 20

// readTail returns the end of a file, or nothing if that cannot be read.
func readTail(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	tail := make([]byte, min(info.Size(), transcriptTail))
	n, _ := io.ReadFull(io.NewSectionReader(file, info.Size()-int64(len(tail)), transcriptTail), tail)
	return tail[:n]
}

// A transcribed call is what Codex's transcript says of one call.
type transcribed struct {
	called, answered bool // the model has made it; it has been given the result
	result
}

func findInTranscript(transcript []byte, id string) (found transcribed) {
	for line := range bytes.Lines(transcript) {
		if id == "" || !bytes.Contains(line, skim.ReadOnly(id)) {
			continue
		}
		entry := membersOf(skim.View(line)).object("payload")
		item, isAbout := entry.object("item"), entry.text("call_id") == id
		switch kind := entry.text("type"); {
		case kind == "item_completed" && item.text("id") == id:
			found.outcome = map[string]telemetry.Outcome{"completed": telemetry.OK, "failed": telemetry.Error, "declined": telemetry.Declined}[item.text("status")]
			found.exit(item.json("exit_code"))
		case isAbout && strings.HasSuffix(kind, "_call"):
			found = transcribed{called: true} // an earlier call may have had the same id
		case isAbout && strings.HasSuffix(kind, "_call_output") && isJSON(entry.json("output")):
			found.answered, found.content = true, entry.json("output")
			if found.outcome == "" {
				readCodexOutput(&found.result, entry.text("output"))
			}
		}
	}
	return found
}

// readCodexOutput reads the words with which Codex opens a result for its model.
// A command that is still running gets no outcome.
func readCodexOutput(r *result, output string) {
	header, _, _ := strings.Cut(output, "\nOutput:")
	first, _, _ := strings.Cut(header, "\n")
	if code := numberAfter(header, "Process exited with code "); code != "" {
		r.outcome = telemetry.OK
		r.exit(code)
	} else if strings.Contains(first, "Rejected(") || strings.Contains(first, "rejected by user") {
		r.outcome = telemetry.Declined
	} else if strings.Contains(first, " failed") {
		r.fail(output)
	}
}
