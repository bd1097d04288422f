// Package access works out who is calling, and whether they may.
//
// A [Guard] stands in front of an HTTP listener: it checks Host and Origin,
// verifies the bearer credential and puts the [Caller] into the request's
// context. A [Policy] then decides each call, on any transport. Neither writes
// records: both report through callbacks.
package access
