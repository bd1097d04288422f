package links

import "github.com/tooltrail/tooltrail/internal/trail"

var (
	_ = trail.Own(trail.Part{Name: "state/" + stateName + "*", Holds: trail.HoldsState}) // the pattern covers its lock file too
	// The copies are not masked, and stay until their links end.
	_ = trail.Own(trail.Part{Name: "state/" + copiesName, Holds: "linked files"})
)
