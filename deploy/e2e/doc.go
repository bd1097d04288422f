// Package e2e tests tooltrail against real components. It is a module of its
// own, so that they stay out of tooltrail's dependencies.
//
//	go test -count=1 ./...                    the short forms
//	go test -count=1 -timeout 20m . -long     the long ones, such as 100,000 calls
//
// The tests build what they run. E2E_COLLECTOR names a Collector to use instead.
package e2e
