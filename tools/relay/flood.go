package relay

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tooltrail/tooltrail/telemetry"
)

// Refusals cost a caller nothing, so each user has a budget for their records,
// in bytes. It allows about 2,000 small ones at once, and then one a second.
const (
	refusalBudget = 2 << 20
	refusalRefill = 1 << 10 // bytes per second
	refusalCost   = 1 << 10 // the records' own size, without what they keep of the request

	// floodWindow is how long refusals past the budget are counted before a record tells of them.
	floodWindow = time.Minute
)

// floods keeps refused requests from pushing history out of the trail. All
// callers who are not authenticated share the budget of the user "".
type floods struct {
	mu      sync.Mutex
	budgets Recent[string, *rate.Limiter]
	counts  map[string]int // nil unless a report is due

	reporting sync.Mutex // lets the final report wait for one that the timer began
}

func (f *floods) budgetLocked(user string) *rate.Limiter {
	budget := f.budgets.Get(user)
	if budget == nil {
		budget = rate.NewLimiter(refusalRefill, refusalBudget)
		f.budgets.Put(user, budget)
	}
	return budget
}

// ChargeRefusal takes the records of a refused request out of its user's budget.
// It reports whether there was room. Size is how much of the request they keep.
func (r *Relay) ChargeRefusal(user string, size int) (affordable bool) {
	r.floods.mu.Lock()
	defer r.floods.mu.Unlock()
	return r.floods.budgetLocked(user).AllowN(time.Now(), refusalCost+size)
}

// IsFlooding reports whether a user's budget may have no room for a refused request of that size.
func (r *Relay) IsFlooding(user string, size int) bool {
	r.floods.mu.Lock()
	defer r.floods.mu.Unlock()
	return r.floods.budgetLocked(user).Tokens() < float64(refusalCost+size)
}

// recordsRefusal reports whether a refused request gets records of its own. If not, it has been counted.
func (r *Relay) recordsRefusal(user string, size int) bool {
	if affordable := r.ChargeRefusal(user, min(size, telemetry.MaxRefusedBytes)); affordable {
		return true
	}
	r.floods.mu.Lock()
	defer r.floods.mu.Unlock()
	if r.floods.counts == nil {
		r.floods.counts = map[string]int{}
		time.AfterFunc(floodWindow, r.ReportFloods)
	}
	r.floods.counts[user]++
	return false
}

// ReportFloods records the refusals that have been counted. Call it before the trail is closed.
func (r *Relay) ReportFloods() {
	r.floods.reporting.Lock()
	defer r.floods.reporting.Unlock()
	r.floods.mu.Lock()
	counts := r.floods.counts
	r.floods.counts = nil
	r.floods.mu.Unlock()
	for user, count := range counts {
		r.Recorder.Note(r.Recorder.WithPeer(context.Background(), telemetry.Peer{User: user}), telemetry.EventRefusedFlood,
			telemetry.KeyReason.String("so many requests were refused that these were only counted"), telemetry.KeyCount.Int(count))
	}
}
