package settings

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// HeaderSources is [ParseHeaders] with the path of each {file:PATH} in place of
// its content. It returns nil if there is no such file, or if one could not be
// read a second time, as a pipe cannot. A file need not be there yet.
func HeaderSources(values []string) http.Header {
	var sources []string
	var anyFile bool
	for _, text := range values {
		pieces := strings.Split(text, "{file:")
		for i := 1; i < len(pieces); i++ {
			name, rest, _ := strings.Cut(pieces[i], "}")
			path, ok := rereadable(name)
			if !ok {
				return nil
			}
			pieces[i], anyFile = path+"}"+rest, true
		}
		sources = append(sources, strings.Join(pieces, "{from:"))
	}
	if !anyFile {
		return nil
	}
	header, _ := ParseHeaders("", sources) // the values themselves fail in the same way
	return header
}

func rereadable(name string) (path string, ok bool) {
	path, err := ExpandHome(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", false
	}
	info, err := os.Stat(path)
	return path, err != nil || info.Mode().IsRegular() || info.IsDir()
}
