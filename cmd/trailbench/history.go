package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// history measures file history against a shadow git, which opencode and Gemini CLI keep.
func (b *bench) history() error {
	for _, project := range []struct {
		name, file string
		make       func(root string) error
		target     float64
	}{
		{"Go's src and test", "src/fmt/print.go", b.copyGoTree, 1.0 / 4},
		{"200,000 small files", "50/50/10", makeSmallFiles, 1.0 / 20},
	} {
		root := filepath.Join(b.scratch, "project")
		if err := project.make(root); err != nil {
			return err
		}
		if err := os.RemoveAll(filepath.Join(b.scratch, "shadow")); err != nil {
			return err
		}
		columns := []column{{"both hooks, ms", false}, {"shadow git", false}, {"both hooks of a read", false}, {"first hook", false}, {"changes missed", false}}
		t, err := b.compare("A shell call that changes one file in "+project.name, []contender{b.hook(standard)}, columns, func(c contender, home string) ([]float64, error) {
			return b.measureHistory(hookSession{c, home, root}, filepath.Join(root, project.file))
		})
		if err := errors.Join(err, os.RemoveAll(root)); err != nil {
			return err
		}
		figures := t.medians[standard]
		b.target("as a share of the shadow git", figures[0]/figures[1], project.target)
		b.target("ms that the first call waits", figures[3], 1000)
		b.target("changes missed", figures[4], 0)
	}
	return nil
}

func (b *bench) copyGoTree(root string) error {
	return errors.Join(os.CopyFS(filepath.Join(root, "src"), os.DirFS(b.corpus.folder)), os.CopyFS(filepath.Join(root, "test"), os.DirFS(filepath.Join(b.corpus.folder, "..", "test"))))
}

func makeSmallFiles(root string) (err error) {
	for i := 0; i < 200_000 && err == nil; i++ {
		dir := filepath.Join(root, fmt.Sprint(i/2000), fmt.Sprint(i/20%100))
		if i%20 == 0 {
			err = os.MkdirAll(dir, 0o700)
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprint(i%20)), []byte(strings.Repeat(fmt.Sprintln("file", i), 5)), 0o600))
	}
	return err
}

func (b *bench) measureHistory(s hookSession, file string) ([]float64, error) {
	git := func(args ...string) error {
		cmd := exec.Command("git", append([]string{"-c", "gc.auto=0"}, args...)...)
		cmd.Dir, cmd.Env = s.project, []string{"GIT_DIR=" + filepath.Join(b.scratch, "shadow"), "GIT_WORK_TREE=" + s.project}
		return cmd.Run()
	}
	snapshot := func() error { return errors.Join(git("add", "--all"), git("write-tree")) }
	changes := 0
	change := func() error {
		content, err := os.ReadFile(file)
		changes++
		return errors.Join(err, os.WriteFile(file, fmt.Appendln(content, "// change", time.Now().UnixNano()), 0o600))
	}
	call := func(tool string, number int) string {
		return fmt.Sprintf(`,"tool_name":%q,"tool_use_id":"%[1]s-%d","tool_input":{"command":"./script"}`, tool, number)
	}
	if err := errors.Join(git("init"), snapshot()); err != nil {
		return nil, fmt.Errorf("make the shadow git: %w", err)
	}
	began := time.Now()
	err := s.send("PreToolUse", call("Bash", -1))
	first := time.Since(began).Seconds() * 1000
	err = errors.Join(err, s.send("PostToolUse", call("Bash", -1)))
	awaitCopies(s.home)
	ms, turnErr := inTurn(
		func(i int) error {
			return errors.Join(s.send("PreToolUse", call("Bash", i)), change(), s.send("PostToolUse", call("Bash", i)))
		},
		func(int) error { return errors.Join(snapshot(), change(), snapshot()) },
		func(i int) error {
			return errors.Join(s.send("PreToolUse", call("Read", i)), s.send("PostToolUse", call("Read", i)))
		},
	)
	diff, diffErr := exec.Command(b.Tooltrail, "diff", "last", "--dir", filepath.Join(s.home, ".tooltrail")).Output()
	missed := changes/2 - bytes.Count(diff, []byte("\n+// change"))
	return append(ms, first, float64(max(missed, -missed))), errors.Join(err, turnErr, diffErr, s.end())
}

// awaitCopies waits until the helper has stopped adding to file history, as the shadow git has had its first snapshot.
func awaitCopies(home string) {
	for size, last := int64(0), int64(-1); size != last; {
		time.Sleep(2 * time.Second)
		size, last = 0, size
		_ = filepath.WalkDir(filepath.Join(home, ".tooltrail", "history"), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil {
				if info, err := entry.Info(); err == nil {
					size += info.Size()
				}
			}
			return nil // files come and go
		})
	}
}
