//go:build unix

package builtin

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (f *fixture) fileHash(text string) string { return f.masker.FileHash(hashOf(text)) }

func TestWriteIsRecordedWithHashes(t *testing.T) {
	f := newFixture(t, Config{}, "")
	c := f.connect("ada")
	const first = "\ufeffone\r\n"
	c.call("file_write", object{"path": "a/b/run.sh", "content": first})
	f.last("file.written").want(t, "file.path", "a/b/run.sh", "tooltrail.file.sha256", f.fileHash(first), "tooltrail.file.sha256_before", "",
		"tooltrail.files.changed", `{"changed":[],"created":["a/b/run.sh"],"deleted":[]}`, "span_id", f.last("tool.call.end")["span_id"])
	c.call("file_read", object{"path": f.path("a/b/run.sh")}).want(t, "content", first)

	c.run("chmod 750 a/b/run.sh; ln -s $PWD/a/b/run.sh alias")
	c.call("file_write", object{"path": "alias", "content": "/wA=", "encoding": "base64"})
	f.last("file.written").want(t, "file.path", "a/b/run.sh", "tooltrail.file.sha256", f.fileHash("\xff\x00"), "tooltrail.file.sha256_before", f.fileHash(first),
		"tooltrail.files.count", 1)
	if mode := must(os.Stat(f.path("a/b/run.sh"))).Mode(); mode != 0o750 || f.read("a/b/run.sh") != "\xff\x00" {
		t.Errorf("the file has mode %v and holds %q", mode, f.read("a/b/run.sh"))
	}
	c.run("test -L alias && ls -A . a/b").want(t, "stdout", ".:\na\nalias\n\na/b:\nrun.sh\n")
	if os.Geteuid() != 0 {
		c.run("chmod 444 a/b/run.sh")
		c.refused("file_write", object{"path": "alias", "content": ""}, "permission denied")
	}
}

func TestConcurrentWritesChainTheirHashes(t *testing.T) {
	f := newFixture(t, Config{}, "")
	c := f.connect("ada")
	var writers sync.WaitGroup
	for i := range 10 {
		writers.Go(func() {
			must(c.try(t.Context(), "file_write", object{"path": "a", "content": strings.Repeat(fmt.Sprint(i), 1000)}))
		})
	}
	writers.Wait()
	var hash string
	for i := range 10 {
		hash = f.nth("file.written", i+1).want(t, "tooltrail.file.sha256_before", hash).text("tooltrail.file.sha256")
	}
	if f.fileHash(f.read("a")) != hash {
		t.Error("the file is not what was recorded last")
	}
}

func TestPagesAddUpToTheFile(t *testing.T) {
	f := newFixture(t, Config{}, "")
	c := f.connect("ada")
	for content, encoding := range map[string]string{
		strings.Repeat("é€😀", 500): "", strings.Repeat("a line\r\n", 500): "", "": "", strings.Repeat("\xff\xfe\x00", 500): "base64",
	} {
		f.write("a", content)
		var got string
		for page := (object{"next_offset": 0}); page["next_offset"] != nil; {
			page = c.call("file_read", object{"path": "a", "offset": page["next_offset"], "limit": 1001}).want(t, "size", len(content), "encoding", encoding)
			if encoding == "" {
				got += page.text("content")
			} else {
				got += string(must(base64.StdEncoding.DecodeString(page.text("content"))))
				f.last("tool.call.end").want(t, "gen_ai.tool.call.result", "")
			}
		}
		if got != content {
			t.Errorf("got %d bytes of %.10q, want %d", len(got), content, len(content))
		}
	}
}

func TestAPageIsBounded(t *testing.T) {
	f := newFixture(t, Config{}, "")
	f.write("a", strings.Repeat("x", 4<<20+1))
	f.connect("ada").call("file_read", object{"path": "a", "limit": 1e9}).want(t, "next_offset", 4<<20)
}

func TestACancelledWriteHoldsUpNoOther(t *testing.T) {
	f := newFixture(t, Config{}, "")
	f.writeSparse("huge", 1<<40)
	raw := connectRaw(t, f.relay)
	staged := func() bool { return len(must(os.ReadDir(f.workspace))) > 1 }
	raw.say(toolCall("1", "file_write", `{"path":"huge","content":""}`))
	eventually(t, "the write has begun", staged)
	raw.say(cancellation("1"))
	eventually(t, "it has given up hashing the old content", func() bool { return !staged() })
	f.connect("ada").call("file_write", object{"path": "small", "content": ""})
}

func TestListIsPaged(t *testing.T) {
	f := newFixture(t, Config{}, "")
	for i := range 501 {
		f.write(fmt.Sprintf("many/%03d", i), "abc")
	}
	c := f.connect("ada")
	c.call("file_list", object{"path": "many"}).want(t, "total", 501, "next_offset", 500)
	entries := c.call("file_list", object{"path": "many/", "offset": 500}).want(t, "next_offset", "")["entries"].([]any)
	object(entries[0].(map[string]any)).want(t, "name", "500", "type", "file", "size", 3)
	c.refused("file_list", object{"path": "many/000"}, "not a folder")
}

func TestPathsAreConfined(t *testing.T) {
	workspace, outside := t.TempDir(), t.TempDir()
	f := newFixture(t, Config{Workspace: workspace, Private: []string{filepath.Join(workspace, "config.yaml")}}, filepath.Join(workspace, "trail")).listen()
	err := errors.Join(
		os.WriteFile(filepath.Join(outside, "secret"), nil, 0o600), os.Symlink(outside, f.path("out")), os.Symlink("trail", f.path("alias")),
		os.Symlink("trail/new", f.path("dangling")), os.Symlink("loop", f.path("loop")), syscall.Mkfifo(f.path("pipe"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	c := f.connect("ada")
	for path, words := range map[string]string{
		"../" + filepath.Base(outside) + "/secret": "outside the workspace", outside + "/secret": "outside the workspace",
		"out/secret": "outside the workspace", "out/new/file": "outside the workspace",
		"trail/trail.json": "belongs to tooltrail", "alias/trail.json": "belongs to tooltrail", "TRAIL/trail.json": "belongs to tooltrail",
		"x/../trail/new/file": "belongs to tooltrail", "config.yaml": "belongs to tooltrail",
		"dangling": "link to nothing", "dangling/file": "link to nothing", "loop": "cannot be used", "a\x00": "cannot be used", "pipe": "regular file",
	} {
		c.refused("file_read", object{"path": path}, words)
		c.refused("file_write", object{"path": path, "content": "x"}, words)
		c.refused("link_create", object{"path": path}, words)
	}
	c.refused("file_list", object{"path": "alias"}, "belongs to tooltrail")
	c.refused("file_list", object{"path": "out"}, "outside the workspace")
	c.refused("file_list", object{"path": "pipe"}, "not a folder")
	c.call("file_write", object{"path": "trails", "content": ""})
	c.run("touch trail/x")
	f.last("command.end").want(t, "tooltrail.files.changed", `{"changed":[],"created":[],"deleted":[]}`)

	if _, err := New(f.relay, Config{Workspace: f.path("trail/state")}); err == nil {
		t.Error("a workspace within the trail was accepted")
	}
}
