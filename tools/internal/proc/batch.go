package proc

import (
	"fmt"
	"path/filepath"
	"strings"
)

// needsCmd reports whether only cmd.exe can start a file: a .cmd or .bat launcher,
// or a script that Windows knows by its extension.
func needsCmd(path string) bool {
	extension := filepath.Ext(strings.ToLower(strings.TrimRight(path, ". "))) // Windows drops these from the end of a name.
	return extension != "" && extension != ".exe" && extension != ".com"
}

// batchCommandLine is the command line on which cmd.exe runs a .cmd or .bat
// launcher with args unchanged. cmd.exe reads it first, and the program that
// the launcher hands %* to reads it again, by other rules.
func batchCommandLine(script string, args []string) (string, error) {
	var line strings.Builder
	line.WriteString(`cmd.exe /e:on /v:off /d /s /c "`)
	for i, arg := range append([]string{script}, args...) {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return "", fmt.Errorf("argument %d has a line break, which cmd.exe cannot pass to %s", i, script)
		}
		if i > 0 {
			line.WriteByte(' ')
		} else {
			arg = strings.ReplaceAll(arg, "/", `\`) // cmd.exe takes a slash for the start of a switch
		}
		line.WriteString(quoteForBatch(arg))
	}
	return line.String() + `"`, nil
}

func quoteForBatch(arg string) string {
	if arg != "" && strings.Trim(arg, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@") == "" {
		return arg
	}
	quoted := []byte{'"'}
	backslashes := 0
	for _, c := range []byte(arg) {
		switch c {
		case '"': // a doubled quote keeps both cmd.exe and the program inside the quotes
			quoted = append(append(quoted, strings.Repeat(`\`, backslashes)...), '"')
		case '%': // an empty expansion, so that no %name% can form
			quoted = append(quoted, "%%cd:~,"...)
		}
		backslashes++
		if c != '\\' {
			backslashes = 0
		}
		quoted = append(quoted, c)
	}
	return string(quoted) + strings.Repeat(`\`, backslashes) + `"`
}
