package cmdline

import (
	"slices"
	"strings"
	"testing"
)

// describe gives each command as name[args], with ? for an unknown name and ! for an opaque command.
func describe(script Script) string {
	var parts []string
	for _, c := range script.Commands {
		switch {
		case c.Opaque:
			parts = append(parts, "!")
		case c.Name == "":
			c.Name = "?"
			fallthrough
		default:
			parts = append(parts, c.Name+"["+strings.Join(c.Args, ",")+"]")
		}
	}
	return strings.Join(parts, " ")
}

func TestRead(t *testing.T) {
	for line, want := range map[string]string{
		"":                                     "",
		"# rm x":                               "",
		"a 1; b && c || d | e & f\ng":          "a[1] b[] c[] d[] e[] f[] g[]",
		"a 1\r\nb \\\n  2\r\n":                 "a[1] b[2]",
		`A=1 /usr/bin/"g"i\t 'pu'sh "a \"b\c"`: `git[push,a "b\c]`,
		`$'\x67it' $'a\tb'; "C:\bin\git.exe"`:  "git[a\tb] git[]",
		"if a; then (b); else { c; }; fi; for i in $(d); do e; done; f() { g; }; case x in x) h;; esac": "a[] b[] c[] d[] e[] g[] h[]",
		"echo $(a) `b` <(c) \"${x:-$(d)}\" >$(e)":                                                       "e[] a[] b[] c[] d[] echo[$(a),`b`,<(c),${x:-$(d)}]",
		"export A=$(a); [[ $(b) ]]; (( $(c) )); ! time d; [ -f x ]":                                     "a[] export[A=$(a)] b[] c[] d[] [[-f,x,]]",

		`git commit -m "never rm -rf /"; echo 'git push'`: "git[commit,-m,never rm -rf /] echo[git push]",
		"cat <<'EOF' >x\nrm $(a)\nEOF":                    "cat[]",
		"cat <<EOF\nrm $(a)\nEOF":                         "a[] cat[]",
		"command -v rm; sudo -l rm; bash -n x; sh x.sh":   "command[-v,rm] sudo[-l,rm] bash[-n,x] sh[x.sh]",
		"cat x | sh y.sh; sh <x.sh; trap - EXIT":          "cat[x] sh[y.sh] sh[] trap[-,EXIT]",

		"npx a@4 1; bunx @b/c; GIT.EXE; npm.cmd i; op run": "npx[a@4,1] a[1] bunx[@b/c] c[] git[] npm[i] op[run]",

		`$HOME/bin/a 1; "$(b)"/c; ~/d`: "a[1] b[] c[] d[]",
		`"$X" 1; gi? 2; g[i]t; a$'\e'`: "?[1] ?[2] ?[] ?[]",
		`$X 1; "$@"; $(a); {b,c}`:      "! ! a[] ! !",
		`sh -c "$X"; eval "$Y"`:        "sh[-c,$X] ! eval[$Y] !",
		"a | sh; bash <(b); . <(c)":    "a[] sh[] ! b[] bash[<(b)] ! c[] .[<(c)] !",
		"a | (sudo -s); a|xargs sh -c": "a[] sudo[-s] ! a[] xargs[sh,-c] sh[-c] !",
		`find . -exec {} \;`:           "find[.,-exec,{},;] ?[]",
		"a\nb 'c":                      "a[] !",
	} {
		if got := describe(Read(line)); got != want {
			t.Errorf("%q\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestReadResolvesOnlyTheVariablesThatAreSure(t *testing.T) {
	for line, want := range map[string]string{
		`PY=python3; $PY --version`:                "python3[--version]",
		`export D="a b"; x $D "$D" ${D}/c`:         `export[D="a b"] x[a,b,a b,a b/c]`,
		`cd x && D=~/y && E=$D/z && rm "$E"`:       "cd[x] rm[~/y/z]",
		`D=; rm $D $D/*`:                           "rm[/*]",
		`P=$HOME/bin/x; $P; T=$(a); rm "$T"; $T`:   "x[] a[] rm[$(a)] !",
		`for f in a b{1,2}; do rm -f $f; done; $f`: "rm[-f,a] rm[-f,b1] rm[-f,b2] !",
		`if a; then X=b; $X; fi; $X`:               "a[] b[] !",
		`cp .env{,.bak} {1..3}`:                    "cp[.env,.env.bak,{1..3}]",

		`X=ls $X`:                    "!",
		`a && X=ls; $X`:              "a[] !",
		`a || X=ls && $X`:            "a[] !",
		`X=ls | $X`:                  "!",
		`(X=ls); $X`:                 "!",
		`X=ls & $X`:                  "!",
		`X=ls; a && X=rm; $X`:        "a[] !",
		`f() { X=rm; }; X=ls; f; $X`: "f[] !",
		`X=ls; read X; $X`:           "read[X] !",
		`X=ls; : ${X:=rm}; $X`:       ":[${X:=rm}] !",
		`X=ls; ${X/l/p}`:             "!",
		`X='r?'; $X`:                 "!",
		`IFS=,; X=rm,a; $X`:          "!",
		`declare -u X=ls; $X`:        "declare[-u,X=ls] !",
		`X=ls; sh -c '$X'`:           "sh[-c,$X] !",
		`for f in $(a); do $f; done`: "a[] !",
	} {
		if got := describe(Read(line)); got != want {
			t.Errorf("%q\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestReadSeesThroughWhatStartsACommand(t *testing.T) {
	for _, line := range []string{
		"sudo CMD", "sudo -Eu root -- CMD", "sudo --user root A=1 CMD", "sudo -uroot -i CMD", "doas -u root CMD",
		"env CMD", "env -i -u X - A=1 B=$C CMD", "/usr/bin/env -S 'A=1 CMD'", "command -p CMD", "exec -a x CMD", "nohup nice -n 5 CMD &",
		"timeout -s KILL 5s CMD", "timeout --signal=KILL 5 stdbuf -oL CMD", `\time -f %e CMD`, "time -p CMD", "flock -w 1 x CMD", "flock x -c 'CMD'",
		"echo | xargs -n 1 -I{} CMD", `find . -name x -exec true {} + -execdir CMD \;`, "watch -n 1 'CMD'", "ssh -p 22 host -t CMD", "su - root -c 'CMD'",
		"sh -c 'CMD'", `bash -euo pipefail -lc "cd $DIR && CMD"`, "bash +e --norc -c -- 'CMD'", `sudo sh -c "env zsh -c 'CMD'"`, "eval 'CMD'", "trap 'CMD' EXIT",
		"bash <<EOF\nCMD\nEOF", "bash <<-'EOF'\n\tCMD\n\tEOF\ntrue", "sh -s x <<< 'CMD'", "ssh host <<EOF\nCMD\nEOF", "alias p='CMD'", "cmd /C CMD", "pwsh -Command 'CMD'",
		"cmd //c CMD", "wsl -d Ubuntu -e CMD", "pkexec --user x CMD", "runuser -u x -- CMD", "runuser -l x -c 'CMD'", "fish --command 'CMD'",
		"npx -y -p x CMD", "npx -c 'CMD'", "npm exec -- CMD", "uv run --with x --frozen CMD", "bundle exec CMD", "direnv exec . CMD",
		"aws-vault exec prod --duration 1h -- CMD", "op run --env-file x -- CMD", "pnpm --filter web exec CMD", "yarn workspace web exec CMD", "npm -w web exec -- CMD",
		"docker exec -it -u root db CMD", "docker compose -f a.yml exec -T db sh -c 'CMD'", "kubectl -n a exec b -c c -- CMD", "conda run -n a CMD", "cross-env A=1 CMD",
		"git submodule foreach --recursive CMD", `G="CMD"; $G`,
	} {
		script := Read(strings.ReplaceAll(line, "CMD", "git push --force"))
		if got := describe(script); !strings.Contains(" "+got, " git[push,--force]") || strings.ContainsAny(got, "!?") {
			t.Errorf("%q gives %s", line, got)
		}
	}
}

func TestReadNotesRedirectionsAndPipes(t *testing.T) {
	script := Read("a <in 2>&1 | sudo b >>~/.bashrc; { c; } &>'o t'")
	piped := slices.DeleteFunc(slices.Clone(script.Commands), func(c Command) bool { return !c.Piped })
	if !slices.Equal(script.Reads, []File{{Name: "in"}}) || !slices.Equal(script.Writes, []Write{{File{Name: "~/.bashrc"}, true, 0, 3}, {File{Name: "o t"}, false, 3, 4}}) || describe(Script{Commands: piped}) != "sudo[b] b[]" {
		t.Errorf("got %+v", script)
	}
}

func TestReadFollowsTheFolder(t *testing.T) {
	for line, want := range map[string]string{
		"x >f":                     "",
		"cd a && cd -P ../b; x >f": "a/../b",
		"cd a; cd; x >f":           "~",
		"cd a; cd /b; x >f":        "/b",
		"cd a; cd -; x >f":         "$OLDPWD",
		"D=a && cd $D; x >f":       "a",
		"env -C a y; x >f":         "",
		"cd a; (cd b); y $(cd c); sh -c 'cd d'; x >f": "a",
	} {
		script := Read(line)
		if got := script.Commands[len(script.Commands)-1].Dir; got != want || script.Writes[0].Dir != want {
			t.Errorf("%q gives %+v, want the folder %q", line, script, want)
		}
	}
}

func TestWhatIsOverALimitIsOpaque(t *testing.T) {
	for name, line := range map[string]string{
		"size":          "a " + strings.Repeat("b", maxBytes),
		"prefixes":      strings.Repeat("sudo ", maxDepth) + "a",
		"evals":         strings.Repeat("eval $(", 25) + "a" + strings.Repeat(")", 25),
		"substitutions": strings.Repeat("a $(", 3000) + strings.Repeat(")", 3000),
		"variables":     "a=" + strings.Repeat("a", 1e5) + "; x" + strings.Repeat(" $a", 1e3),
		"nesting":       strings.Repeat("( ", 20000) + "a" + strings.Repeat(" )", 20000),
	} {
		if script := Read(line); !script.TooLarge || !slices.ContainsFunc(script.Commands, func(c Command) bool { return c.Opaque }) {
			t.Errorf("%s: nothing is opaque, or it does not say why", name)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, line := range []string{"sudo -u a env -S 'b c' | sh", "bash <<E\n`a \\`b\\``\nE", `find -exec \; -exec {} +`, "su -c", "x=$'\\x' a{b,c} >&2"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		// A shell runs a script's first line, whatever follows.
		if commands := Read("first\n" + line).Commands; len(line) < 1000 && !slices.ContainsFunc(commands, func(c Command) bool { return c.Name == "first" }) {
			t.Errorf("%q hides the line before it: %+v", line, commands)
		}
		for _, c := range Read(line).Commands {
			if strings.Contains(c.Name, "/") || c.Opaque && c.Name != "" {
				t.Errorf("got %+v", c)
			}
		}
	})
}
