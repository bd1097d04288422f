package cmdline

import (
	"slices"
	"strings"
)

// A prefix is a program that starts the command which follows its own options.
type prefix struct {
	// short has the letters of the options that take a value, and long their names, between spaces.
	short, long string
	// operands is how many words come between the options and the command.
	operands int
	// inert has the letters of the options with which it starts nothing.
	inert string
	// joins is set if it joins the command's words and gives them to a shell.
	joins bool
	// dashes is set if the command comes after --, whatever is before that.
	dashes bool
	// packaged is set if the command's name can end in a version, as in wrangler@4.
	packaged bool
	// chdir has the names of the options that give the command's folder, between spaces.
	chdir string
	// remote is set if the command runs on another host or in a container.
	remote bool
}

// groupNamed returns the options that a program takes before its subcommand.
func groupNamed(name string) prefix {
	switch name {
	case "pnpm":
		return prefix{short: "CF", long: " dir filter filter-prod reporter workspace-concurrency ", chdir: " C dir "}
	case "npm":
		return prefix{short: "w", long: " prefix registry workspace "}
	case "yarn", "bun":
		return prefix{long: " cwd filter ", chdir: " cwd "}
	case "yarn workspace":
		return prefix{operands: 1}
	case "uv", "poetry":
		return prefix{short: "CP", long: " cache-dir color config-file directory project ", chdir: " C directory "}
	case "docker", "podman":
		return prefix{short: "cHl", long: " config connection context host log-level "}
	case "docker compose", "docker-compose", "podman compose":
		return prefix{short: "fp", long: " ansi env-file file parallel profile progress project-directory project-name "}
	case "kubectl", "oc":
		return prefix{short: "nsv", long: " as cluster context kubeconfig namespace request-timeout server token user "}
	}
	return prefix{}
}

// prefixNamed looks a prefix up by its program's name, or by the name and a subcommand.
func prefixNamed(name string) (prefix, bool) {
	switch name {
	case "aws-vault exec", "doppler run", "dotenvx run", "infisical run", "mise exec", "mise x", "op run", "dotenv":
		return prefix{dashes: true}, true
	case "bundle exec", "pipenv run", "poetry run", "pnpm exec", "yarn exec", "yarn workspace exec", "pdm run", "hatch run", "rye run", "rbenv exec", "pyenv exec", "cross-env":
		return prefix{}, true
	case "conda run", "mamba run", "micromamba run":
		return prefix{short: "np", long: " cwd name prefix ", chdir: " cwd "}, true
	case "railway run":
		return prefix{short: "es", long: " environment service "}, true
	case "heroku run":
		return prefix{short: "aers", long: " app env remote size type ", remote: true}, true
	case "docker exec", "docker container exec", "podman exec":
		return prefix{short: "euw", long: " detach-keys env env-file user workdir ", operands: 1, chdir: " w workdir ", remote: true}, true
	case "docker compose exec", "docker compose run", "docker-compose exec", "docker-compose run", "podman compose exec", "podman compose run":
		return prefix{short: "elpuvw", long: " entrypoint env index label name publish user volume workdir ", operands: 1, chdir: " w workdir ", remote: true}, true
	case "kubectl exec", "oc exec":
		return prefix{dashes: true, remote: true}, true
	case "git submodule foreach":
		return prefix{joins: true}, true
	case "npx", "bunx", "bun x", "pnpx", "npm x", "npm exec", "pnpm dlx", "yarn dlx":
		return prefix{short: "cpw", long: " call package prefix registry workspace ", packaged: true}, true
	case "uv run", "uvx":
		return prefix{short: "fipPw", packaged: name == "uvx", chdir: " directory ", long: " config-file default-index directory env-file extra extra-index-url find-links from group " +
			"index index-url no-extra no-group only-group package project python with with-editable with-requirements "}, true
	case "direnv exec":
		return prefix{operands: 1}, true
	case "pkexec", "run0":
		return prefix{short: "Dgu", long: " chdir group setenv user "}, true
	case "wsl":
		return prefix{short: "du", long: " cd distribution user "}, true
	case "builtin", "busybox", "nohup", "noglob", "setsid", "unbuffer", "chronic":
		return prefix{}, true
	case "caffeinate":
		return prefix{short: "tw"}, true
	case "chroot":
		return prefix{long: " groups userspec ", operands: 1}, true
	case "command":
		return prefix{inert: "vV"}, true
	case "doas":
		return prefix{short: "Cu"}, true
	case "env":
		return prefix{short: "aCPSu", long: " argv0 chdir split-string unset ", chdir: " C chdir "}, true
	case "eval":
		return prefix{joins: true}, true
	case "exec":
		return prefix{short: "a"}, true
	case "flock":
		return prefix{short: "Ew", long: " conflict-exit-code timeout wait ", operands: 1}, true
	case "ionice":
		return prefix{short: "cn", long: " class classdata ", inert: "pPu"}, true
	case "nice":
		return prefix{short: "n", long: " adjustment "}, true
	case "ssh":
		return prefix{short: "BbcDEeFIiJLlmOoPpQRSWw", operands: 1, joins: true, remote: true}, true
	case "stdbuf":
		return prefix{short: "eio", long: " error input output "}, true
	case "strace":
		return prefix{short: "abeEIoOpPsSuX"}, true
	case "sudo":
		return prefix{short: "CDghpRrTtUu", long: " chdir chroot close-from command-timeout group host other-user prompt role type user ", chdir: " D chdir ", inert: "el"}, true
	case "taskset":
		return prefix{operands: 1, inert: "p"}, true
	case "time":
		return prefix{short: "fo", long: " format output "}, true
	case "timeout", "gtimeout":
		return prefix{short: "ks", long: " kill-after signal ", operands: 1}, true
	case "watch":
		return prefix{short: "nq", long: " equexit interval ", joins: true}, true
	case "xargs":
		return prefix{short: "adEIJLnPs", long: " arg-file delimiter max-args max-chars max-procs process-slot-var "}, true
	}
	return prefix{}, false
}

