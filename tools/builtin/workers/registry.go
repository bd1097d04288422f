package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

// registryName is the state file that holds a member for each name.
const registryName = "workers.json"

// The pattern takes in the registry, its lock, and the keys of a worker that has joined.
var _ = trail.Own(trail.Part{Name: "state/worker*", Holds: trail.HoldsState})

// A member is a worker that has been invited, or has joined. Its secrets are kept as hashes.
type member struct {
	Invite     string    `json:"invite_sha256,omitempty"`
	Expires    time.Time `json:"invite_expires,omitzero"`
	Credential string    `json:"credential_sha256,omitempty"`
	Joined     time.Time `json:"joined,omitzero"`
}

type members map[string]member

// dropLapsed forgets the invites that have expired.
func (all members) dropLapsed() {
	maps.DeleteFunc(all, func(_ string, m member) bool { return m.Credential == "" && !time.Now().Before(m.Expires) })
}

// A Registry is the workers that may connect to the listeners of one trail.
type Registry struct {
	Recorder *telemetry.Recorder
	Trail    *trail.Trail
}

func (r Registry) read() (members, error) {
	all := members{}
	err := trail.ReadState(r.Trail.Dir, registryName, &all)
	all.dropLapsed()
	return all, err
}

func (r Registry) update(change func(members) error) error {
	all := members{}
	return r.Trail.UpdateState(registryName, &all, func() error {
		all.dropLapsed()
		return change(all)
	})
}

// grant makes a change that lets someone in, and records it first. The change is tried on a
// copy before that, so that one which cannot succeed is seldom recorded.
func (r Registry) grant(change func(members) error, record func() error) error {
	all, err := r.read()
	if err != nil {
		return err
	}
	if err := change(all); err != nil {
		return err
	}
	if err := record(); err != nil {
		return fmt.Errorf("nothing was done, because it could not be recorded: %w", err)
	}
	return r.update(change)
}

// CheckName says why a worker cannot have that name, if it cannot.
func CheckName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || len(name) > 64 || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%.80q cannot name a worker: use up to 64 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// Invite returns a secret with which one worker can join under that name until
// expires. It takes the place of an earlier invite for the name.
func (r Registry) Invite(ctx context.Context, name string, expires time.Time) (string, error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	invite := redact.NewToken()
	return invite, r.grant(func(all members) error {
		if all[name].Credential != "" {
			return fmt.Errorf("a worker has already joined as %s: choose another name, or first run tooltrail worker revoke %[1]s", name)
		}
		all[name] = member{Invite: toolkit.Hash(invite), Expires: expires}
		return nil
	}, func() error {
		return r.Recorder.Event(ctx, telemetry.EventWorkerInvited, telemetry.KeyMachine.String(name), telemetry.KeyExpires.String(expires.UTC().Format(time.RFC3339)))
	})
}

// Revoke ends a worker's credential, or its invite, for good. A Hub notices
// before the next call, and disconnects the worker within seconds.
func (r Registry) Revoke(ctx context.Context, name string) error {
	err := r.update(func(all members) error {
		if _, known := all[name]; !known {
			return all.errUnknown(name)
		}
		delete(all, name)
		return nil
	})
	if err == nil {
		r.Recorder.Note(ctx, telemetry.EventWorkerRevoked, telemetry.KeyMachine.String(name))
	}
	return err
}

func (all members) errUnknown(name string) error {
	return fmt.Errorf("there is no worker called %.64q: there are %s", name, cmp.Or(strings.Join(slices.Sorted(maps.Keys(all)), ", "), "none"))
}

var errStranger = errors.New("unknown worker or invite")

// admit returns the name of the worker with that credential. One that is new
// joins with its invite. The worker makes the credential, and keeps it before it
// asks, so no invite is wasted if the answer is lost.
func (r Registry) admit(ctx context.Context, credential, invite string) (name string, err error) {
	all, err := r.read()
	if err != nil {
		return "", err
	}
	if !redact.IsToken(credential) {
		return "", errStranger
	}
	credential, invite = toolkit.Hash(credential), toolkit.Hash(invite)
	for name, m := range all {
		if m.Credential == credential {
			return name, nil
		}
	}
	err = r.grant(func(all members) error {
		for invited, m := range all {
			if m.Invite == invite {
				name, all[invited] = invited, member{Credential: credential, Joined: time.Now().UTC().Truncate(time.Second)}
				return nil
			}
		}
		return errStranger
	}, func() error {
		return r.Recorder.Event(ctx, telemetry.EventWorkerRegistered, telemetry.KeyMachine.String(name))
	})
	return name, err
}
