package e2e

import (
	"bytes"
	"os"
	"testing"
)

// Any code that looks a method up by a variable name makes the linker keep all
// exported methods, which costs each running wrapper 3 MB. To find such code,
// build with -ldflags=-dumpdep and search for ReflectMethod.
func TestTheLinkerDropsUnusedMethods(t *testing.T) {
	binary, err := os.ReadFile(build(t, "../../cmd/tooltrail"))
	if err != nil {
		t.Fatal(err)
	}
	for method, used := range map[string]bool{"kong.(*Context).Resolve": true, "kong.(*Context).RunNode": false} {
		if linked := bytes.Contains(binary, []byte(method)); linked != used {
			t.Errorf("%s: linked %v, used %v", method, linked, used)
		}
	}
}
