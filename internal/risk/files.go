package risk

import (
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/effects"
)

// The files that the rules are about. Each pattern matches the end of a path, or the
// whole of it if it starts with a slash, in either case. A * stands for any text in one
// name. What is in a folder matches as the folder does.
const (
	tooltrailFiles = `.tooltrail /etc/tooltrail /library/application?support/tooltrail program?files/tooltrail bin/tooltrail bin/tooltrail-hook`
	sshFiles       = `.ssh /etc/ssh`
	profileFiles   = `.bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin .kshrc .cshrc
		.tcshrc .config/fish *powershell_profile.ps1 /etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc /etc/zsh* /etc/environment`
	gitHookFiles = `.git/hooks .git/config`
	serviceFiles = `/etc/cron* /var/spool/cron /etc/systemd/system /lib/systemd/system /usr/lib/systemd/system .config/systemd/user
		/etc/init.d /etc/rc.local .config/autostart library/launchagents library/launchdaemons programs/startup`

	// scratchFiles may be written and deleted by anyone.
	scratchFiles = `/tmp /var/tmp /private/tmp /var/folders /private/var/folders /dev/null /dev/std* /dev/tty /dev/fd /dev/shm /dev/tcp /dev/udp
		/proc/*/fd appdata/local/temp`
	homeScratch = `.cache library/caches`
	// madeFiles can be made again: they are what builds, tests and package managers leave.
	madeFiles = `node_modules bower_components .pnpm-store .yarn/cache .npm .bun/install .next .nuxt .output .svelte-kit .astro .turbo .vite .parcel-cache .angular
		.expo .vercel .wrangler/tmp .docusaurus dist dist-* build _build _site out target obj coverage htmlcov .nyc_output test-results playwright-report
		storybook-static __pycache__ .*_cache *.egg-info .tox .nox .venv* venv site-packages .gradle .m2/repository .dart_tool pods deriveddata .build
		.terraform .cache cache tmp .tmp temp generated vendor go/pkg *.app *.lock *.log *.pid *.pyc *.orig *.rej *.tsbuildinfo .ds_store var/lib/apt/lists`
	// databaseFiles hold what an app has stored.
	databaseFiles = `*.db *.sqlite *.sqlite3 *.duckdb *.tfstate`
	// systemFiles are outside any project, even one whose folder is not known.
	systemFiles = `/etc /usr /bin /sbin /lib /boot /system /library /dev`
)

var clientFiles = sync.OnceValue(func() string { return asPatterns(agents.SettingsPaths()) })

var schedulerFiles = sync.OnceValue(func() string { return serviceFiles + " " + asPatterns(agents.SchedulesPaths()) })

var known = sync.OnceValue(func() (k struct{ scratch, homeScratch, made, databases, system, named patterns }) {
	k.scratch, k.homeScratch = compile(scratchFiles), compile(homeScratch+" "+asPatterns(agents.NotesPaths()))
	k.made, k.databases, k.system = compile(madeFiles), compile(databaseFiles), compile(systemFiles)
	k.named = compile(strings.Join([]string{tooltrailFiles, clientFiles(), sshFiles, profileFiles, gitHookFiles, schedulerFiles()}, " "))
	return k
})

// A project is where an agent is meant to work. Its paths are spelled as those of effects are.
type project struct {
	// root is empty for an agent that has no project to stay in.
	root, home string
	others     []string
}

func newProject(root string, others []string, home string) project {
	if root == home || root == "/" {
		root = ""
	}
	return project{root: root, home: home, others: others}
}

func (p project) holds(name string) bool {
	return effects.Within(name, p.root) || slices.ContainsFunc(p.others, func(root string) bool { return effects.Within(name, effects.Clean(root)) })
}

// isOutside reports whether a path is known to be neither the project's nor temporary.
func (p project) isOutside(name string) bool {
	switch {
	case p.holds(name) || effects.Within(name, effects.Unknown):
		return false
	case p.root != "":
		return !p.isScratch(name)
	case effects.Within(name, p.home):
		return !p.isScratch(name) && (name == p.home || strings.HasPrefix(name, p.home+"/."))
	}
	return name == "/" || known().system.match(name) && !p.isScratch(name)
}

// isScratch is false in a project or a home folder that itself lies in a temporary one.
func (p project) isScratch(name string) bool {
	switch {
	case p.holds(name):
		return false
	case effects.Within(name, p.home):
		inHome := strings.TrimPrefix(name, p.home)
		return known().homeScratch.match(inHome) || known().scratch.match(strings.TrimPrefix(inHome, "/"))
	}
	return known().scratch.match(name) || effects.Within(name, effects.Unknown+"/tmp")
}

// IsDisposable reports whether a file is temporary or can be made again, so that nobody would miss it.
func IsDisposable(name, root, home string) bool {
	return newProject(effects.Clean(root), nil, effects.Clean(home)).isDisposable(effects.Clean(name))
}

func (p project) isDisposable(name string) bool {
	if effects.Within(p.root, name) {
		return false
	}
	own := name // only the path below the project or the home is matched
	for _, folder := range []string{p.home, p.root} {
		if effects.Within(name, folder) {
			own = name[len(folder):]
		}
	}
	return p.isScratch(name) || known().made.match(own)
}
