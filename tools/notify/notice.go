package notify

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A notice is a finding as report --json has it, with who made the call.
type notice struct {
	query.Finding
	Client  string            `json:"client,omitempty"`
	User    string            `json:"user,omitempty"`
	Server  string            `json:"server,omitempty"`
	Tool    string            `json:"tool,omitempty"`
	Outcome telemetry.Outcome `json:"outcome,omitempty"`
	// Text says it all in one line, without control characters.
	Text string `json:"text"`
}

// noticesOf describes some of the findings that a record names, as a reader of the trail in dir would.
func noticesOf(dir, id string, r *record.Record, names []string) (notices []notice) {
	common := notice{Client: r.Get(telemetry.KeyClient), User: r.Get(telemetry.KeyUser), Server: r.Get(telemetry.KeyServer), Tool: r.Get(telemetry.KeyTool)}
	var described []query.Finding
	// A trail that cannot be read is no reason to say nothing, least of all about tampering.
	if from, err := query.Open(dir); err == nil {
		defer from.Close()
		if e, err := from.Find(context.Background(), query.Query{}, id); err == nil {
			described, common.Outcome = e.Findings(), e.Outcome()
		}
	}
	for _, name := range names {
		found := slices.DeleteFunc(slices.Clone(described), func(f query.Finding) bool { return cmp.Or(f.Rule, string(f.Kind)) != name })
		if len(found) == 0 {
			found = append(found, bare(name, id, r))
		}
		// One call is one notice for each rule, however many secrets it has sent.
		common.Finding = found[0]
		common.Count = len(found)
		notices = append(notices, common)
	}
	return notices
}

// bare is a finding with no more than its record says.
func bare(name, id string, r *record.Record) query.Finding {
	named := telemetry.FindingNamed(name)
	f := query.Finding{Kind: query.Kind(named.Kind), Severity: named.Severity, Title: named.Title, Time: r.Time(), ID: id, Session: r.Get(telemetry.KeyConversation)}
	if named.Name != named.Kind {
		f.Rule = name
	}
	return f
}

func (n notice) json() []byte {
	n.Text = n.Title
	if n.Project != "" {
		n.Text += ", in " + filepath.Base(n.Project)
	}
	if n.Detail != "" {
		n.Text += ": " + n.Detail
	}
	n.Text = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, n.Text+" (tooltrail show "+n.ID+")")
	text, _ := json.Marshal(n, jsontext.AllowInvalidUTF8(true)) // a notice always marshals
	return append(text, '\n')
}
