package effects

import (
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/glob"
)

// A style is how a program spells its options.
type style uint8

const (
	letters     style = iota // -rf is two options, as getopt has it
	words                    // -delete is one, in either case
	assignments              // every word is name=value
)

// A program describes how a program's words name files. Lists of options are divided by spaces.
type program struct {
	style style
	// slashes is set if /s is an option too.
	slashes bool
	// subcommands is set if the table may have a row for its name and first operand.
	subcommands bool

	// values are the options that take a value, and pairs those that take a name and a value.
	values, pairs string
	// attached are options that take a value only within their own word. suffixes do too, or take
	// the next word if that looks like a file's suffix.
	attached, suffixes string
	// The values of readOptions and writeOptions are files.
	readOptions, writeOptions string

	// operands is what the program does with its operands. The first skipped of them are not files.
	operands Use
	skipped  int
	// scriptOptions take the place of one skipped operand, and recursive extend a use to all in a folder.
	scriptOptions, recursive string
	// read, if set, finds the files among the operands where the above cannot.
	read func(*reading)
	// sends reports whether a command of this program talks to another host.
	sends func(*Command) bool
}

func (p *program) takesValue(name string) bool {
	return glob.IsListed(p.values, name) || glob.IsListed(p.readOptions, name) || glob.IsListed(p.writeOptions, name) || glob.IsListed(p.pairs, name)
}

var (
	otherProgram = program{operands: Mentioned}
	// programs is set in init, since the functions in the table lead back to it.
	programs func() map[string]*program
)

func init() {
	programs = sync.OnceValue(func() map[string]*program {
		byName := map[string]*program{}
		for _, table := range []map[string]*program{filePrograms(), gitPrograms(), networkPrograms()} {
			for names, p := range table {
				for name := range strings.SplitSeq(names, ",") {
					byName[strings.TrimSpace(name)] = p
				}
			}
		}
		return byName
	})
}

