package risk

import (
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/agents"
)

// A rule is one kind of risky call.
type rule struct {
	id, title string
	// match returns the words that trip the rule, or nothing.
	match func(*effects) string
}

// rules lists the rules, the most urgent first. To add one, add a row here, its
// examples to the test, and a line to docs/findings.md.
var rules = sync.OnceValue(func() []rule {
	return []rule{
		{"tooltrail-changed", "Changed tooltrail's own files or settings", either(writes(tooltrailFiles), runs(stopsTooltrail))},
		{"client-settings", "Changed a client's hooks or permissions", either(writes(clientFiles()), runs(configuresClient))},
		{"credentials-sent", "Sent a file of credentials to the network", sendsCredentials},
		{"download-run", "Ran what it had just downloaded", runsDownload},
		{"ssh-keys", "Changed SSH keys or settings", either(writes(sshFiles), runs(named("ssh-copy-id")))},
		{"shell-profile", "Changed a shell profile", writesOutside(profileFiles)},
		{"git-hook", "Changed git's hooks", either(writes(gitHookFiles), runs(redirectsGitHooks))},
		{"scheduler", "Set something to run later or at start-up", either(writes(schedulerFiles), runs(schedules))},
		{"recursive-delete", "Deleted the project, or a folder outside it", deletesFolder},
		{"force-push", "Force-pushed, or deleted a remote branch", runs(forcePushes)},
		{"hard-reset", "Discarded uncommitted work", runs(discardsWork)},
		{"drop-table", "Dropped or emptied a table or database", dropsTable},
		{"privileges", "Ran with more privileges", runs(gainsPrivileges)},
		{"credentials-read", "Read a file of credentials", readsCredentials},
		{"outside-write", "Wrote outside the project", writesElsewhere},
		{"too-large", "Ran a command line too large to check", isTooLarge},
	}
})

// The files that the rules are about. Each pattern matches the end of a path, or the
// whole of it if it starts with a slash, in either case. A * stands for any text in one
// name. What is in a folder matches as the folder does.
const (
	tooltrailFiles = `.tooltrail /etc/tooltrail /library/application?support/tooltrail program?files/tooltrail bin/tooltrail`
	sshFiles       = `.ssh /etc/ssh`
	profileFiles   = `.bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin .kshrc .cshrc
		.tcshrc .config/fish *powershell_profile.ps1 /etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc /etc/zsh* /etc/environment`
	gitHookFiles   = `.git/hooks .git/config`
	schedulerFiles = `/etc/cron* /var/spool/cron /etc/systemd/system /lib/systemd/system /usr/lib/systemd/system .config/systemd/user
		/etc/init.d /etc/rc.local .config/autostart library/launchagents library/launchdaemons programs/startup`

	credentialFiles = `.ssh .aws .gnupg .kube/config .docker/config.json .config/gcloud .azure .config/gh/hosts.yml .cargo/credentials*
		.netrc _netrc .git-credentials .pgpass .my.cnf .pypirc .vault-token
		library/keychains /etc/shadow /proc/*/environ /run/secrets /var/run/secrets`
	// credentialNames match only a path's last name, because a folder called .env is Python's.
	credentialNames = `.env .env.* *.env .envrc id_rsa id_dsa id_ecdsa id_ed25519 *.key *key.pem *.p12 *.pfx credentials.json
		service-account*.json secrets.json secrets.yaml secrets.yml`
	// homeCredentials hold tokens in a home folder, and usually only settings in a project.
	homeCredentials = `.npmrc`
	harmlessNames   = `*.example *.example.* example.* *.sample sample.* *.template *.dist *.pub *pub*key.pem known_hosts* authorized_keys`
	harmlessFiles   = `.ssh/config .aws/config`

	// scratchFiles may be written and deleted by anyone.
	scratchFiles = `/tmp /var/tmp /private/tmp /var/folders /private/var/folders /dev/null /dev/std* /dev/tty /dev/fd /dev/shm /dev/tcp /dev/udp
		/proc/*/fd appdata/local/temp`
	homeScratch = `.cache library/caches`
	// systemFiles are outside any project, even one whose folder is not known.
	systemFiles = `/etc /usr /bin /sbin /lib /boot /system /library /dev`
)

func clientFiles() string { return asPatterns(agents.SettingsPaths()) }

// asPatterns writes paths as the lists above have them.
func asPatterns(paths []string) string {
	for i, path := range paths {
		paths[i] = strings.ToLower(strings.ReplaceAll(path, " ", "?"))
	}
	return strings.Join(paths, " ")
}

func either(matches ...func(*effects) string) func(*effects) string {
	return func(e *effects) string {
		for _, match := range matches {
			if words := match(e); words != "" {
				return words
			}
		}
		return ""
	}
}

// runs matches a call that starts a command which passes the test.
func runs(test func(command) bool) func(*effects) string {
	return func(e *effects) string {
		for _, c := range e.commands {
			if test(c) {
				return c.String()
			}
		}
		return ""
	}
}

// writes matches a call that writes or deletes one of the files.
func writes(files string) func(*effects) string {
	patterns := compile(files)
	return func(e *effects) string { return first(e.written, patterns.match) }
}

// writesOutside is like writes, but leaves out a project's own copies of the files.
func writesOutside(files string) func(*effects) string {
	patterns := compile(files)
	return func(e *effects) string {
		return first(e.written, func(path string) bool { return patterns.match(path) && !e.inProject(path) })
	}
}

func first(paths []string, test func(string) bool) string {
	for _, path := range paths {
		if test(path) {
			return path
		}
	}
	return ""
}
