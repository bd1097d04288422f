// Package summary puts what a call or a record says on one line.
package summary

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// Bytes is about the length of a summary.
	Bytes = 240
	// DetailBytes is what each argument but the telling one gets.
	DetailBytes = 60
)

// tellingNames are those of the arguments that say most about a call, best first.
var tellingNames = [...]string{
	"command", "cmd", "command_line", "script", "sql", "query", "url", "uri", "path", "file_path", "filePath", "file", "paths", "pattern", "name", "message",
}

// Arguments puts the telling argument first, without its name, and the others after it.
func Arguments(arguments string) string {
	if !strings.HasPrefix(arguments, "{") {
		return Brief(arguments, Bytes)
	}
	telling, rank := "", len(tellingNames)
	for name := range skim.Members(arguments) {
		if i := slices.Index(tellingNames[:rank], name); i >= 0 {
			telling, rank = name, i
		}
	}
	var parts []string
	size := 0
	for name, value := range skim.Members(arguments) {
		switch {
		case name == telling && telling != "":
			parts, telling = slices.Insert(parts, 0, briefValue(value, Bytes)), ""
		case size < Bytes && name != "_meta":
			parts = append(parts, skim.Text(`"`+name+`"`)+"="+briefValue(value, DetailBytes))
			size += len(parts[len(parts)-1])
		}
	}
	return telemetry.Cut(strings.Join(parts, "  "), Bytes)
}

// Record sums up a record that is no call by what is particular to it.
func Record(r *record.Record) string {
	if r.Event() == telemetry.EventFilesChanged { // readers list its files beside this
		return "found later, for an earlier command"
	}
	var parts []string
	for name, value := range r.Attributes {
		name, large := strings.CutSuffix(name, telemetry.PayloadSuffix)
		if large {
			value = record.ParseReference(value).Preview
		}
		switch key := attribute.Key(name); key {
		case telemetry.KeyCommandLine, telemetry.KeyFilePath, telemetry.KeyReason, telemetry.KeyMessage, telemetry.KeyText, telemetry.KeyChange:
			parts = slices.Insert(parts, 0, briefValue(value, Bytes))
		case telemetry.KeyArguments:
			parts = slices.Insert(parts, 0, Arguments(value))
		case telemetry.KeyServer, telemetry.KeyMethod, telemetry.KeyWriter, telemetry.KeySession, telemetry.KeyConversation, telemetry.KeyAction, telemetry.KeyClientVersion,
			telemetry.KeyPort, telemetry.KeyTransport, telemetry.KeyProtocol, telemetry.KeyReadOnly, telemetry.KeyRequestID,
			telemetry.KeyParentSpan, telemetry.KeySampled, telemetry.KeyOutcome, telemetry.KeyDuration, telemetry.KeyResource,
			telemetry.KeyFilesChanged, telemetry.KeyDefinitionHash, telemetry.KeyDefinition, telemetry.KeyPreviousDefinition:
		case telemetry.KeyTool:
			if strings.HasPrefix(r.Event(), "tool") { // a record about the tool or the call itself
				parts = slices.Insert(parts, 0, skim.Text(value))
			}
		case telemetry.KeyUser, telemetry.KeyClient, telemetry.KeyAddress:
			if r.SpanID() == "" || r.Event() == telemetry.EventLinkDownloaded { // otherwise its call says so
				parts = append(parts, shortName(name)+"="+skim.Text(value))
			}
		default:
			parts = append(parts, shortName(name)+"="+briefValue(value, DetailBytes))
		}
	}
	return telemetry.Cut(strings.Join(parts, "  "), Bytes)
}

func shortName(key string) string {
	key = strings.TrimSuffix(key, ".name")
	for _, prefix := range []string{"tooltrail.", "process.", "gen_ai.", "client."} {
		key = strings.TrimPrefix(key, prefix)
	}
	return key
}

// Failure finds the message in the content of an error.
func Failure(content string) string {
	text := skim.Text(skim.Member(content, "message"))
	for block := range skim.Elements(skim.Member(content, "content")) {
		text = cmp.Or(text, skim.Text(skim.Member(block, "text")))
	}
	if strings.HasPrefix(text, "{") { // a tool's structured result, such as a command's
		text = cmp.Or(skim.Text(skim.Member(text, "error")), skim.Text(skim.Member(text, "message")), exitOf(text), text)
	}
	return text
}

// exitOf tells how a command ended, given the result of the tool that ran it.
func exitOf(result string) string {
	code := skim.Member(result, "exit_code")
	if code == "" {
		return ""
	}
	return strings.TrimSuffix("exit code "+code+": "+strings.TrimSpace(skim.Text(skim.Member(result, "stderr"))), ": ")
}

// Brief puts text on one line of about limit bytes.
func Brief(text string, limit int) string {
	text = telemetry.Cut(text, limit)
	if !strings.ContainsAny(text, "\n\r\t") {
		return text
	}
	return oneLine.Replace(strings.TrimSpace(text))
}

var oneLine = strings.NewReplacer("\r\n", " ⏎ ", "\n", " ⏎ ", "\t", " ")

// briefValue is Brief for JSON. It decodes only the start, since a value can be a whole file.
func briefValue(value string, limit int) string {
	const longestEscape = len(`\u0000`)
	return Brief(skim.Text(value[:min(len(value), (limit+8)*longestEscape)]), limit)
}