// filePrograms follows the manuals of GNU's programs, and of BSD's where they do not clash.
func filePrograms() map[string]*program {
	const (
		contextOptions = "-A -B -C -m -e --after-context --before-context --context --max-count --regexp "
		backupOptions  = "-S --suffix -t --target-directory "
	)
	return map[string]*program{
		"echo, printf, cd, pushd, export, local, declare, readonly, unset, alias, sleep, tr, basename, dirname, which, type, man, pgrep, pkill, killall": {},

		"cat, zcat, more, rev, comm, cmp, fold, base32, zless": {operands: Read},
		"source, .":     {read: func(r *reading) { r.add(Read, r.Operand(0)) }},
		"less":          {operands: Read, values: "-b -h -j -p -P -t -x -y -z"},
		"bat, batcat":   {operands: Read, values: "-l -H -m -r --language --line-range --style --theme --paging --color"},
		"head":          {operands: Read, values: "-c -n --bytes --lines"},
		"tail":          {operands: Read, values: "-b -c -n -s --bytes --lines --pid --sleep-interval"},
		"cut":           {operands: Read, values: "-b -c -d -f --bytes --characters --delimiter --fields --output-delimiter"},
		"sort":          {operands: Read, values: "-k -S -t -T --key --buffer-size --field-separator --parallel", writeOptions: "-o --output"},
		"uniq":          {operands: Read, values: "-f -s -w --skip-fields --skip-chars --check-chars"},
		"nl":            {operands: Read, values: "-b -d -f -h -i -l -n -s -v -w"},
		"tac, paste":    {operands: Read, values: "-d --delimiters --separator"},
		"column":        {operands: Read, values: "-c -s -o"},
		"od":            {operands: Read, values: "-A -j -N -t"},
		"xxd":           {operands: Read, values: "-c -g -l -o -s"},
		"hexdump":       {operands: Read, values: "-e -n -s"},
		"strings":       {operands: Read, values: "-e -n -t"},
		"base64":        {operands: Read, values: "-b -w --wrap", writeOptions: "-o --output"}, // BSD's -i leaves its file an operand
		"diff":          {operands: Read, values: "-C -D -F -I -S -U -W -x -X --exclude --exclude-from --label --width"},
		"openssl":       {style: words, readOptions: "-in", writeOptions: "-out -keyout"},
		"dd":            {style: assignments, readOptions: "if", writeOptions: "of"},
		"env, printenv": {read: readEnvironment},

		"grep, egrep, fgrep, zgrep": {
			operands: Read, skipped: 1, scriptOptions: "-e -f --regexp --file", readOptions: "-f --file",
			values: contextOptions + "-d -D --binary-files --devices --directories --exclude --exclude-dir --exclude-from --include --label",
		},
		"rg": {
			operands: Read, skipped: 1, scriptOptions: "-e -f --regexp --file --files", readOptions: "-f --file",
			values: contextOptions + `-d -E -g -j -M -r -t -T --color --colors --encoding --engine --glob --iglob --ignore-file --max-columns
				--max-depth --max-filesize --pre --pre-glob --replace --sort --sortr --threads --type --type-add --type-not`,
		},
		"ag, ack": {operands: Read, skipped: 1, values: "-A -B -C -G -m --ignore --ignore-dir --depth"},
		"awk, gawk, mawk": {
			operands: Read, skipped: 1, scriptOptions: "-f -e --file --source", readOptions: "-f --file",
			values: "-e -F -i -v --assign --field-separator --include --source", read: readAwk,
		},
		"jq": {operands: Read, skipped: 1, values: "-L --indent", pairs: "--arg --argjson --slurpfile --rawfile", readOptions: "--slurpfile --rawfile"},
		"yq": {skipped: 1, values: "-o -p -I", read: editsInPlace("-i --inplace --in-place")},
		"sed, gsed": {
			skipped: 1, scriptOptions: "-e -f --expression --file", values: "-e -l --expression --line-length", readOptions: "-f --file",
			suffixes: "-i -I", read: editsInPlace("-i -I --in-place"),
		},
		"perl": {skipped: 1, scriptOptions: "-e -E", values: "-e -E", attached: "-i -I -m -M -F -x", read: editsInPlace("-i")},

		"cp":      {values: backupOptions, recursive: "-a -r -R --archive --recursive", read: copies(Read)},
		"install": {values: backupOptions + "-g -m -o --group --mode --owner", read: readInstall},
		"mv":      {values: backupOptions, read: copies(Moved)},
		"ln":      {values: backupOptions, read: copies(Mentioned)},
		"tee":     {read: readTee},
		"tar": {
			values:      "-b -C -f -H -I -N --directory --exclude --file --format --group --mode --mtime --owner --strip-components --transform",
			readOptions: "-T -X --files-from --exclude-from", read: readTar,
		},
		"zip":   {values: "-b -n -P -t -x -i", read: func(r *reading) { r.add(Read, r.After(1)...); r.add(Written, r.Operand(0)) }},
		"unzip": {values: "-d -P -x", read: func(r *reading) { r.add(Read, r.Operand(0)); r.addWithin(Written, Part, r.Values("-d")...) }},

		"rm":                    {recursive: "-r -R --recursive", read: readRemove},
		"unlink":                {operands: Deleted},
		"shred":                 {operands: Deleted, values: "-n -s --iterations --size --random-source"},
		"rimraf":                {read: func(r *reading) { r.addWithin(Deleted, Tree, r.Operands...) }},
		"trash, trash-put":      {operands: Moved},
		"rmdir, rd, del, erase": {operands: Deleted, slashes: true, recursive: "/s"},
		"find":                  {style: words, read: readFind},
		"truncate":              {values: "-r -s --reference --size", read: readTruncate},
		"touch":                 {operands: Touched, values: "-d -r -t --date --reference"},
		"mkdir":                 {operands: Touched, values: "-m --mode"},
		"chmod, chown, chgrp":   {operands: Touched, skipped: 1, recursive: "-R --recursive", scriptOptions: "--reference -w -x -r"},
		"ssh-keygen":            {values: "-b -C -E -f -F -m -N -P -R -t", read: readKeygen},

		"get-content, gc":       {style: words, operands: Read, values: "-encoding -tail -totalcount"},
		"set-content, out-file": {style: words, values: "-encoding -value", read: func(r *reading) { r.add(Written, r.Operand(0)) }},
		"remove-item, ri":       {style: words, operands: Deleted, values: "-erroraction -exclude -filter -include", recursive: "-recurse -r"},

		// These are here for the options that come before their subcommands.
		"docker, podman, docker-compose": {operands: Mentioned, values: "-H --context --env-file --file --filter --host --profile --project-directory --project-name"},
		"kubectl, oc, helm":              {operands: Mentioned, values: "-f -l -n -o --context --filename --kube-context --kubeconfig --namespace --selector"},
		"npm, pnpm, yarn, bun":           {operands: Mentioned, values: "-C -F --cwd --dir --filter --prefix --workspace"},
	}
}
