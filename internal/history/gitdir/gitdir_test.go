package gitdir

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// inGit runs a script in a new repository with a home of its own, and returns what it prints.
func inGit(t *testing.T, script string) (*Repository, string) {
	if _, err := exec.LookPath("git"); err != nil || os.PathSeparator != '/' {
		t.Skip("it needs git and a POSIX shell")
	}
	top := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	cmd := exec.Command("sh", "-ec", "git config --global user.name a; git config --global user.email a@example.com; mkdir main; cd main\n"+script)
	cmd.Dir = top
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if linked := Open(filepath.Join(top, "linked")); linked != nil {
		return linked, string(output)
	}
	return Open(filepath.Join(top, "main")), string(output)
}

func TestTheIndexAndTheObjectsOfEachKindOfRepository(t *testing.T) {
	long := strings.Repeat("n", 200)
	for name, c := range map[string]struct{ init, then string }{
		"plain":              {},
		"packed":             {then: "git gc -q"},
		"version 3":          {then: "touch later; git add -N later"},
		"version 4":          {then: "git update-index --index-version 4"},
		"SHA-256":            {init: "--object-format=sha256", then: "git gc -q"},
		"a linked work tree": {then: "git worktree add -q ../linked"},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := inGit(t, "git init -q "+c.init+"; mkdir -p a/b a.b; echo one > a/b/"+long+"; echo two > a.b/c; echo three > z; git add -A; git commit -qm first; "+c.then)
			index := r.Index()
			info, _ := os.Stat(filepath.Join(r.Top, "z"))
			if !index.Tracks("a") || !index.Tracks("a/b/"+long) || index.Tracks("a/c") || !index.SeemsClean("z", 6, info.ModTime().Unix()) || index.SeemsClean("z", 7, info.ModTime().Unix()) {
				t.Errorf("the index is %v", index)
			}
			soon := time.Now().Add(time.Minute)
			if !r.Holds([]byte("two\n"), soon) || !r.Holds([]byte("two\r\n"), soon) || r.Holds([]byte("four\n"), soon) {
				t.Error("it is wrong about what git holds")
			}
		})
	}
}

func TestFoldersAreIgnoredAsGitIgnoresThem(t *testing.T) {
	folders := "build src/build src/lib top src/top doc/a/gen doc/gen log1 log2 logs kept.d other.d global excluded deep/a/b #x a"
	r, output := inGit(t, `git init -q; printf '[core]\n\texcludesFile = "~/my ignore" ; mine\n' >> ~/.gitconfig; printf 'global\nlogs\n' > ~/'my ignore'; echo excluded >> .git/info/exclude
		printf 'build/\r\n/top  \ndoc/**/gen\nlog[!2s]\n!logs\n*.d\n!kept.d\ndeep/**\n\\#x\n# a\n' > .gitignore
		for f in `+strings.ReplaceAll(folders, "#", `\#`)+`; do mkdir -p $f; git check-ignore $f || true; done`)
	rules := Rules{}.With(".", r.Excludes()).With(".", text(filepath.Join(r.Top, ".gitignore")))
	var got string
	for folder := range strings.FieldsSeq(folders) {
		if rules.Ignore(folder) || rules.Ignore(path.Dir(folder)) && path.Dir(folder) != "." {
			got += folder + "\n"
		}
	}
	if got != output || !strings.Contains(got, "global") {
		t.Errorf("got\n%sand git says\n%s", got, output)
	}
}

func FuzzIndex(f *testing.F) {
	for _, version := range []string{"\x02", "\x04"} {
		f.Add([]byte("DIRC\x00\x00\x00" + version + "\x00\x00\x00\x02" + strings.Repeat(strings.Repeat("\x00", 62)+"\x01name\x00\x00\x00\x00\x00", 2)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, entry := range parseIndex(data, 20) {
			if len(entry.path) > maxPathBytes || strings.Contains(entry.path, "\x00") {
				t.Fatalf("%q is no path", entry.path)
			}
		}
	})
}

func FuzzRules(f *testing.F) {
	f.Add("a/**/b\n!c\n[", "a/x/b")
	f.Fuzz(func(t *testing.T, text, dir string) {
		if (Rules{}).With(".", text+"\n!*").Ignore(dir) && !strings.HasPrefix(dir, "/") {
			t.Fatal("the last rule did not decide")
		}
	})
}

func TestASplitIndexIsReadWhole(t *testing.T) {
	r, _ := inGit(t, "git init -q; touch early late; git add early; git update-index --split-index; git -c splitIndex.maxPercentChange=100 add late")
	if index := r.Index(); !index.Tracks("early") || !index.Tracks("late") || index.Tracks("other") {
		t.Errorf("got %v", index)
	}
}
