package settings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// Append adds a setting to the end of the file, and leaves the rest as it is, comments included.
// The value must need no quotes. If the file would not then have the setting, it stays unchanged.
func (f *File) Append(key, value string) error {
	file, err := os.OpenFile(f.Path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	line, newline := key+": "+value, "\n"
	if strings.Contains(string(before), "\r\n") {
		newline = "\r\n"
	}
	added := line + newline
	if len(before) > 0 && before[len(before)-1] != '\n' {
		added = newline + added
	}
	if _, err = file.WriteString(added); err == nil {
		if after, err := f.Reread(); err == nil && after.Text(key) == value {
			return nil
		}
		err = fmt.Errorf("a line cannot just be added to %s: put %q into it yourself", f.Path, line)
	}
	return errors.Join(err, os.Truncate(f.Path, int64(len(before))))
}
