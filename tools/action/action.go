// Package action says what a tool call does in the same terms for every client
// and server: its kind of action, the paths that it names, and its command line.
package action

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// OfMCPTool returns the action of a built-in tool or of a tool of the reference
// filesystem server, whose names many other servers use too. Any other has none.
func OfMCPTool(name string) telemetry.Action {
	switch name {
	case "run_shell", "job_start":
		return telemetry.ActionShell
	case "file_read", "link_create", "read_file", "read_text_file", "read_media_file", "read_multiple_files":
		return telemetry.ActionRead
	case "file_write", "write_file", "edit_file", "create_directory", "move_file":
		return telemetry.ActionWrite
	case "file_list", "list_directory", "list_directory_with_sizes", "directory_tree", "search_files", "get_file_info":
		return telemetry.ActionSearch
	case "job_list", "job_tail", "job_stop", "link_list", "link_revoke", "worker_list", "worker_revoke",
		"audit_tail", "audit_search", "audit_show", "audit_sessions", "list_allowed_directories":
		return telemetry.ActionOther
	}
	return ""
}

// NamingPaths lists the actions whose calls name paths.
func NamingPaths() []telemetry.Action {
	return []telemetry.Action{telemetry.ActionRead, telemetry.ActionWrite, telemetry.ActionSearch}
}

// Describe sets a request's Paths, Command and Directory from its Action and Arguments.
// Relative paths start at dir. It returns the folder that a command runs in.
func Describe(req *telemetry.Request, dir string) (workingDir string) {
	arguments := skim.View(req.Arguments)
	req.Directory = dir
	switch {
	case req.Action == telemetry.ActionShell:
		req.Command = commandLine(arguments)
		for _, given := range texts(arguments, "cwd", "workdir", "dirpath", "workingdirectory") {
			req.Directory = Absolute(given, dir)
			break
		}
	case slices.Contains(NamingPaths(), req.Action):
		seen := map[string]bool{}
		for _, path := range namedPaths(arguments, req.Action) {
			if path = Absolute(path, dir); !seen[path] {
				seen[path], req.Paths = true, append(req.Paths, path)
			}
		}
	}
	return req.Directory
}

// commandLine reads a list as a program and its arguments. Of several commands,
// which a tool may choose between, it gives each on a line.
func commandLine(arguments string) string {
	var lines []string
	for name, value := range skim.Members(arguments) {
		if !isNamed(name, "command", "cmd", "commandline", "chars") {
			continue
		}
		words := textsIn(value)
		for i, word := range words {
			if value[0] == '[' && strings.ContainsAny(word, " \t\n\"'`\\$&|;<>(){}*?#") {
				words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
			}
		}
		if words != nil {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}

func namedPaths(arguments string, action telemetry.Action) []string {
	paths := texts(arguments, "path", "paths", "filepath", "filepaths", "files", "absolutepath", "targetfile", "notebookpath", "dirpath", "source", "destination")
	switch {
	case action == telemetry.ActionRead: // Gemini CLI lists several files under include
		return append(paths, texts(arguments, "include")...)
	case action == telemetry.ActionSearch && paths == nil:
		return []string{"."}
	case action == telemetry.ActionSearch:
		return paths
	}
	for name, value := range skim.Members(arguments) {
		if name == "replacements" { // several edits in one call
			for edit := range skim.Elements(value) {
				paths = append(paths, texts(edit, "filepath")...)
			}
		}
	}
	patches := texts(arguments, "command", "input", "patch", "patchtext")
	if strings.HasPrefix(arguments, `"`) {
		patches = []string{skim.Text(arguments)}
	}
	for _, patch := range patches {
		paths = append(paths, patchedFiles(patch)...)
	}
	return paths
}

// texts returns the strings under any of the names, also from lists.
func texts(object string, names ...string) (found []string) {
	for name, value := range skim.Members(object) {
		if isNamed(name, names...) {
			found = append(found, textsIn(value)...)
		}
	}
	return found
}

// isNamed ignores case and underscores, since clients spell one name as file_path or filePath.
func isNamed(member string, names ...string) bool {
	return slices.Contains(names, strings.ToLower(strings.ReplaceAll(skim.Text(`"`+member+`"`), "_", "")))
}

// textsIn returns a value that is a string, or the strings in a list. It leaves out empty ones.
func textsIn(value string) (found []string) {
	for _, item := range append(slices.Collect(skim.Elements(value)), value) {
		if len(item) > len(`""`) && item[0] == '"' {
			found = append(found, strings.Clone(skim.Text(item)))
		}
	}
	return found
}

// patchedFiles lists the files of a patch in the format of the apply_patch tool.
func patchedFiles(patch string) (paths []string) {
	for line := range strings.Lines(patch) {
		for _, header := range [...]string{"*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "} {
			if path, ok := strings.CutPrefix(strings.TrimSpace(line), header); ok {
				paths = append(paths, strings.TrimSpace(path))
			}
		}
	}
	return paths
}

// Absolute cleans a path as a tool was given it: relative to dir, under ~, or as a file URL.
func Absolute(path, dir string) string {
	if u, err := url.Parse(path); err == nil && strings.HasPrefix(path, "file://") {
		path = u.Path
		if filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" { // file:///C:/notes.txt
			path = path[1:]
		}
	}
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if path != "" && os.IsPathSeparator(path[0]) { // on Windows, it starts at the top of the folder's drive
		return filepath.Clean(filepath.VolumeName(dir) + path)
	}
	return filepath.Join(dir, path)
}
