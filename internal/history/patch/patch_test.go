package patch

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func asItIs(text string) string { return text }

// edited moves, removes and copies some runs of lines.
func edited(random *rand.Rand, lines []string) string {
	lines = slices.Clone(lines)
	for range 1 + random.IntN(6) {
		at, from, count := random.IntN(len(lines)-10), random.IntN(len(lines)-10), 1+random.IntN(8)
		switch random.IntN(3) {
		case 0:
			lines = slices.Delete(lines, at, at+count)
		case 1:
			lines = slices.Insert(lines, at, slices.Clone(lines[from:from+count])...)
		default:
			lines[at] = "changed " + lines[at]
		}
	}
	return strings.TrimSuffix(strings.Join(lines, ""), []string{"", "\n"}[random.IntN(2)])
}

func TestGitAppliesEachPatchAndMostlyWritesTheSame(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	source, _ := os.ReadFile("patch.go")
	dir, random, same := t.TempDir(), rand.New(rand.NewPCG(1, 2)), 0
	git := func(input string, args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "core.autocrlf=false"}, args...)...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
		output, _ := cmd.CombinedOutput() // a difference is a failure to git
		return string(output)
	}
	const rounds = 100
	for range rounds {
		now := edited(random, Lines(string(source)))
		_, _ = os.WriteFile(filepath.Join(dir, "old"), source, 0o600), os.WriteFile(filepath.Join(dir, "new"), []byte(now), 0o600)
		text, _ := Of(Side{"old", Regular, source}, Side{"old", Regular, []byte(now)}, asItIs)
		_, gits, _ := strings.Cut(git("", "diff", "--no-index", "old", "new"), "\n@@")
		if strings.HasSuffix(text, "\n@@"+gits) {
			same++
		}
		output := git(text, "apply")
		if applied, _ := os.ReadFile(filepath.Join(dir, "old")); string(applied) != now {
			t.Fatalf("%s\n%s", output, text)
		}
	}
	if t.Logf("%d of %d are git's own", same, rounds); same < rounds*8/10 {
		t.Error("too few")
	}
}

func FuzzCompare(f *testing.F) {
	f.Add("a\nb\na\n", "b\na\nb\nb")
	f.Fuzz(func(t *testing.T, a, b string) {
		old, now := strings.Split(a, ""), strings.Split(b, "")
		removed, added := Compare(old, now)
		unchanged := func(lines []string, changed []bool) (kept []string) {
			for i, line := range lines {
				if !changed[i] {
					kept = append(kept, line)
				}
			}
			return kept
		}
		if !slices.Equal(unchanged(old, removed), unchanged(now, added)) {
			t.Fatalf("the rest differs: %v, %v", removed, added)
		}
		if removed, _ := Compare(old, slices.Concat(old[:len(old)/2], []string{"a new line"}, old[len(old)/2:])); slices.Contains(removed, true) {
			t.Fatalf("adding a line has removed some: %v", removed)
		}
	})
}
