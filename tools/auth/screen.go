package auth

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
)

// endpointPath is where the listener speaks MCP.
const endpointPath = "/mcp"

func (g *Guard) prepareScreen() error {
	if g.PublicURL != "" {
		u, ok := ParseWebURL(g.PublicURL)
		if !ok {
			return fmt.Errorf("--public-url must look like https://mcp.example.com, not %q", g.PublicURL)
		}
		g.publicBase = strings.TrimSuffix(strings.TrimRight(g.PublicURL, "/"), endpointPath)
		g.hosts = append(g.hosts, glob.New(hostName(u.Host)))
		g.origins = append(g.origins, glob.New(originOf(u)))
	}
	for _, origin := range g.AllowedOrigins {
		if origin != "*" {
			// Any scheme will do, for browser extensions and editors' web views.
			u, err := url.Parse(origin)
			if err != nil || u.Scheme == "" || u.Host == "" || strings.Trim(u.Path, "/") != "" {
				return fmt.Errorf("--allowed-origin must look like https://app.example.com or http://localhost:6274, not %q", origin)
			}
			origin = originOf(u)
		}
		g.origins = append(g.origins, glob.New(origin))
	}
	for _, host := range g.AllowedHosts {
		if host == "" || strings.ContainsAny(host, "/, ") {
			return fmt.Errorf("--allowed-host must look like mcp.example.com or *.svc.cluster.local, not %q", host)
		}
		g.hosts = append(g.hosts, glob.New(hostName(host)))
	}
	for _, proxy := range g.TrustedProxies {
		prefix, err := netip.ParsePrefix(proxy)
		if addr, addrErr := netip.ParseAddr(proxy); addrErr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return fmt.Errorf("--trusted-proxy must be an IP address or a range such as 10.0.0.0/8, not %q", proxy)
		}
		g.proxies = append(g.proxies, prefix)
	}
	return nil
}

// Screen refuses requests that a web page could have made against its visitor's
// will, answers CORS for the allowed origins, and puts the client's address
// into the context.
func (g *Guard) Screen(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, host, origin := g.locate(r), hostName(r.Host), r.Header.Get("Origin")
		refuse := func(reason refusal, value, flag string) {
			g.attempts.note(Attempt{Address: caller.Address, Reason: string(reason)})
			http.Error(w, fmt.Sprintf("tooltrail: %s: %.200q; if it should be, add it with %s", reason, value, flag), http.StatusForbidden)
		}
		direct := cannotBeRebound(host)
		if !direct && !g.hosts.Match(host) {
			refuse(errHost, host, "--allowed-host")
			return
		}
		if origin != "" {
			_, originHost, _ := strings.Cut(origin, "://")
			if own := direct && originHost == r.Host; !own && !g.origins.Match(strings.ToLower(origin)) {
				refuse(errOrigin, origin, "--allowed-origin")
				return
			}
			if answerCORS(w, r, origin) {
				return
			}
		}
		next.ServeHTTP(w, r.WithContext(WithCaller(r.Context(), caller)))
	})
}

// cannotBeRebound reports whether host is out of reach of DNS rebinding, which
// needs a name that the attacker controls.
func cannotBeRebound(host string) bool {
	if host == "localhost" {
		return true
	}
	_, err := netip.ParseAddr(host)
	return err == nil
}

// answerCORS sets the headers for an allowed origin, and reports whether the
// request was a preflight, which it has then answered.
func answerCORS(w http.ResponseWriter, r *http.Request, origin string) bool {
	h := w.Header()
	h.Add("Vary", "Origin")
	h.Set("Access-Control-Allow-Origin", origin)
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		h.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate")
		return false
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	// Tools name their own Mcp-Param-* headers, so no fixed list would do.
	h["Access-Control-Allow-Headers"] = r.Header.Values("Access-Control-Request-Headers")
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}

// locate finds the client: the nearest hop that is not a trusted proxy. What
// stands further left in X-Forwarded-For is the client's own claim.
func (g *Guard) locate(r *http.Request) Caller {
	client, ok := parseHop(r.RemoteAddr)
	if !ok {
		return Caller{}
	}
	if g.trusts(client) {
		hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
		for _, text := range slices.Backward(hops) {
			hop, ok := parseHop(strings.TrimSpace(text))
			if !ok || !g.trusts(client) {
				break
			}
			client = hop
		}
	}
	return Caller{Address: client.Addr().String(), Port: int(client.Port())}
}

func (g *Guard) trusts(hop netip.AddrPort) bool {
	return slices.ContainsFunc(g.proxies, func(p netip.Prefix) bool { return p.Contains(hop.Addr()) })
}

// parseHop reads an IP address with or without a port. It drops the zone, which is free text.
func parseHop(text string) (netip.AddrPort, bool) {
	hop, err := netip.ParseAddrPort(text)
	addr := hop.Addr()
	if err != nil {
		addr, err = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return netip.AddrPortFrom(addr.Unmap().WithZone(""), hop.Port()), err == nil
}

// baseURL is the listener's URL as the client knows it, without a final slash.
func (g *Guard) baseURL(r *http.Request) string {
	if g.publicBase != "" {
		return g.publicBase
	}
	if g.overTLS(r) {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (g *Guard) overTLS(r *http.Request) bool {
	peer, _ := parseHop(r.RemoteAddr)
	return r.TLS != nil || g.trusts(peer) && r.Header.Get("X-Forwarded-Proto") == "https"
}

// Confidential reports whether a request came over TLS or from this machine.
func (g *Guard) Confidential(r *http.Request) bool {
	client, _ := netip.ParseAddr(g.locate(r).Address)
	return g.overTLS(r) || client.IsLoopback()
}

// Refused reports a request that a handler with secrets of its own has turned
// away. The reason must be a fixed phrase.
func (g *Guard) Refused(r *http.Request, reason string) {
	g.attempts.note(Attempt{Address: CallerFrom(r.Context()).Address, Reason: reason})
}

// hostName reduces host[:port] to the name, in lower case.
func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}

// originOf spells a URL's origin as browsers do.
func originOf(u *url.URL) string {
	origin := strings.ToLower(u.Scheme + "://" + u.Host)
	if u.Scheme == "https" {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}
