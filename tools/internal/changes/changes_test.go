package changes

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// create makes files, or folders where the name ends in a slash.
func create(t testing.TB, dir, content string, names ...string) {
	t.Helper()
	for _, name := range names {
		check(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o700))
		if !strings.HasSuffix(name, "/") {
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
	}
}

func wantChanges(t *testing.T, w *Watch, want string) {
	t.Helper()
	if got := w.Finish().Attributes()[0].Value.AsString(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestKindsOfChange(t *testing.T) {
	dir := t.TempDir()
	create(t, dir, "1", "same", "edited", "gone/a", "gone/empty/", "file-to-folder", "deep/er/same")
	w := Start(dir, nil)
	check(t, os.RemoveAll(dir+"/gone"))
	check(t, os.Remove(dir+"/file-to-folder"))
	create(t, dir, "2", "edited", "file-to-folder/a", "deep/er/new", "empty/")
	wantChanges(t, w, `{"created":["deep/er/new","empty/","file-to-folder/a"],"changed":["edited"],"deleted":["file-to-folder","gone/a","gone/empty/"]}`)
}

func TestQuickChangesOfTheSameSizeShow(t *testing.T) {
	dir := t.TempDir()
	for i := range 20 {
		create(t, dir, "a", "file")
		w := Start(dir, nil)
		old, err := os.Stat(dir + "/file")
		check(t, err)
		if create(t, dir, "b", "file"); i%2 == 0 && runtime.GOOS != "windows" {
			check(t, os.Chtimes(dir+"/file", time.Time{}, old.ModTime()))
		}
		wantChanges(t, w, `{"created":[],"changed":["file"],"deleted":[]}`)
	}
}

func TestIgnoredFoldersAreNamed(t *testing.T) {
	dir := t.TempDir()
	create(t, dir, "\ufeffbuild/\r\nnode_modules\r\n.env\r\n", ".gitignore")
	create(t, dir, "1", ".git/HEAD", "build/a", "src/a", "trail/a", ".env")
	w := Start(dir, []string{filepath.Join(dir, "trail")})
	create(t, dir, "22", ".git/HEAD", "build/a", "src/a", "trail/a", ".env", "node_modules/x/y")
	create(t, dir, "src\nnode_modules\n", ".gitignore")
	wantChanges(t, w, `{"created":["node_modules/"],"changed":[".env",".gitignore","src/a"],"deleted":[],`+
		`"skipped":{"ignored":[".git/","build/","node_modules/","trail/"]}}`)
}

func TestAnIgnoreFilePastItsLimitHidesNothing(t *testing.T) {
	for over, want := range []string{
		`{"created":["build/"],"changed":[],"deleted":[],"skipped":{"ignored":["build/"]}}`,
		`{"created":["build/a"],"changed":[],"deleted":[]}`,
	} {
		dir := t.TempDir()
		create(t, dir, "build/\n"+strings.Repeat("#", maxIgnoreBytes-len("build/\n")+over), ".gitignore")
		w := Start(dir, nil)
		create(t, dir, "", "build/a")
		wantChanges(t, w, want)
	}
}

func TestIgnoresWhatGitDoes(t *testing.T) {
	dir := t.TempDir()
	git := func(args ...string) ([]byte, error) {
		return exec.Command("git", append([]string{"-C", dir, "-c", "core.excludesFile="}, args...)...).Output()
	}
	if _, err := git("init"); err != nil {
		t.Skip("git is missing")
	}
	create(t, dir, "# c\n/top\nany/\n*.d\n!keep.d\na/**/z\n**/two/deep\nall/**\n[!a-m]q\n\\#h\n[\n", ".gitignore")
	create(t, dir, "/top\n!any\nx/y\n", "sub/.gitignore")
	for _, folder := range strings.Fields("top a/top any a/any a.d keep.d a/z a/b/c/z b/a/z two/deep a/two/deep two/a/deep all all/a aq zq #h [ c " +
		"sub/top sub/a/top sub/any sub/x/y x/y sub/a.d") {
		create(t, dir, "", folder+"/file")
	}
	listed, err := git("ls-files", "--others", "--exclude-standard")
	check(t, err)
	want := strings.Fields(string(listed))
	var got []string
	for folder, listing := range Start(dir, nil).before {
		for _, e := range listing.entries {
			// Only folders are ignored here, and all/** ignores a file too.
			if name := strings.TrimPrefix(folder+"/"+e.name, "./"); !e.mode.IsDir() && name != "all/file" {
				got = append(got, name)
			}
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestWhatIsCutShortIsSaid(t *testing.T) {
	dir := t.TempDir()
	create(t, dir, "", "a/b")
	w := &Watch{dir: dir}
	w.before = w.walk(0)
	wantChanges(t, w, `{"created":[],"changed":[],"deleted":[],"skipped":{"out_of_time":["./"]}}`)
	if attrs := w.Finish().Attributes(); len(attrs) != 3 || !attrs[2].Value.AsBool() {
		t.Errorf("got %v, which does not say that it is partial", attrs)
	}

	w = Start(dir, nil)
	check(t, os.RemoveAll(dir))
	wantChanges(t, w, `{"created":[],"changed":[],"deleted":["a/b"]}`)

	var d difference
	for i := range maxListed + 5 {
		d.add(&d.Created, ".", fmt.Sprint(i))
	}
	if d.Count() != maxListed+5 || d.Unlisted != 5 {
		t.Errorf("%d are counted and %d unlisted", d.Count(), d.Unlisted)
	}
}

// BenchmarkWatch is all that a command pays: both walks and the comparison.
func BenchmarkWatch(b *testing.B) {
	for _, files := range []int{5000, 50_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			dir := b.TempDir()
			for i := range files {
				create(b, dir, "", fmt.Sprintf("%d/%d/%d.go", i/200, i/10, i))
			}
			partial := 0
			for b.Loop() {
				if len(Start(dir, nil).Finish().Skipped.OutOfTime) > 0 {
					partial++
				}
			}
			b.ReportMetric(float64(partial)/float64(b.N), "partial/op")
		})
	}
}
