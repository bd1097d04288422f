package effects

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/internal/glob"
)

func networkPrograms() map[string]*program {
	always := func(*Command) bool { return true }
	toFirstOperand := func(c *Command) bool { return !isLoopback(c.Operand(0)) }
	return map[string]*program{
		"curl": {
			values: curlData + ` -A -b -C -e -E -F -H -K -m -P -Q -r -t -u -U -w -x -X -y -Y -z --aws-sigv4 --cacert --capath --cert --config --connect-timeout
				--connect-to --continue-at --cookie --data-raw --form --form-string --header --interface --key --limit-rate --max-filesize --max-redirs --max-time
				--netrc-file --noproxy --oauth2-bearer --output-dir --pass --proto --proto-redir --proxy --proxy-user --range --referer --request --resolve --retry
				--retry-delay --retry-max-time --socks5 --socks5-hostname --tls-max --unix-socket --url --user --user-agent --write-out`,
			readOptions: "-T --upload-file", writeOptions: "-o -c -D --output --cookie-jar --dump-header --stderr --trace --trace-ascii",
			read: readCurl, sends: toAnyAddress("--url -x --proxy --socks5 --socks5-hostname --resolve --connect-to -K --config"),
		},
		"wget": {
			values: `-A -B -D -e -i -l -P -Q -R -t -T -U -w --body-data --directory-prefix --execute --header --input-file --method --password --post-data
				--timeout --tries --user --user-agent`,
			readOptions: "--post-file --body-file", writeOptions: "-a -o -O --append-output --output-document --output-file",
			read: func(r *reading) { r.add(Touched, r.Values("-P --directory-prefix")...) }, sends: toAnyAddress("-i --input-file"),
		},
		"http, https, xh": {values: "-a -A -p --auth --auth-type --print --session --timeout --verify", writeOptions: "-o --output", read: readHTTPie, sends: httpieSends},
		"iwr, irm, invoke-webrequest, invoke-restmethod": {
			style: words, values: "-body -contenttype -headers -method -uri", readOptions: "-infile", writeOptions: "-outfile", sends: toAnyAddress("-uri"),
		},
		"nc, ncat, netcat, telnet":    {values: "-c -e -i -I -m -M -O -p -P -q -s -T -V -w -W -x -X", sends: func(c *Command) bool { return c.Has("-l -x") || toFirstOperand(c) }},
		"socat":                       {read: readSocat, sends: socatSends},
		"ssh, sftp, ftp":              {values: "-b -B -c -D -e -E -F -i -I -J -l -L -m -o -O -p -P -Q -R -S -w -W", sends: toFirstOperand},
		"dig, nslookup, host, ping":   {sends: always},
		"mail, mailx, sendmail, mutt": {values: "-b -c -s", readOptions: "-A --attach", sends: always},

		"scp": {values: "-c -D -F -i -J -l -o -P -S -X", recursive: "-r", read: copiesAcross(0)},
		"rsync": {
			values: `-B -e -f -M -T --backup-dir --bwlimit --chmod --chown --compare-dest --copy-dest --exclude --exclude-from --files-from --filter --include
				--include-from --link-dest --log-file --max-size --min-size --out-format --partial-dir --password-file --port --rsh --rsync-path --suffix --temp-dir --timeout`,
			recursive: "-a -r --archive --recursive", read: readRsync,
		},
		"aws, gcloud":    {operands: Mentioned, values: "--acl --endpoint-url --exclude --include --profile --project --region", read: readCloud(1)},
		"gsutil, rclone": {operands: Mentioned, values: "-h --config --exclude --include", read: readCloud(0)},
		"gh": {
			operands: Mentioned, values: "-b -d -f -F -H -R -t -X --body --desc --field --header --method --raw-field --repo --title",
			readOptions: "--body-file --env-file --input --notes-file", read: readGitHub, sends: always,
		},
	}
}

// isLoopback reports whether an address, which may be a URL, is surely on this machine.
func isLoopback(address string) bool {
	if _, rest, hasScheme := strings.Cut(address, "://"); hasScheme && !strings.ContainsAny(address[:len(address)-len(rest)-len("://")], "/?") {
		address = rest
	}
	if end := strings.IndexAny(address, `/?#\`); end >= 0 {
		address = address[:end]
	}
	host := address[strings.LastIndexByte(address, '@')+1:]
	if inner, _, bracketed := strings.Cut(strings.TrimPrefix(host, "["), "]"); bracketed && host[0] == '[' {
		host = inner
	} else if strings.Count(host, ":") == 1 {
		host, _, _ = strings.Cut(host, ":")
	}
	host = strings.ToLower(host)
	ip, _ := netip.ParseAddr(host) // a host name gives the zero address, which fails both tests
	return ip.IsLoopback() || ip.IsUnspecified() || host == "localhost" || strings.HasSuffix(host, ".localhost") || host == "host.docker.internal"
}

// IsElsewhere reports whether an address may be on another host.
func IsElsewhere(address string) bool {
	return !isLoopback(address) && !strings.HasPrefix(address, "file:")
}

// toAnyAddress is for a program whose operands are addresses, as are the values of some options.
func toAnyAddress(options string) func(*Command) bool {
	return func(c *Command) bool {
		return !c.Has("--unix-socket") && slices.ContainsFunc(slices.Concat(c.Operands, c.Values(options)), IsElsewhere)
	}
}

// curlData are curl's options that take text, or a file's name after @.
const curlData = "-d --data --data-ascii --data-binary --json --data-urlencode --url-query"

func readCurl(r *reading) {
	for _, o := range r.options {
		name, rest, _ := strings.Cut(o.value, "=")
		switch {
		case glob.IsListed("--data-urlencode --url-query", o.name): // name@file, unless = comes first
			if at := strings.IndexByte(name, '@'); at >= 0 {
				r.add(Read, o.value[at+1:])
			}
		case glob.IsListed(curlData+" -H --header", o.name) && strings.HasPrefix(o.value, "@"):
			r.add(Read, o.value[1:])
		case glob.IsListed("-F --form", o.name) && strings.IndexAny(rest, "@<") == 0:
			file, _, _ := strings.Cut(rest[1:], ";")
			r.add(Read, strings.Trim(file, `"`))
		}
	}
	for _, address := range r.Operands {
		if file, isFile := strings.CutPrefix(address, "file://"); isFile {
			r.add(Read, file)
		}
	}
}