// An option is a short option's letter or a long one's name, with its value.
type option struct{ name, value string }

func hasOption(options []option, names ...string) bool {
	return slices.ContainsFunc(options, func(o option) bool { return slices.Contains(names, o.name) })
}

// options reads options as getopt does, up to the first other word.
func (p prefix) options(args []word) (options []option, rest []word) {
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		text := args[0].text
		args = args[1:]
		if text == "--" {
			break
		}
		needsNext := false
		if name, isLong := strings.CutPrefix(text, "--"); isLong {
			name, value, joined := strings.Cut(name, "=")
			options, needsNext = append(options, option{name, value}), !joined && strings.Contains(p.long, " "+name+" ")
		} else {
			for i := 1; i < len(text); i++ {
				options = append(options, option{name: text[i : i+1]})
				if strings.Contains(p.short, text[i:i+1]) {
					options[len(options)-1].value, needsNext = text[i+1:], i+1 == len(text)
					break
				}
			}
		}
		if needsNext && len(args) > 0 {
			options[len(options)-1].value, args = args[0].text, args[1:]
		}
	}
	return options, args
}

// started lists the commands that a program starts because of its arguments.
func (r *reader) started(name string, args []word, in input) {
	switch name {
	case "sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "fish":
		dir := r.Dir
		r.shell(args, in)
		r.Dir = dir
	case "cd", "pushd", "popd":
		r.changeDir(name, args)
	case "source", ".":
		r.scriptFile(args[:min(len(args), 1)], in)
	case "su", "runuser", "script":
		if options, rest := (prefix{short: "cgGsu", long: " user "}).options(args); name == "runuser" && hasOption(options, "u", "user") {
			r.command(rest, in)
		} else {
			r.commandOption(args, in)
		}
	case "trap":
		if _, rest := (prefix{}).options(args); len(rest) > 1 && !strings.HasPrefix(args[0].text, "-") {
			r.script(rest[0].text, input{})
		}
	case "alias":
		for _, arg := range args {
			_, definition, _ := strings.Cut(arg.text, "=")
			r.script(definition, input{})
		}
	case "find":
		r.find(args, in)
	case "cmd", "powershell", "pwsh": // their simple command lines parse as bash too
		isFlag := func(w word) bool {
			return slices.Contains([]string{"/c", "//c", "/k", "-c", "-command"}, strings.ToLower(w.text))
		}
		if at := slices.IndexFunc(args, isFlag); at >= 0 {
			r.script(strings.Join(texts(args[at+1:]), " "), in)
		}
	default:
		place := r.Place
		r.subcommand(name, args, in)
		if name != "eval" && name != "builtin" && name != "command" { // only these three run a cd in the shell itself
			r.Place = place
		}
	}
}

// subcommand looks for a prefix in a program's name, with up to two of its subcommands.
func (r *reader) subcommand(name string, args []word, in input) {
	for range 3 {
		if p, ok := prefixNamed(name); ok {
			r.prefixed(name, p, args, in)
			return
		}
		group := groupNamed(name)
		options, rest := group.options(args)
		if len(rest) <= group.operands {
			return
		}
		r.followDir(group, options)
		name, args = name+" "+rest[group.operands].text, rest[group.operands+1:]
	}
}

