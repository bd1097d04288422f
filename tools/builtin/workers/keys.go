package workers

import (
	"fmt"
	"strings"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

// keys are the secrets with which a worker connects. Each invite gets a new
// credential, so that one that was revoked never works again.
type keys struct {
	credential string
	invite     string // until it has been accepted

	trail *trail.Trail // or nil
	file  string
	saved struct {
		// Joining is kept apart from Joined, so that a mistyped invite does not replace a good credential.
		Joined  membership `json:"joined,omitzero"`
		Joining membership `json:"joining,omitzero"`
	}
}

type membership struct {
	Invite     string `json:"invite_sha256"`
	Credential string `json:"credential"`
}

func (w *Worker) loadKeys() (*keys, error) {
	k := &keys{trail: w.Relay.Trail, file: "worker-" + toolkit.Hash(w.URL.String() + "\n" + w.Workspace)[:16] + ".json"}
	if k.trail != nil {
		if err := trail.ReadState(k.trail.Dir, k.file, &k.saved); err != nil {
			return nil, err
		}
	}
	invite := strings.TrimSpace(w.Invite)
	if invite == "" || toolkit.Hash(invite) == k.saved.Joined.Invite {
		k.credential = k.saved.Joined.Credential
		if k.credential == "" {
			return nil, fmt.Errorf("this workspace has not joined %s: run tooltrail worker invite NAME there, and give the result here with --invite", w.URL)
		}
		return k, nil
	}
	if !redact.IsToken(invite) {
		return nil, fmt.Errorf("--invite must be the one word, starting with %s, that tooltrail worker invite printed", redact.TokenPrefix)
	}
	if toolkit.Hash(invite) != k.saved.Joining.Invite {
		k.saved.Joining = membership{Invite: toolkit.Hash(invite), Credential: redact.NewToken()}
	}
	k.credential, k.invite = k.saved.Joining.Credential, invite
	return k, k.save()
}

// joined notes that the hub has accepted the credential.
func (k *keys) joined() error {
	if k.invite == "" {
		return nil
	}
	k.invite, k.saved.Joined, k.saved.Joining = "", k.saved.Joining, membership{}
	return k.save()
}

func (k *keys) save() error {
	if k.trail == nil {
		return nil
	}
	return k.trail.WriteState(k.file, k.saved)
}