// httpieItems returns HTTPie's address, and the fields that follow it.
func (c *Command) httpieItems() (address string, items []string) {
	if glob.IsListed("GET POST PUT PATCH DELETE HEAD OPTIONS", strings.ToUpper(c.Operand(0))) {
		return c.Operand(1), c.After(2)
	}
	return c.Operand(0), c.After(1)
}

func readHTTPie(r *reading) {
	_, items := r.httpieItems()
	for _, item := range items {
		if name, file, found := strings.Cut(item, "@"); found && !strings.ContainsAny(strings.TrimRight(name, ":="), ":=") {
			r.add(Read, file)
		}
	}
}

func httpieSends(c *Command) bool {
	address, _ := c.httpieItems()
	return !strings.HasPrefix(address, ":") && !isLoopback(address) // :3000 is short for localhost:3000
}

func readSocat(r *reading) {
	if kind, rest, _ := strings.Cut(r.Operand(0), ":"); glob.IsListed("file open gopen", strings.ToLower(kind)) {
		file, _, _ := strings.Cut(rest, ",")
		r.add(Read, file)
	}
}

func socatSends(c *Command) bool {
	return slices.ContainsFunc(c.Operands, func(address string) bool {
		kind, rest, _ := strings.Cut(strings.ToLower(address), ":")
		return (strings.HasPrefix(kind, "tcp") || strings.HasPrefix(kind, "udp") || strings.HasPrefix(kind, "openssl")) && !isLoopback(rest)
	})
}

// remotePath returns the path in a word of a copy that is host:path or a bucket's URL.
func remotePath(word string) (name string, isRemote bool) {
	host, name, found := strings.Cut(word, ":")
	return name, found && len(host) > 1 && !strings.ContainsAny(host, "/{")
}

// copiesAcross is for a copy of which either side may be on another host. It skips some subcommands.
func copiesAcross(skipped int) func(*reading) {
	return func(r *reading) {
		operands := r.After(skipped)
		if len(operands) < 2 {
			return
		}
		sources, target := slices.Clone(operands[:len(operands)-1]), operands[len(operands)-1]
		for i, source := range sources {
			if name, isRemote := remotePath(source); isRemote {
				sources[i] = name
			} else {
				r.addWithin(Read, r.extent(), source)
			}
		}
		name, isRemote := remotePath(target)
		if !isRemote {
			r.addTarget(sources, target)
			return
		}
		if host, _, _ := strings.Cut(target, ":"); !isLoopback(host) {
			r.send()
		}
		if !strings.HasPrefix(name, "//") { // a name with // is in a bucket, not on a host
			r.Place = cmdline.Elsewhere
			r.addTarget(sources, name)
		}
	}
}

func readRsync(r *reading) {
	if r.Has("-n --dry-run --list-only") || len(r.Operands) < 2 {
		return
	}
	copiesAcross(0)(r)
	target := r.Operands[len(r.Operands)-1]
	if _, isRemote := remotePath(target); !isRemote && r.Has("--delete --del --delete-before --delete-during --delete-after --delete-excluded") {
		r.addWithin(Deleted, Part, target)
	}
}

// readCloud is for a program that copies to buckets with its subcommand at some place.
func readCloud(at int) func(*reading) {
	return func(r *reading) {
		if glob.IsListed("cp mv sync rsync copy copyto move", r.Operand(at)) {
			copiesAcross(at + 1)(r)
		} else {
			r.addMentions()
		}
	}
}

func readGitHub(r *reading) {
	switch r.Operand(0) + " " + r.Operand(1) {
	case "gist create":
		r.add(Read, r.After(2)...)
	case "release upload", "release create":
		r.add(Read, r.After(3)...)
	case "secret set", "variable set":
		r.add(Read, r.Values("-f")...)
	}
	for _, field := range r.Values("-F --field") {
		if _, file, isFile := strings.Cut(field, "=@"); isFile || r.Operand(0) != "api" {
			r.add(Read, cmp.Or(file, field))
		}
	}
}
