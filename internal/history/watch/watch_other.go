//go:build !linux

package watch

// A Project is the watch on one project.
type Project struct{}

// New returns a watch that never knows.
func New(string, func()) *Project { return new(Project) }

// Since reports that anything may have changed.
func (*Project) Since(string, []string) Report { return Report{} }

// Close does nothing.
func (*Project) Close() {}
