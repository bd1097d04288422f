package query

import "testing"

func FuzzPageCursor(f *testing.F) {
	f.Add("a.b.c", uint32(1), uint32(2), uint32(3))
	f.Fuzz(func(t *testing.T, text string, position, at, seq uint32) {
		_, _ = parsePageCursor(text)
		want := cursor{int64(position) + 1, moment{int64(at) + 1, int64(seq) + 1}}
		if got, err := parsePageCursor(want.String()); err != nil || got != want {
			t.Errorf("%+v came back as %+v, %v", want, got, err)
		}
	})
}
