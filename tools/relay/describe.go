package relay

import (
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
)

// describeToolCall adds what the request itself does not say: what the tool
// does, and which call of an agent's it is, if a hook has seen it coming.
func (r *Relay) describeToolCall(request *telemetry.Request) {
	request.Action = action.OfMCPTool(request.Name)
	action.Describe(request, r.Directory)
	if r.Checkout != nil {
		checkout := r.Checkout()
		request.Peer.Repository, request.Attributes = checkout.Name, append(request.Attributes, checkout.Attributes()...)
	}
	if r.Trail != nil {
		r.handoffs.Adopt(r.Trail.Dir, r.Recorder.Server(), r.Recorder.Masker(), request)
	}
}
