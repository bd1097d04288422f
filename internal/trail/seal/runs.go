package seal

import (
	"cmp"
	"slices"
)

// Runs are seqs, as the first and the last of each run, in order.
type Runs [][2]uint64

// Merged sorts the runs, and joins those that touch.
func (runs Runs) Merged() (merged Runs) {
	slices.SortFunc(runs, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) })
	for _, run := range runs {
		if last := len(merged) - 1; last >= 0 && run[0] <= merged[last][1]+1 {
			merged[last][1] = max(merged[last][1], run[1])
		} else {
			merged = append(merged, run)
		}
	}
	return merged
}

// Overlap reports whether any seq from first to last is among them.
func (runs Runs) Overlap(first, last uint64) bool {
	i, _ := slices.BinarySearchFunc(runs, first, func(run [2]uint64, seq uint64) int { return cmp.Compare(run[1], seq) })
	return i < len(runs) && runs[i][0] <= last
}

// Count is the number of seqs.
func (runs Runs) Count() (count int) {
	for _, run := range runs {
		count += int(run[1] - run[0] + 1)
	}
	return count
}

// Add appends a run, which it joins to the last if it follows that.
func (runs Runs) Add(first, last uint64) Runs {
	if end := len(runs) - 1; end >= 0 && runs[end][1]+1 == first {
		runs[end][1] = last
		return runs
	}
	return append(runs, [2]uint64{first, last})
}

// Without returns the seqs that are not among others. Both must be merged.
func (runs Runs) Without(others Runs) (rest Runs) {
	for _, run := range runs {
		for ; len(others) > 0 && others[0][0] <= run[1] && run[0] <= run[1]; others = others[1:] {
			if others[0][0] > run[0] {
				rest = append(rest, [2]uint64{run[0], others[0][0] - 1})
			}
			if run[0] = max(run[0], others[0][1]+1); run[0] > run[1] {
				break // this one may reach into the next run too
			}
		}
		if run[0] <= run[1] {
			rest = append(rest, run)
		}
	}
	return rest
}
