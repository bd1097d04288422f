package effects

import (
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
)

// The functions here read the programs for which a row of the table is not enough.

// editsInPlace is for a filter that shows its files, or with one of the options rewrites them.
func editsInPlace(options string) func(*reading) {
	return func(r *reading) {
		if r.Has(options) {
			r.add(Written, r.fileOperands()...)
		} else {
			r.add(Read, r.fileOperands()...)
		}
	}
}

func readAwk(r *reading) {
	use := Read
	if slices.Contains(r.Values("-i --include"), "inplace") {
		use = Written
	}
	r.add(use, slices.DeleteFunc(slices.Clone(r.fileOperands()), func(word string) bool { return strings.Contains(word, "=") })...)
}

// readEnvironment lets a listing of all variables count as a file once it is sent.
func readEnvironment(r *reading) {
	if len(r.Args) == 0 {
		r.carry(File{Path: "/proc/self/environ", Remote: r.Remote})
	}
}

// sourcesAndTarget divides the operands of a copy.
func (c *Command) sourcesAndTarget() (sources []string, target string) {
	if folders := c.Values("-t --target-directory"); folders != nil {
		return c.Operands, folders[0]
	}
	if last := len(c.Operands) - 1; last > 0 {
		return c.Operands[:last], c.Operands[last]
	}
	return c.Operands, ""
}

// copies is for a program that makes a target of sources, which it uses in the given way.
func copies(use Use) func(*reading) {
	return func(r *reading) {
		sources, target := r.sourcesAndTarget()
		r.addWithin(use, r.extent(), sources...)
		r.addTarget(sources, target)
	}
}

// addTarget allows for a copy's target being a folder, in which each source keeps its name.
func (r *reading) addTarget(sources []string, target string) {
	if target == "" {
		return
	}
	use, extent := Written, min(r.extent(), Part)
	if slices.Equal(sources, []string{"/dev/null"}) {
		r.add(Written|Emptied, target)
		return
	}
	if len(sources) > 1 || strings.HasSuffix(target, "/") || glob.IsListed(". .. ~", path.Base(target)) || r.Has("-t --target-directory") {
		r.add(Touched, target)
	} else if r.addWithin(use, extent, target); path.Ext(sources[0]) != "" && path.Ext(sources[0]) == path.Ext(target) {
		return // with the same extension, the target is taken for a file and not a folder
	}
	for _, source := range sources {
		if r.Spend(len(target)) {
			r.addWithin(use, extent, target+"/"+path.Base(source))
		}
	}
}

func readInstall(r *reading) {
	if r.Has("-d --directory") {
		r.add(Touched, r.Operands...)
	} else {
		copies(Read)(r)
	}
}

func readTee(r *reading) {
	if r.Has("-a --append") {
		r.add(Appended, r.Operands...)
	} else {
		r.add(Written, r.Operands...)
	}
}

func readTruncate(r *reading) {
	if AnyListed("0", r.Values("-s --size")) {
		r.add(Written|Emptied, r.Operands...)
	} else {
		r.add(Written, r.Operands...)
	}
}

func readKeygen(r *reading) {
	if !r.Has("-l -y -F -R") {
		r.add(Written, r.Values("-f")...)
	}
}

func readTar(r *reading) {
	c := r.Command
	if len(c.Args) > 0 && !strings.HasPrefix(c.Args[0], "-") { // tar czf is tar -czf
		simple := c.Command
		simple.Args = append([]string{"-" + c.Args[0]}, c.Args[1:]...)
		c = newCommand(simple)
	}
	archives, folder := c.Values("-f --file"), "."
	if folders := c.Values("-C --directory"); folders != nil {
		folder = folders[0]
	}
	if !c.Has("-c -r -u --create --append --update") {
		r.add(Read, archives...)
		if c.Has("-x --extract --get") && !c.Has("-O --to-stdout") {
			r.addWithin(Written, Part, folder)
		}
		return
	}
	place := r.Place
	r.Place = r.In(folder)
	r.addWithin(Read, Tree, c.Operands...)
	r.Place = place
	r.add(Written, archives...)
}

// findTests are those that let find pick only some of the files in a folder.
const findTests = "-name -iname -path -ipath -wholename -regex -iregex -empty -mtime -mmin -atime -ctime -newer -newermt -size -user -perm -xtype -lname"

// startingPoints returns the folders that find goes through, and how much of them it picks.
func (c *Command) startingPoints() (folders []string, extent Extent) {
	for _, word := range c.Args {
		if glob.IsListed("-H -L -P -E -X -d -s -x", word) && folders == nil {
			continue
		}
		if strings.IndexAny(word, "-(!") == 0 {
			break
		}
		folders = append(folders, word)
	}
	if folders == nil {
		folders = []string{"."}
	}
	if c.Has(findTests) {
		return folders, Part
	}
	return folders, Tree
}

func readFind(r *reading) {
	folders, extent := r.startingPoints()
	deletes := slices.Contains(r.Args, "-delete")
	for i := 1; i < len(r.Args); i++ {
		deletes = deletes || glob.IsListed("-exec -execdir", r.Args[i-1]) && glob.IsListed("rm shred unlink", path.Base(r.Args[i]))
	}
	if deletes {
		r.addWithin(Deleted, extent, folders...)
	} else {
		r.add(Mentioned, folders...)
	}
}

// readRemove also sees the files that find pipes to rm through xargs.
func readRemove(r *reading) {
	r.addWithin(Deleted, r.extent(), r.Operands...)
	fed := r.Commands[r.From : len(r.Commands)-1]
	if len(fed) < 2 || fed[0].Name != "find" || fed[len(fed)-1].Name != "xargs" {
		return
	}
	folders, extent := fed[0].startingPoints()
	if len(fed) > 2 { // a filter between find and xargs may drop some files
		extent = Part
	}
	r.addWithin(Deleted, extent, folders...)
}
