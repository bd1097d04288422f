package relaytest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/listener"
	"github.com/tooltrail/tooltrail/tools/stdio"
	"github.com/tooltrail/tooltrail/tools/upstream"
)

func EndpointFor(t *testing.T, handler http.Handler) *upstream.Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return EndpointAt(server.URL + "/mcp")
}

func EndpointAt(address string) *upstream.Endpoint {
	target, _ := url.Parse(address)
	return &upstream.Endpoint{URL: target}
}

// Listen serves the relay over HTTP. The header User says who is calling.
func (r *Rig) Listen(configure ...func(*listener.Handler)) (url string) {
	front := &listener.Handler{Relay: r.Relay}
	for _, do := range configure {
		do(front)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		caller := auth.Caller{User: auth.User{Name: request.Header.Get("User")}, Address: "127.0.0.1"}
		request = request.WithContext(auth.WithCaller(request.Context(), caller))
		if request.URL.Path == "/" {
			front.ServeHTTP(w, request)
		} else {
			front.ServeAuthorization(w, request)
		}
	}))
	r.T.Cleanup(func() { front.Close(); server.Close() })
	return server.URL
}

func Send(t *testing.T, ctx context.Context, method, url, body string, header ...string) *http.Response {
	t.Helper()
	request, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {mcphttp.TypeJSON}, "Accept": {mcphttp.TypeJSON + ", " + mcphttp.TypeEvents}}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return &http.Response{Status: err.Error(), Body: http.NoBody}
	}
	t.Cleanup(func() { CloseAll(response.Body) })
	return response
}

// Fetch posts a body, and returns the status and the whole response.
func Fetch(t *testing.T, url, body string, header ...string) string {
	t.Helper()
	return Whole(Send(t, t.Context(), http.MethodPost, url, body, header...))
}

func StatelessHeader(method, name string, more ...string) []string {
	return append([]string{mcphttp.HeaderProtocol, jsonrpc.FirstStateless, mcphttp.HeaderMethod, method, mcphttp.HeaderName, name}, more...)
}

// SDKServer is a real server. Its tool "wait" reports on the channel when it starts and when it is cancelled.
func SDKServer(waiting chan string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk"}, nil)
	schema := map[string]any{"type": "object", "properties": map[string]any{"text": map[string]any{"type": "string", mcphttp.MirrorKeyword: "Text"}}}
	mcp.AddTool(server, &mcp.Tool{Name: "echo", InputSchema: schema}, func(ctx context.Context, request *mcp.CallToolRequest, in struct {
		Text string `json:"text"`
	}) (*mcp.CallToolResult, any, error) {
		if token := request.Params.GetProgressToken(); token != nil {
			_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Message: in.Text})
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "wait"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		waiting <- "started"
		<-ctx.Done()
		waiting <- "cancelled"
		return nil, nil, ctx.Err()
	})
	mcp.AddTool(server, &mcp.Tool{Name: "delete_all"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		waiting <- "deleted"
		return nil, nil, nil
	})
	return server
}

func SDKLocal(server *mcp.Server) stdio.Local {
	return func(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
		return server.Run(ctx, &mcp.IOTransport{Reader: in, Writer: out})
	}
}

func Whole(response *http.Response) string {
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body), " ", err)
}

// PollingServer has one session. It ends a call's stream after the first event, and leaves GETs to resumed.
func PollingServer(t *testing.T, resumed http.HandlerFunc) *upstream.Endpoint {
	return EndpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		w.Header().Set("Content-Type", mcphttp.TypeEvents)
		w.Header().Set(mcphttp.HeaderSession, "s")
		switch {
		case request.Method == http.MethodGet:
			w.(http.Flusher).Flush()
			resumed(w, request)
		case strings.Contains(string(body), jsonrpc.MethodInitialize):
			fmt.Fprintf(w, "data: %s\n\n", Reply("0", "{}"))
		case strings.Contains(string(body), "tools/call"):
			fmt.Fprint(w, "id: first\nretry: 1\ndata: \n\n")
		}
	}))
}
