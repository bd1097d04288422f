package auth

import (
	"sync"
	"time"
)

// An Attempt reports one or more requests that had the same fate.
type Attempt struct {
	OK bool
	// User is empty for a failure, and in ModeUpstream. Address is empty in a
	// summary of more addresses than are told apart.
	User, Address string
	// Reason is one of a few fixed phrases, and never holds the credential.
	Reason string
	// Count is the number of requests. Each request is counted in one report.
	Count int
}

const (
	// Counts are reported at the end of a window. Windows double in length
	// while traffic lasts, so that days of it add few records.
	firstWindow = time.Minute
	lastWindow  = time.Hour
	// These bound how many kinds of unverified and of verified attempt one window tells apart.
	maxUnverified = 10
	maxVerified   = 1000
	// Once this many pairs of user and address are remembered, all are forgotten and reported anew.
	maxReported = 10_000
)

// An attemptLog reports what is new at once and counts the rest, so that a
// stranger can neither flush the trail nor fill memory. Its maps are keyed by
// attempts whose Count is 0.
type attemptLog struct {
	report func(Attempt)
	failed func()

	flushing sync.Mutex // lets close wait for the timer's flush

	mu                   sync.Mutex
	reported             map[Attempt]bool // successes only
	verified, unverified map[Attempt]int  // unreported counts in this window
	timer                *time.Timer      // nil while no window is open
	window               time.Duration
	windowEnd            time.Time
	closed               bool
}

func (l *attemptLog) note(a Attempt) {
	if !a.OK && l.failed != nil {
		l.failed()
	}
	if l.report != nil && l.admit(a) {
		a.Count = 1
		l.report(a)
	}
}

// admit reports whether a is to be reported now. If not, it has been counted.
func (l *attemptLog) admit(a Attempt) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return true
	}
	known, verified := a.OK && l.reported[a], a.OK && a.User != ""
	if verified && !known {
		l.rememberLocked(a)
		return true
	}
	l.openWindowLocked()
	counts, limit := l.unverified, maxUnverified
	if verified || known {
		counts, limit = l.verified, maxVerified
	}
	if !verified && known {
		a.Address = "" // any stranger can cause these, so all addresses share one count
	}
	_, repeat := counts[a]
	switch {
	case !repeat && len(counts) >= limit:
		a.User, a.Address = "", ""
	case !repeat && !known:
		counts[a] = 0
		if a.OK {
			l.rememberLocked(a)
		}
		return true
	}
	counts[a]++
	return false
}

func (l *attemptLog) rememberLocked(a Attempt) {
	if l.reported == nil || len(l.reported) >= maxReported {
		l.reported = map[Attempt]bool{}
	}
	l.reported[a] = true
}

func (l *attemptLog) openWindowLocked() {
	if l.timer != nil {
		return
	}
	l.window = min(2*l.window, lastWindow)
	if time.Since(l.windowEnd) > lastWindow {
		l.window = firstWindow
	}
	l.windowEnd = time.Now().Add(l.window)
	l.verified, l.unverified = map[Attempt]int{}, map[Attempt]int{}
	l.timer = time.AfterFunc(l.window, l.flush)
}

func (l *attemptLog) flush() {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	pending := []map[Attempt]int{l.verified, l.unverified}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.verified, l.unverified, l.timer = nil, nil, nil
	l.mu.Unlock()
	for _, counts := range pending {
		for a, count := range counts {
			a.Count = count
			if count > 0 {
				l.report(a)
			}
		}
	}
}

func (l *attemptLog) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.flush()
}
