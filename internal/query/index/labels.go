package index

import (
	"math"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A field is an attribute that most rows need.
type field uint8

const (
	noField field = iota
	writerField
	serverField
	aliasField
	sessionField
	conversationField
	userField
	clientField
	transportField
	addressField
	directoryField
	methodField
	toolField
	actionField
	outcomeField
	machineField
	durationField
	secretsField
	filesField
	readOnlyField
	wouldDenyField
	fromServerField
	pathsField
	largePathsField
	argumentsField
	largeArgumentsField
	timeField
	modelField
	findingsField
	fields
)

var fieldKeys = [fields]attribute.Key{
	writerField: telemetry.KeyWriter, serverField: telemetry.KeyServer, sessionField: telemetry.KeySession, conversationField: telemetry.KeyConversation,
	userField: telemetry.KeyUser, clientField: telemetry.KeyClient, transportField: telemetry.KeyTransport, addressField: telemetry.KeyAddress,
	directoryField: telemetry.KeyDirectory, methodField: telemetry.KeyMethod, toolField: telemetry.KeyTool, actionField: telemetry.KeyAction,
	outcomeField: telemetry.KeyOutcome, machineField: telemetry.KeyMachine, durationField: telemetry.KeyDuration, secretsField: telemetry.KeySecrets,
	filesField: telemetry.KeyFilesChangedCount, readOnlyField: telemetry.KeyReadOnly, wouldDenyField: telemetry.KeyWouldDeny, fromServerField: telemetry.KeyFromServer,
	timeField: telemetry.KeyTime, modelField: telemetry.KeyModel, aliasField: telemetry.KeyServerAlias,
	pathsField: telemetry.KeyPaths, largePathsField: telemetry.KeyPaths + telemetry.PayloadSuffix,
	argumentsField: telemetry.KeyArguments, largeArgumentsField: telemetry.KeyArguments + telemetry.PayloadSuffix, findingsField: telemetry.KeyFindings,
}

// labels are a record's fields, as JSON.
type labels [fields]string

func (l *labels) text(f field) string { return skim.Text(l[f]) }
func (l *labels) is(f field) bool     { return l[f] == "true" }

// caller returns the part of a Caller that the record gives.
func (l *labels) caller() Caller {
	return Caller{
		Server: l.text(serverField), Alias: l.text(aliasField), User: l.text(userField), Client: l.text(clientField), Address: l.text(addressField), Transport: l.text(transportField),
		Writer: l.text(writerField), Conversation: l.text(conversationField), Session: l.text(sessionField), Directory: l.text(directoryField),
	}
}

// happened is [record.Record.Happened] in microseconds, without another search of the record.
func (l *labels) happened(r *record.Record) int64 {
	if l[timeField] != "" {
		return r.Happened().UnixMicro()
	}
	return r.Time().UnixMicro()
}

// took sets a row's duration, if the labels have one.
func (l *labels) took(row *Row, state *State) {
	if l[durationField] == "" {
		return
	}
	if ms, err := strconv.ParseFloat(l[durationField], 64); err == nil && ms >= 0 {
		row.Took = int64(math.Round(min(ms, 1e15) * 1000))
		state.Flags |= Timed
	}
}

// maxRemembered is the longest attribute that is likely to come again.
const maxRemembered = 128

// A labelReader goes through the attributes of records of one kind. Most are the
// same as in the record before, and comparing them is much quicker than parsing them.
type labelReader struct{ last []member }

// A member is what the record before had in one place.
type member struct {
	name            string
	field           field
	searched, large bool
	// text is all of it, from its comma on, unless it was long. The value starts at valueAt.
	text    []byte
	valueAt int
}

// read also gives search, unless that is nil, each text that a search looks at
// and that the record before did not have.
func (lr *labelReader) read(r *record.Record, l *labels, search func([]byte)) {
	content := r.Content()
	for i, at := 0, 0; at < len(content); i++ {
		if i == len(lr.last) {
			lr.last = append(lr.last, member{})
		}
		m := &lr.last[i]
		if end := at + len(m.text); end > at && end < len(content) && content[end] == ',' && content[at:end] == string(m.text) {
			l.set(m.field, content[at+m.valueAt:end])
			at = end
			continue
		}
		name, value, next := skim.MemberAfter(content, at)
		if value == "" || name == "salt" {
			return
		}
		m.become(name, content[at:next], len(value))
		l.set(m.field, value)
		at = next
		switch {
		case search == nil:
		case m.large:
			search(skim.ReadOnly(record.ParseReference(value).Preview))
		case m.searched:
			search(skim.ReadOnly(value))
		}
	}
}

// set keeps the first value of a field, as [record.Record.Raw] does.
func (l *labels) set(f field, value string) {
	if l[f] == "" {
		l[f] = value
	}
}

func (m *member) become(name, text string, valueBytes int) {
	if name != m.name {
		m.name, m.field, m.searched, m.large = strings.Clone(name), noField, IsSearched(name), strings.HasSuffix(name, telemetry.PayloadSuffix)
		for f, key := range fieldKeys {
			if string(key) == name {
				m.field = field(f)
			}
		}
	}
	m.text, m.valueAt = m.text[:0], len(text)-valueBytes
	if len(text) <= maxRemembered && text[len(text)-1] > ' ' {
		m.text = append(m.text, text...)
	}
}
