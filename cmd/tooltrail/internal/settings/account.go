package settings

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// Account returns this process's user as the system has it. One that it
// does not know has a number for a name, and no home folder.
//
// For a user who is not in /etc/passwd, such as one from LDAP, a build without
// cgo believes USER and HOME. Hide USER before the first call to rule that out.
var Account = sync.OnceValue(func() user.User {
	account, err := user.Current()
	if err == nil {
		return *account
	}
	uid := strconv.Itoa(os.Getuid())
	lookup := exec.Command("/usr/bin/getent", "passwd", uid)
	lookup.Env = []string{}
	entry, _ := lookup.Output() // a failure leaves no fields
	if fields := strings.Split(string(entry), ":"); len(fields) == 7 {
		return user.User{Username: fields[0], HomeDir: fields[5]}
	}
	return user.User{Username: uid}
})

// OtherHome returns the home folder if it is not the account's, which is the one that --ignore-env uses.
func OtherHome() string {
	home, _ := ExpandHome("~") // without one, there is no other
	if home == filepath.Clean(Account().HomeDir) {
		return ""
	}
	return home
}
