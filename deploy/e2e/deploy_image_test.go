//go:build deploy && linux

package e2e

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A builder is buildah with a store of its own.
type builder struct{ program, dir string }

func (b builder) command(args ...string) *exec.Cmd {
	return commandWith([]string{"BUILDAH_ISOLATION=chroot"}, b.program,
		append([]string{"--root", b.dir + "/root", "--runroot", b.dir + "/run", "--storage-driver", "vfs"}, args...)...)
}

func (b builder) run(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(output(t, b.command(args...)))
}

// buildImage builds the shipped Dockerfile. So that nothing is pulled, this
// machine's Go, caches and certificates stand in for the golang image.
func (b builder) buildImage(t *testing.T) {
	output(t, exec.Command("go", "-C", "../..", "mod", "download"))
	standIn := b.run(t, "from", "scratch")
	b.run(t, "copy", standIn, "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/certs/")
	b.run(t, "config", "--env=PATH=/usr/bin", "--env=GOPROXY=off", "--env=GOTMPDIR=/GOCACHE", standIn)
	args := []string{"build", "--pull-never", "--build-arg=GO_IMAGE=localhost/go", "--build-arg=VERSION=v1.2.3",
		"-f", "../image/Dockerfile", "-t", "tooltrail:local"}
	b.run(t, "copy", standIn, goEnv(t, "GOROOT")+"/bin/go", "/usr/bin/")
	for _, name := range []string{"GOROOT", "GOMODCACHE", "GOCACHE"} {
		b.run(t, "config", "--env="+name+"=/"+name, standIn)
		args = append(args, "--volume="+goEnv(t, name)+":/"+name)
	}
	b.run(t, "commit", standIn, "localhost/go")
	b.run(t, append(args, "../..")...)
}

func goEnv(t *testing.T, name string) string {
	return strings.TrimSpace(output(t, exec.Command("go", "env", name)))
}

// filesUnder lists what is in a container's root, less the empty mount points that buildah adds.
func filesUnder(t *testing.T, root string) (names []string) {
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && must(entry.Info())(t).Size() > 0 {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// sharedFolder returns a new volume, which belongs to the image's user.
func sharedFolder(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.Chown(dir, 65532, 65532))
	return dir
}

func TestDeployImage(t *testing.T) {
	slow(t)
	if os.Getuid() != 0 {
		t.Fatal("this test needs root, to run the image as the image's user")
	}
	b := builder{fromApt(t, "buildah"), t.TempDir()}
	b.buildImage(t)
	name := b.run(t, "from", "--pull-never", "tooltrail:local")
	root := b.run(t, "mount", name)
	t.Log("the binary has", must(os.Stat(root+"/usr/bin/tooltrail"))(t).Size(), "bytes")
	inImage := func(options []string, args ...string) *exec.Cmd {
		return b.command(slices.Concat([]string{"run"}, options, []string{name, "--", "tooltrail"}, args)...)
	}
	if version := output(t, inImage(nil, "version")); !strings.HasPrefix(version, "tooltrail v1.2.3 ") {
		t.Error("the version is", version)
	}
	// callOverStdio starts cmd as a client would, makes one call, and returns cmd's stderr.
	callOverStdio := func(t *testing.T, cmd *exec.Cmd, tool string) string {
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		session, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
		if err != nil {
			t.Fatal(err, stderr.String())
		}
		check(t, callTool(session, tool, map[string]any{}))
		check(t, session.Close())
		return stderr.String()
	}

	t.Run("with no volume, stderr is the trail and no file is written", func(t *testing.T) {
		stderr := callOverStdio(t, inImage(nil, "wrap", "--url", startWiki(t)), "echo")
		if !strings.Contains(stderr, `"tool.call.end"`) || !strings.Contains(stderr, `"user.name":"65532"`) {
			t.Errorf("stderr lacks the call, or its user is not the image's:\n%s", stderr)
		}
		if files := filesUnder(t, root); !slices.Equal(files, []string{"etc/ssl/certs/ca-certificates.crt", "usr/bin/tooltrail"}) {
			t.Error("the container has the files", files)
		}
	})

	t.Run("as in Compose, a volume keeps a trail that verifies", func(t *testing.T) {
		c := caller{address: freeAddress(t), host: "tooltrail:8080", token: rand.Text()}
		service := composeServices(t)["tooltrail"]
		service.Environment["TOOLTRAIL_LISTEN"], service.Environment["TOOLTRAIL_TOKEN"] = c.address, c.token
		service.Environment["TOOLTRAIL_OTLP_ENDPOINT"] = "http://" + startCollector(t).http
		options := []string{"--volume=" + sharedFolder(t) + ":/var/lib/tooltrail"}
		for variable, value := range service.Environment {
			options = append(options, "--env="+variable+"="+value)
		}
		server := start(t, inImage(options, service.Command...))
		t.Cleanup(func() { _ = server.Process.Signal(syscall.SIGTERM); _ = server.wait() }) // buildah passes it on
		waitForListener(t, c.address)
		check(t, callTool(c.connect(t), "audit_tail", map[string]any{}))
		output(t, inImage(options, "verify"))
		if log := output(t, inImage(options, "log")); !strings.Contains(log, "audit_tail") {
			t.Errorf("the log lacks the call:\n%s", log)
		}
	})

	t.Run("the copy of its binary wraps a server", func(t *testing.T) {
		dir := sharedFolder(t)
		output(t, inImage([]string{"--volume=" + dir + ":/opt/tooltrail"}, "copy-self", "/opt/tooltrail/tooltrail"))
		cmd := commandWith([]string{"HOME=" + t.TempDir()}, filepath.Join(dir, "tooltrail"), "wrap", "--", build(t, "server"))
		if stderr := callOverStdio(t, cmd, "echo"); !strings.Contains(stderr, `"tool.call.end"`) {
			t.Errorf("stderr lacks the call:\n%s", stderr)
		}
	})
}