func (r *reader) followDir(p prefix, options []option) {
	for _, o := range options {
		if strings.Contains(p.chdir, " "+o.name+" ") {
			r.enter(o.value)
		}
	}
}

func (r *reader) prefixed(name string, p prefix, args []word, in input) {
	options, rest := p.options(args)
	if p.remote {
		r.Place = Elsewhere
	}
	r.followDir(p, options)
	opensShell := name == "ssh"
	for _, o := range options {
		switch {
		case len(o.name) == 1 && strings.Contains(p.inert, o.name):
			return
		case name == "env" && (o.name == "S" || o.name == "split-string"):
			r.script("env "+o.value+" "+strings.Join(texts(rest), " "), in)
			return
		case (name == "npx" || name == "npm exec") && (o.name == "c" || o.name == "call"):
			r.script(o.value, in)
			return
		case name == "sudo" && slices.Contains([]string{"s", "i", "shell", "login"}, o.name):
			opensShell = true
		}
	}
	rest = rest[min(p.operands, len(rest)):]
	if p.dashes {
		rest = nil
		if at := slices.IndexFunc(args, func(w word) bool { return w.text == "--" }); at >= 0 {
			rest = args[at+1:]
		}
	}
	if p.packaged && len(rest) > 0 {
		if at := strings.LastIndex(rest[0].text, "@"); at > 0 && rest[0].computedTo == 0 {
			rest = append([]word{{text: rest[0].text[:at]}}, rest[1:]...)
		}
	}
	if name == "ssh" { // ssh takes options after the host too
		_, rest = p.options(rest)
	}
	for (name == "env" || name == "sudo" || name == "cross-env") && len(rest) > 0 && isAssignment(rest[0].text) {
		rest = rest[1:]
	}
	switch {
	case len(rest) == 0 && opensShell:
		r.scriptFile(nil, in)
	case name == "flock" && len(rest) > 0 && strings.HasPrefix(rest[0].text, "-"):
		r.commandOption(rest, in)
	case p.joins:
		r.script(strings.Join(texts(rest), " "), in)
	case name == "xargs":
		r.command(rest, input{from: in.from})
	default:
		r.command(rest, in)
	}
}

func isAssignment(text string) bool {
	name, _, assigns := strings.Cut(text, "=")
	return assigns && !strings.ContainsAny(name, "$`")
}

func (r *reader) shell(args []word, in input) {
	args = slices.Clone(args)
	for i := 0; i < len(args) && strings.IndexAny(args[i].text, "-+") == 0; i++ {
		args[i].text = "-" + args[i].text[1:] // +o takes a value as -o does
	}
	options, rest := prefix{short: "oO", long: " init-file rcfile "}.options(args)
	switch {
	case hasOption(options, "n", "version"):
	// The script comes from xargs or find, so it cannot be read.
	case hasOption(options, "c", "command") && (len(rest) == 0 || rest[0].text == "{}"):
		r.opaque()
	case hasOption(options, "c", "command"):
		r.script(rest[0].text, in)
	case hasOption(options, "s"):
		r.scriptFile(nil, in)
	default:
		r.scriptFile(rest[:min(len(rest), 1)], in)
	}
}

// scriptFile follows a shell that runs the file which is named, or without one its input.
func (r *reader) scriptFile(file []word, in input) {
	readsInput := len(file) == 0 || file[0].text == "/dev/stdin"
	switch {
	case readsInput && in.text != nil:
		r.script(*in.text, input{})
	case readsInput && in.piped, !readsInput && file[0].process:
		r.opaque()
	}
}

// commandOption follows a program that gives the value of -c to a shell.
func (r *reader) commandOption(args []word, in input) {
	for len(args) > 0 {
		options, rest := prefix{short: "c", long: " command "}.options(args)
		for _, o := range options {
			if o.name == "c" || o.name == "command" {
				r.script(o.value, in)
				return
			}
		}
		args = rest[min(len(rest), 1):]
	}
	r.scriptFile(nil, in)
}

func (r *reader) find(args []word, in input) {
	start := -1
	for i, arg := range args {
		switch {
		case start < 0 && slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, arg.text):
			start = i + 1
		case start >= 0 && (arg.text == ";" || arg.text == "+" && args[i-1].text == "{}"):
			if args[start].text == "{}" {
				args[start].computedTo = len("{}")
			}
			r.command(args[start:i], input{from: in.from})
			start = -1
		}
	}
}
