package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/agents"
)

// goneMessage starts what a hook says when the binary is missing. It also tells
// the hooks that install wrote from all others.
const goneMessage = "tooltrail has moved or is gone"

// quickSuffix names the program beside tooltrail that takes the same arguments for a hook, and starts sooner.
const quickSuffix = "-hook"

// onWindows is a variable so that tests can write the hooks of either system.
var onWindows = runtime.GOOS == "windows"

// A hookFormat writes hooks as one client's file spells them.
type hookFormat struct{ *agents.Format }

// command returns the words that run the hook for an event.
func (h hookFormat) command(setup Setup, event string) []string {
	words := []string{setup.Binary, "hook", "--client", h.Client}
	if event != "" {
		words = append(words, "--event", event)
	}
	words = slices.Concat(words, setup.Flags, setup.HookFlags)
	if setup.Home == "" {
		return append(words, "--ignore-env")
	}
	return append(words, "--home", setup.Home)
}

// hookProgram is the one that a hook's script starts. The quick one is not used on
// Windows, where PowerShell's own start-up would hide the gain.
func hookProgram(setup Setup) string {
	if _, err := os.Stat(setup.Binary + quickSuffix); err == nil && !onWindows {
		return setup.Binary + quickSuffix
	}
	return setup.Binary
}

// handler returns the JSON of the hook for an event, in the file at path.
func (h hookFormat) handler(setup Setup, event, path string) string {
	var members []string
	if h.Named {
		members = append(members, `"name": `+quote(hookName(setup)))
	}
	if !h.Untyped {
		members = append(members, `"type": "command"`)
	}
	key := "command"
	if h.KeyedByShell {
		key = "bash"
		if onWindows {
			key = "powershell"
		}
	}
	if words := h.command(setup, event); onWindows && h.DirectOnWindows {
		members = append(members, `"command": `+quote(words[0]), `"args": [`+quoteAll(words[1:])+`]`)
	} else {
		members = append(members, quote(key)+": "+quote(h.script(setup, event, path)))
	}
	if h.FailClosed[0] != "" && h.refuses(setup, event) {
		members = append(members, quote(h.FailClosed[0])+": "+quote(h.FailClosed[1]))
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// refuses reports whether the call must not run when its hook for the event fails.
func (h hookFormat) refuses(setup Setup, event string) bool {
	return slices.Contains(h.BeforeTool, event) && !setup.RunUnrecorded
}

// script is a line for the client's shell. If the program has moved, it runs the one on the PATH.
// Left to themselves, some clients pass over a missing program in silence, and others block every
// event. Here a tool call is refused, as is any that cannot be recorded, and other events only warn.
// The tests are built into the shell, so they start no process.
func (h hookFormat) script(setup Setup, event, path string) string {
	status := 1
	if h.refuses(setup, event) {
		status = 2
	} else if h.FailureRefuses {
		status = 0
	}
	words := h.command(setup, event)
	for i, word := range words {
		words[i] = shellQuote(word)
	}
	line, say := "test -x %[1]s && exec %[1]s %[2]s; command -v tooltrail >/dev/null && exec tooltrail %[2]s; %[3]s; exit %[4]d", "echo %s >&2"
	if onWindows {
		line, say = "if (Test-Path -LiteralPath %[1]s) { & %[1]s %[2]s; exit $LASTEXITCODE }; "+
			"if (Get-Command tooltrail -ErrorAction Ignore) { & tooltrail %[2]s; exit $LASTEXITCODE }; %[3]s; exit %[4]d", "[Console]::Error.WriteLine(%s)"
	}
	if program := hookProgram(setup); program != setup.Binary {
		quick := strings.ReplaceAll(shellQuote(program), "%", "%%")
		line = "test -x %[1]s && test -x " + quick + " && exec " + quick + " %[2]s; " + line
	}
	// The braces make the line one command, so that it gets an event which the client pipes in or
	// appends as a here-document.
	if onWindows && h.PipedOnWindows {
		line = "& { " + strings.ReplaceAll(line, "{ & ", "{ $input | & ") + " }"
	} else if !onWindows && !h.UsersShell {
		line = "{ " + line + "; }"
	}
	message := goneMessage + ": run tooltrail install again, or remove its hooks from " + path
	say = fmt.Sprintf(say, shellQuote(message))
	if h.Deny != nil && status == 2 {
		say += "; echo " + shellQuote(h.Deny(message))
	}
	return fmt.Sprintf(line, words[0], strings.Join(words[1:], " "), say, status)
}

// shellQuote makes one word of text, for a POSIX shell or for PowerShell.
func shellQuote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
	switch {
	case text != "" && strings.Trim(text, plain) == "":
		return text
	case onWindows: // PowerShell takes curly quotes for quotes too
		return "'" + strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’").Replace(text) + "'"
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// shellWords undoes shellQuote for each word of a line, up to the first semicolon.
func shellWords(line string) (words []string) {
	var word []rune
	quoted, runes := false, []rune(line+";")
	for i := 0; i < len(runes); i++ {
		switch r := runes[i]; {
		case quoted && onWindows && strings.ContainsRune("'‘’", r) && i+1 < len(runes) && runes[i+1] == r,
			!quoted && !onWindows && r == '\\' && i+1 < len(runes):
			i++
			word = append(word, runes[i])
		case r == '\'':
			quoted = !quoted
		case !quoted && (r == ' ' || r == ';'):
			words, word = append(words, string(word)), nil
			if r == ';' {
				return words
			}
		default:
			word = append(word, r)
		}
	}
	return words
}

// hookCommand returns the words with which a handler runs tooltrail hook, or nil
// if it does something else. installed is false for one that was written by hand.
func hookCommand(handler *node) (words []string, installed bool) {
	if args := handler.get("args"); args != nil {
		words = append([]string{handler.get("command").String() + handler.get("exec").String()}, args.texts()...)
		self, _ := os.Executable() // it may have been given another name
		if len(words) > 1 && words[1] == "hook" && (isTooltrail(words[0]) || sameFile(words[0], self)) {
			return words, len(words) > 3 && words[2] == "--client"
		}
		return nil, false
	}
	for _, key := range []string{"command", "bash", "powershell"} {
		script := handler.get(key).String()
		words, installed = shellWords(script), strings.Contains(script, goneMessage)
		if at := slices.Index(words, "hook"); at > 0 && (installed || isHookProgram(words[at-1])) {
			return words[at-1:], installed
		}
	}
	return nil, false
}

func isHookProgram(path string) bool {
	return strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".exe"), quickSuffix) == "tooltrail"
}
