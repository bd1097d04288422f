package main_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func init() {
	if len(os.Args) == 3 && os.Args[1] == "as-sdk-server" {
		_ = echoServer(os.Args[2]).Run(context.Background(), &mcp.StdioTransport{})
		os.Exit(0)
	}
}

// echoServer does not know the method without, and so belongs to one era.
func echoServer(without string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "echo"}, nil)
	tool := &mcp.Tool{Name: "echo", Description: "Says it \x1b[2Jback.", InputSchema: args{"type": "object", "properties": args{"n": args{"type": "integer"}, "s": args{"type": "string"}}}}
	server.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "\x1b[2Jsaid"}}, StructuredContent: r.Params.Arguments}, nil
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
			if method == without {
				return nil, &jsonrpc.Error{Code: -32601, Message: "no such method"}
			}
			return next(ctx, method, r)
		}
	})
	return server
}

func TestCallNamesARecordThatShowFinds(t *testing.T) {
	h := newHome(t, "PATH="+os.Getenv("PATH"), "TOOLTRAIL_STDERR=full")
	got := h.run("call", "--workspace", h.path, "run_shell", "command=echo hello, you", "--dir", "~/other")
	contains(t, got, "status 0", "stdout: hello, you", "tooltrail show ", " --dir ")
	lacks(t, got, `"event"`)
	contains(t, h.run("show", regexp.MustCompile(`show (\w+)`).FindStringSubmatch(got)[1], "--dir", "~/other"), "status 0", "echo hello, you")
	contains(t, h.run("call", "--workspace", h.path, "--stderr", "metadata", "run_shell", "command=exit 3"), "status 1", "exit_code: 3", "tool.call.end", "tooltrail show")
	contains(t, h.run("call", "run_shell", "command=ls"), "status 1", "--workspace DIR")
	contains(t, h.run("call", "run_shell", "command=echo", "hello"), "status 2", `"hello" is not name=value`)
}

func TestCallReachesServersOfBothEras(t *testing.T) {
	h := newHome(t)
	for _, without := range []string{"initialize", "server/discover"} {
		web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return echoServer(without) }, &mcp.StreamableHTTPOptions{Stateless: without == "initialize"}))
		defer web.Close()
		for _, server := range [][]string{{"--", os.Args[0], "as-sdk-server", without}, {"--url", web.URL}} {
			call := func(words ...string) string { return h.run(append(append([]string{"call"}, words...), server...)...) }
			listed, called := call(), call("echo", "n=9007199254740993", "s=5")
			contains(t, listed, "status 0", "echo [n=integer] [s=string]", `\x1b[2Jback`)
			contains(t, called, "status 0", `\x1b[2Jsaid`, "n: 9007199254740993", "tooltrail show")
			lacks(t, listed+called, "\x1b")
			contains(t, call("echo", "--json", "s=5"), `"structuredContent":{"s":"5"}`)
			contains(t, call("absent"), "status 1", "not among the server's tools")
		}
	}
	if starts := events(h.trail(), "tool.call.start"); len(starts) != 12 {
		t.Fatalf("12 calls left these records:\n%s", strings.Join(starts, ""))
	}
}

func TestADeniedCallFailsAndIsRecorded(t *testing.T) {
	h := newHome(t)
	policy := h.write("policy.yaml", "default: deny\n")
	answer := h.run("call", "--policy", policy, "--workspace", h.path, "run_shell", "command=ls")
	contains(t, answer, "status 1", "by policy", "tooltrail show")
	lacks(t, answer, "not among")
	contains(t, h.run("log"), "run_shell", "denied")
}

func TestCallExplainsAServerThatDoesNotAnswer(t *testing.T) {
	h := newHome(t)
	contains(t, h.run("call", "x", "--", "no-such-server"), "status 1", `"no-such-server" was not found`)
	contains(t, h.run("call", "x", "--", os.Args[0], "as-tooltrail", "--bad"), "status 1", "ended with status 2", "--server-stderr record")
	contains(t, h.run("call", "--workspace", ".", "x", "--", "server"), "status 2", "leave them out")
}

func TestCallGivesUpOnAListWithNoEnd(t *testing.T) {
	server := echoServer("")
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				return &mcp.ListToolsResult{Tools: []*mcp.Tool{}, NextCursor: "again"}, nil
			}
			return next(ctx, method, r)
		}
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer web.Close()
	contains(t, newHome(t).run("call", "--url", web.URL), "status 1", "over 1000 pages")
}

func TestTheReadmeOpensWithCommandsThatWork(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("they are written for a POSIX shell")
	}
	h := newHome(t, "PATH="+os.Getenv("PATH"))
	readme, err := os.ReadFile("../../README.md")
	must(t, err)
	commands := regexp.MustCompile(`(?m)^go run \./cmd/tooltrail( .*)`).FindAllStringSubmatch(string(readme), 2)
	if len(commands) != 2 {
		t.Fatalf("it has %q", commands)
	}
	for i, want := range []string{"stdout: hello", "run_shell  ok"} {
		cmd := exec.Command("sh", "-c", `"$0" as-tooltrail`+commands[i][1], os.Args[0])
		cmd.Dir, cmd.Env = "../..", h.command().Env
		output, err := cmd.CombinedOutput()
		contains(t, fmt.Sprint(string(output), err), want, "hello", "<nil>")
	}
}

func TestCwdFindsTheFileToolsWhereverTheServerWasStarted(t *testing.T) {
	h := newHome(t)
	project := filepath.Dir(h.write("project/a", ""))
	contains(t, h.run("call", "--workspace", project, "file_write", "path=plan.md", "content=x"), "status 0")
	contains(t, h.run("log", "--changed", "--cwd", project), "plan.md (created)")
}

func TestChangedNamesTheFilesInEveryFormat(t *testing.T) {
	h := newHome(t, "PATH="+os.Getenv("PATH"))
	h.run("call", "--workspace", h.path, "run_shell", "command=echo x > half && exit 3")
	contains(t, h.run("log", "--changed"), "half (created)", "exit code 3")
	contains(t, h.run("log", "--changed", "--json"), `"change":"changed","tooltrail.files.changed":{"created":["half"]`)
	contains(t, h.run("export", "--changed", "--format", "csv"), ",change,files,text\n", `,changed,"{""created"":[""half""]`)
}

func TestFileToolsRefuseFilesThatHoldTokens(t *testing.T) {
	h := newHome(t)
	h.write(".tooltrail/config.yaml", "tokens: [{user: ada, token: '{file:~/ada.token}'}]\notlp-header: 'Authorization: {file:~/collector.key}'\n")
	h.write("collector.key", "key")
	for name, want := range map[string]string{"ada.token": "belongs to tooltrail", "collector.key": "belongs to tooltrail", "notes": "status 0"} {
		h.write(name, strings.Repeat("k", 32))
		contains(t, h.run("call", "--workspace", h.path, "file_read", "path="+name), want)
	}
}
