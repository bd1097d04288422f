package glob

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAFinderFindsWhatExpandDoes(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir()) + "/[chats]/"
	for _, name := range []string{"ab-1/x.jsonl", "ab-1/y.txt", "ab-2/z.jsonl", "abc.jsonl", "ac/x.jsonl", "ac/deep/x.jsonl"} {
		if os.MkdirAll(filepath.Dir(dir+name), 0o700) != nil || os.WriteFile(dir+name, nil, 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	finder := Finder{}
	for pattern, count := range map[string]int{"ab*/*.jsonl": 2, "*/*.jsonl": 3, "*/*/x*": 1, "a*.jsonl": 1, "b*/*": 0, "gone/*/*": 0} {
		if got := finder.Expand(dir + pattern); len(got) != count || !slices.Equal(got, Expand(dir+pattern)) {
			t.Errorf("%s gives %q", pattern, got)
		}
	}
}
