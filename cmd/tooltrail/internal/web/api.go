package web

import (
	"cmp"
	"crypto/sha256"
	"runtime"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/present"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/auth"
)

// The shapes of these answers are declared for the scripts in static/types.js.

const (
	pageRows     = 150
	chartBuckets = 60
	// searchSlice is how long a search of the archives runs before it tells of its progress.
	searchSlice = 500 * time.Millisecond
	// shortestID is the least of an id that the search box takes for one.
	shortestID = 6
	// maxListed bounds the tools, the projects and the findings of each rule in a report.
	maxListed = 200
	// The most that is drawn of one value of a call, and of one of its events.
	sectionBytes      = 1 << 20
	eventSectionBytes = 16 << 10
)

func (p *Page) visitor(v *visit) (any, error) {
	answer := map[string]any{"user": auth.CallerFrom(v.Context()).Name, "auditor": v.query.Scope == nil, "local": p.Local}
	if v.query.Scope == nil {
		answer["dir"], answer["dir_flag"] = p.Dir, "--dir "+shellWord(p.Dir)
	}
	return answer, nil
}

// shellWord quotes a path for the shell of this machine.
func shellWord(path string) string {
	if runtime.GOOS == "windows" {
		return `"` + path + `"`
	}
	word, _ := syntax.Quote(path, syntax.LangBash) // only a NUL cannot be quoted
	if strings.HasPrefix(word, `"`) {
		// At a prompt, a ! in double quotes brings in an earlier command.
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return word
}

// named finds what the search's text is the id of.
func (p *Page) named(v *visit) (any, error) {
	var answer struct {
		Call    *query.Row     `json:"call,omitempty"`
		Session *query.Session `json:"session,omitempty"`
	}
	id := strings.TrimSpace(v.query.Grep)
	if len(id) < shortestID {
		return answer, nil
	}
	d, session, _ := story.Find(v.Context(), v.trail, v.query, id) // most searches are for no id
	if d != nil {
		answer.Call = new(d.Row(query.Query{}))
	}
	answer.Session = session
	return answer, nil
}

// A reach says what an answer has left in the archives.
type reach struct {
	// Archived counts the entries there that match.
	Archived int `json:"archived"`
	// Unsearched counts the archives that a search has not covered.
	Unsearched int `json:"unsearched"`
}

// reachOf also returns the notes on all else, since the page words this part itself.
func reachOf(c query.Coverage, q query.Query, empty bool) (reach, []string) {
	r := reach{Archived: c.Archived}
	if c.Unsearched {
		r.Unsearched = c.Archives
	}
	c.Archived, c.Unsearched = 0, false
	return r, c.Notes(q, empty)
}

// revision changes whenever an answer from the archives could, and opens none to tell.
func revision(v *visit) (any, error) {
	q := v.query
	q.Archives, q.Count = false, true
	if v.FormValue("event") == "" {
		q.Rows = filter.Turns
	}
	page, err := v.trail.Latest(v.Context(), q, pageRows, "")
	if err != nil {
		return nil, err
	}
	state, err := json.Marshal([]any{page.Rows(q), page.Matches, page.Coverage, v.trail.LastErasure()}, jsontext.AllowInvalidUTF8(true))
	return sha256.Sum256(state), err
}

func (p *Page) unrecorded(empty bool) []string {
	if !empty || p.Unrecorded == nil {
		return nil
	}
	return p.Unrecorded()
}

func (p *Page) report(v *visit) (any, error) {
	options := query.ReportOptions{Buckets: chartBuckets, Findings: present.LiveLinks(p.Dir, v.query.Scope)}
	if v.query.Scope == nil {
		options.Findings = append(options.Findings, p.checker.state().findings()...)
	}
	report, err := v.trail.Report(v.Context(), v.query, options)
	if err != nil {
		return nil, err
	}
	answer := struct {
		*query.Report
		// These count what the lists may be too short for.
		ServerCount  int      `json:"server_count"`
		ToolCount    int      `json:"tool_count"`
		FindingCount int      `json:"finding_count"`
		Reach        reach    `json:"reach"`
		Notes        []string `json:"notes"`
	}{Report: report, ServerCount: len(toolsByServer(report)), ToolCount: len(report.Tools), FindingCount: len(report.Attention)}
	answer.Reach, answer.Notes = reachOf(report.Coverage, v.query, report.Total.Calls == 0)
	answer.Notes = append(answer.Notes, p.unrecorded(report.Total.Calls == 0 || len(report.Attention) == 0)...)
	listed, alike := report.Attention[:0], map[string]int{}
	for _, f := range report.Attention {
		name := cmp.Or(f.Rule, string(f.Kind))
		if alike[name]++; alike[name] <= maxListed {
			listed = append(listed, f)
		}
	}
	report.Attention, report.Tools = listed, report.Tools[:min(len(report.Tools), maxListed)]
	return answer, nil
}

func toolsByServer(report *query.Report) map[string][]string {
	tools := map[string][]string{}
	for _, tool := range report.Tools {
		tools[tool.Server] = append(tools[tool.Server], tool.Tool)
	}
	return tools
}

// menus lists every project, server and tool that a call has ever had.
func (p *Page) menus(v *visit) (any, error) {
	report, err := v.trail.Report(v.Context(), query.Query{Scope: v.query.Scope}, query.ReportOptions{})
	if err != nil {
		return nil, err
	}
	list, err := v.trail.Sessions(v.Context(), query.Query{Scope: v.query.Scope}, 0)
	if err != nil {
		return nil, err
	}
	var folders []string
	for _, project := range projectsOf(list.Sessions) {
		if project.Path != "" {
			folders = append(folders, project.Path)
		}
	}
	return map[string]any{"tools": toolsByServer(report), "projects": folders}, nil
}

func (p *Page) entries(v *visit) (any, error) {
	var answer struct {
		Rows []query.Row `json:"rows"`
		Next string      `json:"next,omitempty"`
		// Matches is not known while the archives' text is being searched.
		Matches *int `json:"matches,omitempty"`
		// Progress is set if the search has only paused, and says how far it has come.
		Progress *float64 `json:"progress,omitempty"`
		Reach    reach    `json:"reach"`
		Notes    []string `json:"notes"`
	}
	q, progress := v.query, 0.0
	if q.Archives && q.Grep+q.Event != "" {
		q.Patience, q.Progress = searchSlice, func(done, total int64) { progress = float64(done) / float64(max(total, 1)) }
	} else {
		q.Count = true
	}
	list := v.trail.Latest
	if v.FormValue("order") == "oldest" {
		list = v.trail.Earliest
	}
	page, err := list(v.Context(), q, pageRows, v.FormValue("cursor"))
	if err != nil {
		return nil, err
	}
	answer.Rows, answer.Next = page.Rows(q), page.Next
	answer.Reach, answer.Notes = reachOf(page.Coverage, q, len(page.Entries) == 0)
	answer.Notes = append(answer.Notes, p.unrecorded(len(page.Entries) == 0)...)
	if q.Count {
		answer.Matches = &page.Matches
	}
	if page.Paused {
		answer.Progress = &progress
	}
	return answer, nil
}

// A record is an entry as the page draws it.
type record struct {
	query.Row
	Attributes [][2]string       `json:"attributes"`
	Sections   []present.Section `json:"sections"`
}

func newRecord(e *query.Entry, attributes, content []query.Field, budget int) record {
	r := record{Row: e.Row(query.Query{}), Sections: present.Sections(content, budget)}
	for _, f := range attributes {
		r.Attributes = append(r.Attributes, [2]string{f.Name, f.Text()})
	}
	return r
}

func (p *Page) detail(v *visit) (any, error) {
	d, err := v.trail.Show(v.Context(), v.query, v.PathValue("id"))
	if err != nil {
		return nil, err
	}
	var answer struct {
		Record     record              `json:"record"`
		Facts      []present.Fact      `json:"facts"`
		Difference []query.Difference  `json:"difference"`
		Events     []record            `json:"events"`
		MoreEvents int                 `json:"more_events"`
		Spans      []query.Span        `json:"spans"`
		TraceURL   string              `json:"trace_url,omitempty"`
		Session    string              `json:"session,omitempty"`
		Directory  string              `json:"directory,omitempty"`
		Changes    []*story.FileReview `json:"changes"`
		Notes      []string            `json:"notes"`
		Erased     bool                `json:"erased,omitzero"`
	}
	attributes, content := d.Parts()
	answer.Erased = d.Start.Erased() || d.End.Erased()
	answer.Record = newRecord(d.Entry, attributes, content, sectionBytes)
	answer.Facts, answer.Difference, answer.Spans, answer.MoreEvents = present.Facts(d), d.Difference(), d.Spans, d.MoreEvents
	for _, e := range d.Events {
		attributes, content := e.Parts()
		answer.Events = append(answer.Events, newRecord(e, present.Particulars(attributes, d.Entry), content, eventSectionBytes))
	}
	answer.Notes = d.Coverage().Notes(query.Query{}, false)
	answer.Session, answer.Directory = d.Session(), d.Directory()
	if _, files := d.KnownChange(); d.Event() == query.EventCall && (files != "" || d.Action() == telemetry.ActionWrite) {
		if answer.Changes, err = p.changesOf(v, d.ID()); err != nil {
			return nil, err
		}
	}
	if d.Trace() != "" {
		answer.TraceURL = strings.ReplaceAll(p.TraceURL, TracePlaceholder, d.Trace())
	}
	return answer, nil
}
