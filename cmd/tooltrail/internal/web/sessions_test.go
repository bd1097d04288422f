package web

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

func TestAVisitorSeesOnlyTheirOwnPartOfASession(t *testing.T) {
	dir := t.TempDir()
	shell := trailtest.Open(t, trail.Config{Dir: dir}, "shell", telemetry.KeyBuiltIn.Bool(true), telemetry.KeyWorkspace.String("w"))
	for _, c := range []struct{ user, session, name string }{{"ci", "shared", "theirs"}, {"dev", "shared", "mine"}, {"ci", "theirs", "theirs"}} {
		shell.End(shell.Start(telemetry.Request{
			Peer: telemetry.Peer{User: c.user, Transport: "tcp", Conversation: c.session, Client: c.name}, Name: c.name,
			Action: telemetry.ActionWrite, Paths: []string{"/" + c.name}, Arguments: []byte(`{"old_string":"","new_string":"` + c.name + `"}`),
		}), telemetry.OK, `{}`)
	}
	get := serve(t, dir)
	for _, path := range []string{"sessions", "sessions?action=write", "sessions?order=oldest", "sessions/export", "sessions/export?format=csv", "session?id=shared", "session?id=shared&part=files", "export?session=shared&turns=true",
		"session/export?id=shared&format=html", "session/export?id=shared&format=markdown", "session?id=shared&part=steps&grep=string", "menus"} {
		all, own := get("audit", "/ui/api/"+path).Body.String(), get("dev", "/ui/api/"+path).Body.String()
		if !strings.Contains(all, "theirs") || strings.Contains(own, "theirs") || !strings.Contains(own, "mine") {
			t.Errorf("%s gave an auditor %s\nand a user %s", path, all, own)
		}
	}
	for _, path := range []string{"session?id=theirs", "session?id=theirs&part=files", "session/export?id=theirs"} {
		if all, own := get("audit", "/ui/api/"+path).Code, get("dev", "/ui/api/"+path).Code; all != http.StatusOK || own != http.StatusNotFound {
			t.Errorf("%s gave an auditor %d and a user %d", path, all, own)
		}
	}
}

func TestACopiedPathStaysTextAtAPrompt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("its shells quote in another way")
	}
	if got := shellWord("it's !!.txt"); got != `'it'\''s !!.txt'` {
		t.Errorf("it is quoted as %s", got)
	}
}
