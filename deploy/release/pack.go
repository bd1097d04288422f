package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// A file is one member of an archive. Its name has forward slashes.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

func under(folder string, files []file) (moved []file) {
	for _, f := range files {
		moved = append(moved, file{folder + "/" + f.name, f.mode, f.data})
	}
	return moved
}

// tarball lists each folder before its files, since dpkg makes none by itself.
func (r *release) tarball(files []file) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	listed := map[string]bool{}
	var err error
	for _, f := range files {
		for i, c := range f.name {
			if folder := f.name[:i+1]; c == '/' && !listed[folder] {
				listed[folder] = true
				err = errors.Join(err, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: folder, Mode: 0o755, ModTime: r.time}))
			}
		}
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: r.time}))
		_, writeErr := archive.Write(f.data)
		err = errors.Join(err, writeErr)
	}
	err = errors.Join(err, archive.Close(), compressor.Close())
	return out.Bytes(), err
}

func (r *release) zip(files []file) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: r.time}
		header.SetMode(f.mode)
		member, err := archive.CreateHeader(header)
		if err == nil {
			_, err = member.Write(f.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

const debianControl = `Package: tooltrail
Version: %s
Architecture: %s
Maintainer: The tooltrail project
Installed-Size: %d
Section: utils
Priority: optional
Description: flight recorder for AI agents
 tooltrail records what an agent runs, reads and changes, through its client's
 hooks and its MCP servers, in a sealed local trail and to OpenTelemetry.
`

func debianPath(name string) string {
	switch name {
	case "tooltrail", "tooltrail-hook":
		return "./usr/bin/" + name
	case "completions/tooltrail.bash":
		return "./usr/share/bash-completion/completions/tooltrail"
	case "completions/tooltrail.zsh":
		return "./usr/share/zsh/vendor-completions/_tooltrail"
	case "completions/tooltrail.fish":
		return "./usr/share/fish/vendor_completions.d/tooltrail.fish"
	}
	return "./usr/share/doc/tooltrail/" + name
}

// deb packs an archive's files as deb(5) describes: an ar archive of the
// format's version, the control file and the data.
func (r *release) deb(arch string, files []file) ([]byte, error) {
	var installed []file
	size := 0
	for _, f := range files {
		installed, size = append(installed, file{debianPath(f.name), f.mode, f.data}), size+len(f.data)
	}
	version := strings.ReplaceAll(r.version, "-", "~") // so that a candidate sorts before its release
	control, controlErr := r.tarball([]file{{"./control", 0o644, fmt.Appendf(nil, debianControl, version, arch, size/1024+1)}})
	data, dataErr := r.tarball(installed)

	out := []byte("!<arch>\n")
	for _, f := range []file{{"debian-binary", 0o644, []byte("2.0\n")}, {"control.tar.gz", 0o644, control}, {"data.tar.gz", 0o644, data}} {
		out = fmt.Appendf(out, "%-16s%-12d%-6d%-6d%-8o%-10d`\n%s", f.name, r.time.Unix(), 0, 0, f.mode, len(f.data), f.data)
		if len(f.data)%2 == 1 {
			out = append(out, '\n')
		}
	}
	return out, errors.Join(controlErr, dataErr)
}
