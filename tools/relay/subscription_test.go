package relay_test

import (
	"testing"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	. "github.com/tooltrail/tooltrail/tools/internal/relaytest"
)

func TestASubscriptionFailsOnlyIfItsServerEndsFirst(t *testing.T) {
	for _, want := range []string{"cancelled", "interrupted"} {
		r, client, server := Converse(t)
		client.Pass(server, Stateless("1", jsonrpc.MethodListen, `"notifications":{}`, ""))
		if want == "cancelled" {
			CloseAll(client.Out)
		} else {
			CloseAll(server.Out)
		}
		Equal(t, r.Await("request.end", 1)[0]["tooltrail.outcome"], want)
	}
}
