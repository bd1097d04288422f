package clients

import "testing"

func TestAPinIsSetAndTakenOutAgain(t *testing.T) {
	for _, c := range []struct{ path, text string }{
		{"r.toml", ""},
		{"r.toml", "allowed_sandbox_modes = [\"read-only\"]\n"},
		{"r.toml", "[features] # ours\r\napps = false\r\n\r\n[other]\r\n"},
		{"s.json", "{\n  \"hooks\": {}\n}\n"},
	} {
		f, err := newFile(Location{Path: c.path}, c.text, Setup{})
		must(t, err)
		pin := Pin{key: []string{"features", "hooks"}}
		if changed, err := f.Pin(pin); !changed || err != nil || f.doc.root.at(pin.key).String() != "true" {
			t.Errorf("%q became %q: %v", c.text, f.text(), err)
		}
		if changed, _ := f.Pin(pin); changed {
			t.Errorf("it was set twice: %q", f.text())
		}
		if _, err := f.Unpin(pin); err != nil || f.text() != c.text {
			t.Errorf("%q came back as %q: %v", c.text, f.text(), err)
		}
	}
	f, _ := newFile(Location{Path: "r.toml"}, "[features]\nhooks = true\n", Setup{})
	if changed, _ := f.Unpin(Pin{key: []string{"features", "hooks"}}); changed {
		t.Error("the administrator's own value was removed")
	}
}
