package web

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/usage"
)

// maxSessions bounds the limit that a list of sessions can be given.
const maxSessions = 5000

// findSessions lets a text choose the sessions, and not the calls that they count. A
// session that is found by its prompt would otherwise seem to have none, and no findings.
func findSessions(v *visit, q query.Query, limit int) (*query.SessionList, error) {
	list, err := v.trail.Sessions(v.Context(), q, limit)
	if err != nil || q.Grep == "" || list.Matches == 0 {
		return list, err
	}
	q.Grep, q.Archives = "", false
	all, err := v.trail.Sessions(v.Context(), q, 0)
	if err != nil {
		return nil, err
	}
	whole := map[string]*query.Session{}
	for _, s := range all.Sessions {
		whole[s.ID] = s
	}
	for i, s := range list.Sessions {
		list.Sessions[i] = cmp.Or(whole[s.ID], s)
	}
	return list, nil
}

type listedSession struct {
	*query.Session
	Spent *spent `json:"spent,omitempty"`
}

// sessions lists the sessions that pass the filters, with a limit and an order.
func (p *Page) sessions(v *visit) (any, error) {
	limit, _ := strconv.Atoi(v.FormValue("limit")) // anything else is the default
	limit = min(cmp.Or(max(limit, 0), pageRows), maxSessions)
	oldestFirst, gathered := v.FormValue("order") == "oldest", limit
	if oldestFirst {
		gathered = 0 // all, since they come latest first
	}
	list, err := findSessions(v, v.query, gathered)
	if err != nil {
		return nil, err
	}
	if oldestFirst {
		slices.Reverse(list.Sessions)
	}
	var listed []listedSession
	for _, s := range list.Sessions[:min(len(list.Sessions), limit)] {
		listed = append(listed, listedSession{s, spentOf(s.Usage)})
	}
	left, notes := reachOf(list.Coverage, v.query, list.Matches == 0)
	notes = append(notes, p.unrecorded(list.Matches == 0)...)
	return map[string]any{"sessions": listed, "matches": list.Matches, "reach": left, "notes": notes}, nil
}

// A project sums up the sessions that began in one folder.
type project struct {
	Path     string `json:"path"`
	Sessions int    `json:"sessions"`
	Calls    int    `json:"calls"`
	Spent    *spent `json:"spent,omitempty"`

	usage usage.Sum
}

// projectsOf lists the one that was last worked in first.
func projectsOf(sessions []*query.Session) (projects []*project) {
	byPath := map[string]*project{}
	for _, s := range sessions {
		p := byPath[s.Project]
		if p == nil {
			p = &project{Path: s.Project}
			byPath[s.Project], projects = p, append(projects, p)
		}
		p.Sessions, p.Calls = p.Sessions+1, p.Calls+s.Calls
		p.usage.Add(s.Usage)
		p.Spent = spentOf(p.usage)
	}
	return projects
}

// projects is the overview's part that sessions make: usage by project, and the sessions that have findings.
func (p *Page) projects(v *visit) (any, error) {
	list, err := v.trail.Sessions(v.Context(), v.query, 0)
	if err != nil {
		return nil, err
	}
	var total usage.Sum
	found := map[string]*query.Session{}
	for _, s := range list.Sessions {
		if total.Add(s.Usage); s.Findings > 0 && len(found) < maxSessions {
			found[s.ID] = s
		}
	}
	projects := projectsOf(list.Sessions)
	return map[string]any{"projects": projects[:min(len(projects), maxListed)], "count": len(projects), "spent": spentOf(total), "sessions": found}, nil
}
