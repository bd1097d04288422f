package web

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

const (
	// checkWait is how long a request waits for a check that it has started.
	checkWait = time.Second
	// restFactor is how many times longer than a check took the next one waits, so
	// that an open page costs little however long the trail is.
	restFactor = 20
)

var errAuditorsOnly = errors.New("the chain is everyone's, so only an auditor may check it")

// A chainState is what the last check found.
type chainState struct {
	// State is "intact", "broken", "failed" if the check itself did, "empty" if
	// there is no trail, or "unchecked" until the first check has ended.
	State   string    `json:"state"`
	Checked time.Time `json:"checked,omitzero"`
	// Checking says that a newer check is under way.
	Checking bool `json:"checking"`
	// Partial says of an intact chain that its seals do not vouch for all of it. A note says why.
	Partial  bool     `json:"partial,omitzero"`
	Error    string   `json:"error,omitempty"`
	Records  int64    `json:"records"`
	Files    int      `json:"files"`
	Seq      uint64   `json:"seq"`
	Head     string   `json:"head,omitempty"` // what verify --head takes
	Findings []string `json:"findings"`
	Notes    []string `json:"notes"`
}

// A checker runs what tooltrail verify does, in the background and one at a time.
type checker struct {
	mu   sync.Mutex
	last chainState
	next time.Time     // until then, a check starts only on request
	done chan struct{} // of the check that is under way, or nil
}

func (p *Page) chain(v *visit) (any, error) {
	if v.query.Scope != nil {
		return nil, errAuditorsOnly
	}
	if !v.trail.Exists() {
		return chainState{State: "empty"}, nil
	}
	if done := p.checker.start(p.Dir, p.SystemLog, v.FormValue("again") == "true"); done != nil {
		select {
		case <-done:
		case <-time.After(checkWait):
		}
	}
	return p.checker.state(), nil
}

// start returns nil unless it has started a check.
func (c *checker) start(dir string, log *evidence.SystemLog, now bool) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done != nil || !now && time.Now().Before(c.next) {
		return nil
	}
	done := make(chan struct{})
	c.done = done
	go func() {
		defer close(done)
		state := check(dir, log)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.last, c.done = state, nil
		if took := time.Since(state.Checked); took > checkWait { // a quicker check is simply repeated for each request
			c.next = time.Now().Add(restFactor * took)
		}
	}()
	return done
}

func (c *checker) state() chainState {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.last
	if state.State == "" {
		state.State = "unchecked"
	}
	state.Checking = c.done != nil
	return state
}

func check(dir string, log *evidence.SystemLog) chainState {
	state := chainState{State: "intact", Checked: time.Now()}
	report, err := evidence.Verify(dir, log, verify.Options{Repeated: true})
	if err != nil {
		state.State, state.Error = "failed", err.Error()
		return state
	}
	state.Records, state.Files, state.Seq, state.Head, state.Notes = report.Records, report.Files, report.HeadSeq, report.HeadHash, report.Notes
	state.Partial = report.Untied || report.Origin == "" || report.Acceptances > 0
	if report.Origin != "" {
		state.Head = report.Anchor().String()
	} else {
		state.Notes = append(state.Notes, "the trail has no seals, so only a head kept elsewhere shows a rewritten or shortened chain")
	}
	const listed = 100
	for _, f := range report.Accepted[:min(len(report.Accepted), listed)] {
		state.Notes = append(state.Notes, "accepted: "+f.String())
	}
	for _, f := range report.Findings[:min(len(report.Findings), listed)] {
		state.State, state.Findings = "broken", append(state.Findings, f.String())
	}
	if more := len(report.Findings) - listed; more > 0 {
		state.Findings = append(state.Findings, fmt.Sprintf("and %d more", more))
	}
	return state
}

// findings tells of a chain that is broken, or could not be checked.
func (s chainState) findings() []query.Finding {
	switch s.State {
	case "broken":
		return []query.Finding{{Kind: findings.Tampering, Count: 1, Time: s.Checked, Title: "The chain is broken, so the records here may not be true", Detail: s.Findings[0]}}
	case "failed":
		return []query.Finding{{Kind: findings.Gap, Count: 1, Time: s.Checked, Title: "The chain could not be checked", Detail: s.Error}}
	}
	return nil
}
