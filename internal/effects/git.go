package effects

import (
	"slices"
	"strings"
)

func gitPrograms() map[string]*program {
	// Each row gets its operands after the subcommand, in the folder that -C leads to.
	git := func(values string, read func(r *reading, operands []string)) *program {
		return &program{values: values, recursive: "-r", read: func(r *reading) {
			place := r.Place
			for _, folder := range r.Values("-C") {
				r.Place = r.In(folder)
			}
			read(r, r.After(1))
			r.Place = place
		}}
	}
	return map[string]*program{
		"git": {subcommands: true, values: "-C -c --git-dir --work-tree --namespace"},

		"git add, git stage":     git("--chmod", readGitAdd),
		"git commit":             git("-m -F --message --file --author --date --fixup", func(r *reading, paths []string) { r.add(Staged, paths...) }),
		"git rm":                 git("", readGitRemove),
		"git mv":                 git("", func(r *reading, paths []string) { r.add(Mentioned, paths...) }),
		"git clean":              git("-e --exclude", readGitClean),
		"git checkout":           git("-b -B --orphan", readGitCheckout),
		"git switch":             git("-c --create --force-create", func(*reading, []string) {}),
		"git restore":            git("-s --source", readGitRestore),
		"git worktree":           git("-b -B --reason", readGitWorktree),
		"git show, git cat-file": git("", readGitShow),
		"git diff, git blame":    git("-L -S -G", func(r *reading, paths []string) { r.add(Mentioned, paths...) }),
		"git branch, git tag":    {values: "-m -u"},
		"git push":               {values: "-o --push-option --repo --receive-pack --exec", read: readGitPush, sends: hasRemoteURL},

		"git clone, git fetch, git pull, git ls-remote": {values: "-b --branch --depth", sends: hasRemoteURL},
	}
}

// hasRemoteURL is true for the name of a remote too, which nearly always is on another host.
func hasRemoteURL(c *Command) bool {
	return !strings.Contains(c.Operand(1), "://") || !isLoopback(c.Operand(1))
}

func readGitAdd(r *reading, paths []string) {
	if !r.Has("-n --dry-run") {
		r.add(Staged, paths...)
	}
}

// readGitPush counts the files that the same line has added to git as sent.
func readGitPush(r *reading) {
	if r.Has("-n --dry-run") || !r.Spend(len(r.Files)) {
		return
	}
	for _, file := range r.Files {
		if file.Is(Staged) {
			r.carry(file)
		}
	}
}

func readGitRemove(r *reading, paths []string) {
	if !r.Has("--cached -n --dry-run") {
		r.addWithin(Deleted, min(r.extent(), Part), paths...) // git rm leaves untracked files
	}
}

func readGitClean(r *reading, paths []string) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	if !r.Has("-n --dry-run") {
		r.addWithin(Deleted, Part, paths...)
	}
}

func readGitCheckout(r *reading, operands []string) {
	if dashes := slices.Index(r.Args, "--"); dashes >= 0 {
		r.addWithin(Written, Part, r.Args[dashes+1:]...)
	} else if last := len(operands) - 1; last >= 0 && !r.Has("-b -B -t --track --orphan") && (last > 0 || looksLikePath(operands[0])) {
		r.addWithin(Written, Part, operands[min(last, 1):]...)
	}
}

// looksLikePath tells a file from a branch, a tag or a version, as far as its name can.
func looksLikePath(word string) bool {
	dot := strings.LastIndexByte(word, '.')
	hasExtension := dot >= 0 && dot+1 < len(word) && strings.Trim(word[dot+1:], "abcdefghijklmnopqrstuvwxyz") == "" && word[dot+1:] != "x"
	return hasExtension || strings.HasPrefix(word, ".") || strings.HasSuffix(word, "/") || word == "*"
}

func readGitRestore(r *reading, paths []string) {
	if !r.Has("-S --staged") || r.Has("-W --worktree") {
		r.addWithin(Written, Part, paths...)
	}
}

func readGitWorktree(r *reading, operands []string) {
	if len(operands) > 1 && operands[0] == "remove" && r.Has("-f --force") { // without --force, git removes only a clean work tree
		r.addWithin(Deleted, Part, operands[1:]...)
	}
}

func readGitShow(r *reading, objects []string) {
	for _, object := range objects {
		if _, name, isFile := strings.Cut(object, ":"); isFile {
			r.add(Read, name)
		}
	}
}
