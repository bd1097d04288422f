package skim

import "testing"

func TestOfTwoMembersOfOneNameTheLastCounts(t *testing.T) {
	if got := ObjectOf(`{"type":"first","other":{"type":"inner"},"type":"last"}`).Text("type"); got != "last" {
		t.Errorf("it takes %q", got)
	}
}
