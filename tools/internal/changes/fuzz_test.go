package changes

import (
	"reflect"
	"testing"
)

func FuzzSavedWatch(f *testing.F) {
	saved, _ := (&Watch{dir: "/shop", exclude: []string{"a"}, before: snapshot{".": {entries: []entry{{name: "b", size: 3}}}}}).MarshalBinary()
	f.Add(saved)
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Watch
		if first.UnmarshalBinary(data) != nil {
			return
		}
		again, _ := first.MarshalBinary()
		if err := second.UnmarshalBinary(again); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

// Whatever a .gitignore holds, its last line has the last word.
func FuzzIgnore(f *testing.F) {
	f.Add("# c\n/a/**/b/\n![!x]*\n", "a/c/b")
	f.Fuzz(func(t *testing.T, text, dir string) {
		if (rules{}).with(".", text).ignore(dir) && (rules{}).with(".", text+"\n!*").ignore(dir+"/x") {
			t.Errorf("%q still ignores %q", text, dir)
		}
	})
}
