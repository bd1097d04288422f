package history

import (
	"cmp"
	"maps"
	"slices"
)

// A Step is one recorded change, with what leads to its copies.
type Step struct {
	Change
	// Call is the id of the call that it is recorded for.
	Call string
	// Kept is nil if only the path is known.
	Kept *Kept
}

// A NetChange is what several calls did to one path, from before the first to after the last.
type NetChange struct {
	Change
	// First and Last have the copies of Before and After. Both are nil if any step has only the path.
	First, Last *Kept
	// Interleaved says that something else changed it between two of the calls.
	Interleaved bool
}

// Net joins steps by their paths, and leaves out those that end as they began.
// The calls are all that the steps were taken from, which With then no longer names.
func Net(steps []Step, calls map[string]bool) (net []NetChange) {
	byPath := map[string][]*Step{}
	for i := range steps {
		byPath[steps[i].Path] = append(byPath[steps[i].Path], &steps[i])
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		chain := byPath[path]
		if slices.ContainsFunc(chain, func(s *Step) bool { return s.Kept == nil }) {
			net = append(net, NetChange{Change: Change{Path: path}})
			continue
		}
		slices.SortStableFunc(chain, func(a, b *Step) int { return cmp.Compare(a.FirstAt, b.FirstAt) })
		n, last := NetChange{Change: Change{Path: path, Before: chain[0].Before}, First: chain[0].Kept}, chain[0]
		for _, s := range chain {
			follows := s == last || last.After.Same(s.Before) || slices.Contains(s.With, last.Call)
			if n.Interleaved = n.Interleaved || !follows; s.At >= last.At {
				last = s
			}
			n.Unnamed = n.Unnamed || s.Unnamed
			for _, other := range s.With {
				if !calls[other] && !slices.Contains(n.With, other) {
					n.With = append(n.With, other)
				}
			}
		}
		if n.After, n.Last = last.After, last.Kept; !n.Before.Same(n.After) {
			net = append(net, n)
		}
	}
	return net
}
