package skim

import "testing"

func TestAnObjectIsWholeOnlyIfNothingIsCutOffOrAdded(t *testing.T) {
	const line = `{"type":"user","message":{"content":[{"text":"a \"}\" b\\"}],"n":12},"type":"last"}`
	for _, text := range []string{line, `{}`, `{ }`, `{ "a" : 1 , "b" : null }`} {
		if _, whole := WholeObject(text); !whole {
			t.Errorf("%s is not whole", text)
		}
	}
	for cut := range len(line) {
		for _, torn := range []string{line[:cut], line[:cut+1] + line} {
			if _, whole := WholeObject(torn); whole {
				t.Errorf("%s is whole", torn)
			}
		}
	}
	if got := ObjectOf(line).Text("type"); got != "last" {
		t.Errorf("of two members of one name, it takes %q", got)
	}
}
