package gitdir

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/folders"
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

// writeIndex is the other direction of parseIndex, as gitformat-index(5) has it.
func writeIndex(index Index, version uint32) []byte {
	data, previous := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte("DIRC"), version), uint32(len(index))), ""
	for _, t := range index {
		entry := make([]byte, 62)
		binary.BigEndian.PutUint32(entry[8:], t.modified)
		binary.BigEndian.PutUint32(entry[36:], t.size)
		if version == 3 {
			entry = append(entry, 0, 0)
			entry[60] = 0x40
		}
		if version < 4 {
			entry = append(entry, t.path...)
			data = append(append(data, entry...), make([]byte, 8-len(entry)%8)...)
			continue
		}
		shared := 0
		for shared < min(len(previous), len(t.path)) && previous[shared] == t.path[shared] {
			shared++
		}
		if drop := len(previous) - shared; drop < 0x80 {
			entry = append(entry, byte(drop))
		} else {
			entry = append(entry, byte(drop>>7-1)|0x80, byte(drop&0x7f))
		}
		data, previous = append(append(data, entry...), t.path[shared:]+"\x00"...), t.path
	}
	return append(data, make([]byte, 20)...) // its checksum
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte("a/b\x00a/"+strings.Repeat("c", 200)+"\x00d"), uint8(2))
	for version := range uint8(3) {
		f.Add(writeIndex(Index{{"name", 1, 2}, {"next", 3, 4}}, 2+uint32(version)), version)
	}
	f.Fuzz(func(t *testing.T, data []byte, version uint8) {
		for _, entry := range parseIndex(data, 20) {
			if len(entry.path) > folders.MaxPathBytes || strings.Contains(entry.path, "\x00") {
				t.Fatalf("%q is no path", entry.path)
			}
		}
		var want Index
		for i, path := range strings.Split(string(data), "\x00") {
			want = append(want, tracked{path[:min(len(path), folders.MaxPathBytes)], uint32(len(path)), uint32(i)})
		}
		if got := parseIndex(writeIndex(want, 2+uint32(version%3)), 20); !slices.Equal(got, want) {
			t.Fatalf("%v was read as %v", want, got)
		}
	})
}

func TestConfigFilesAreReadAsGitReadsThem(t *testing.T) {
	for name, c := range map[string]struct {
		line    string
		applies bool
	}{
		"include":           {`[Include] Path = conf/../conf/a ; mine`, true},
		"two lines":         {"[include]\n\tpath = \"~/co\"\\\nnf/a", true},
		"its folder":        {`[includeIf "gitdir:main/"] path = conf/a`, true},
		"in any case":       {`[includeIf "gitdir/i:MAIN/.git"] path = conf/a`, true},
		"another folder":    {`[includeIf "gitdir:~/work/"] path = conf/a`, false},
		"its branch":        {`[includeIf "onbranch:fix/"] path = conf/a`, true},
		"another branch":    {`[includeIf "onbranch:fix"] path = conf/a`, false},
		"its remote":        {`[includeIf "hasconfig:remote.*.url:https://example.com/**"] path = conf/a`, true},
		"another remote":    {`[includeIf "hasconfig:remote.*.url:https://example.org/**"] path = conf/a`, false},
		"overridden later":  {"[include] path = conf/a\n[core] excludesfile = none", false},
		"only in a comment": {"# [include] path = conf/a", false},
	} {
		t.Run(name, func(t *testing.T) {
			r, output := inGit(t, `git init -q -b fix/it; git remote add origin https://example.com/a/b; mkdir ~/conf; echo scratch > ~/ignored
				echo '[include] path = b' > ~/conf/a; echo '[core] excludesFile = ~/ignored' > ~/conf/b; printf '%s\n' '`+c.line+`' >> ~/.gitconfig; git check-ignore scratch || true`)
			if got := (Rules{}).With(".", r.Excludes()).Ignore("scratch"); got != c.applies || got != (output != "") {
				t.Errorf("got %v, and git says %q", got, output)
			}
		})
	}
	r, _ := inGit(t, `git init -q; printf '[include]\npath = config\npath = config\n' >> .git/config`)
	if len(r.allConfig()) > 1000 {
		t.Error("a file that includes itself was read without bound")
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("[a]\n\tb = \"c\\\n", `Sub "x"`, ` a #b\"`)
	f.Fuzz(func(t *testing.T, before, subsection, value string) {
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
		subsection = strings.ReplaceAll(subsection, "\n", "")
		text := before + "\n\n[Remote \"" + quote.Replace(subsection) + "\"]\n\tURL = \"" + quote.Replace(value) + "\" ; why\n"
		if got := parseConfig(text).get("remote." + subsection + ".url"); got != value {
			t.Fatalf("%q has %q", text, got)
		}
	})
}

func FuzzRules(f *testing.F) {
	f.Add("a/**/b\n!c\n[", "a/x/b")
	f.Fuzz(func(t *testing.T, text, dir string) {
		if !strings.HasPrefix(dir, "/") && ((Rules{}).With(".", text+"\n!*").Ignore(dir) || !(Rules{}).With(".", text+"\n*").Ignore(dir)) {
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
