package fleet

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A counter is one metric of the Totals.
type counter struct {
	name, unit, description string
	// keys are the attributes of a series. The first unbounded of them can take any value, so
	// they become _OTHER in a new series once there are limit series.
	keys             []attribute.Key
	unbounded, limit int
}

// The attributes that only metrics have.
const (
	keySecretKind = attribute.Key("tooltrail.secret.kind")
	keyModality   = attribute.Key("gen_ai.token.modality")
	keyOrigin     = attribute.Key("tooltrail.server.origin")
)

// docs/operating/deployment.md adds these limits up for a fleet.
var (
	calls = &counter{"tooltrail.calls", "{call}", "Tool calls that have ended, by outcome.",
		[]attribute.Key{telemetry.KeyServer, telemetry.KeyTool, telemetry.KeyOutcome, telemetry.KeyClient, telemetry.KeyAction}, 2, 200}
	secrets = &counter{"tooltrail.secrets.masked", "{secret}", "Secrets masked in records, by kind.",
		[]attribute.Key{telemetry.KeyServer, keySecretKind}, 2, 30}
	findings = &counter{telemetry.MetricFindings, "{finding}", "Findings, by name and severity.",
		[]attribute.Key{telemetry.KeyServer, telemetry.KeyRepository, telemetry.KeyClient, telemetry.KeyUser, telemetry.KeyFinding, telemetry.KeyFindingSeverity}, 3, 60}
	servers = &counter{"tooltrail.servers.calls", "{call}", "Calls to MCP servers, by what each runs.",
		[]attribute.Key{keyOrigin}, 1, 30}

	// tokens has a counter for each of a response's counts, named as the GenAI conventions do.
	tokens = map[attribute.Key]*counter{}

	counters = []*counter{calls, secrets, findings, servers}
)

func init() {
	for _, key := range []attribute.Key{
		telemetry.KeyInputTokens, telemetry.KeyCacheReadTokens, telemetry.KeyCacheWriteTokens, telemetry.KeyOutputTokens, telemetry.KeyReasoningTokens,
	} {
		name := strings.Replace(string(key), "gen_ai.", "gen_ai.client.inference.", 1)
		tokens[key] = &counter{name, "{token}", "Tokens of models' responses.",
			[]attribute.Key{telemetry.KeyModel, telemetry.KeyRepository, telemetry.KeyProvider, telemetry.KeyClient, telemetry.KeyOperation, keyModality}, 3, 30}
		counters = append(counters, tokens[key])
	}
}

func (t *Totals) add(r *record.Record) {
	transport, event := r.Get(telemetry.KeyTransport), r.Event()
	if transport == "tcp" || r.Raw(telemetry.KeyImported) != "" { // a listener has metrics of its own
		return
	}
	isWrappers := transport != ""
	isMCP := isWrappers || r.Raw(telemetry.KeyServer) != r.Raw(telemetry.KeyClient)
	if event == telemetry.EventCallStart && isMCP && r.Raw(telemetry.KeyHooked) == "" {
		t.count(servers, r, 1, keyOrigin.String(t.originOf(r)))
	}
	// A call that a hook and a wrapper have both recorded counts as the wrapper's.
	if isWrappers && !t.Wrappers || r.Raw(telemetry.KeyRelayed) != "" {
		return
	}
	for listed := range skim.Elements(r.Raw(telemetry.KeySecrets)) {
		if kind, _, ok := strings.Cut(skim.Text(listed), ":"); ok {
			t.count(secrets, r, 1, keySecretKind.String(kind))
		}
	}
	// A hook's start of an MCP call is skipped, since a wrapper may yet record that call. If
	// none does, the call's end has all its findings.
	if event != telemetry.EventCallStart || isWrappers || !isMCP {
		t.addFindings(r)
	}
	switch event {
	case telemetry.EventCallEnd:
		t.count(calls, r, 1)
	case telemetry.EventModelResponse:
		for key, counter := range tokens {
			amount, _ := strconv.ParseInt(r.Raw(key), 10, 64) // one that is missing is 0
			t.count(counter, r, amount, telemetry.KeyOperation.String("chat"), keyModality.String("unknown"))
		}
	}
}

// addFindings counts each finding of a call once, as early as it can, since the call may never end.
func (t *Totals) addFindings(r *record.Record) {
	names := r.Raw(telemetry.KeyFindings)
	if names == "" {
		return
	}
	span := strings.Clone(r.SpanID())
	for listed := range skim.Elements(names) {
		name := strings.Clone(skim.Text(listed))
		if slices.Contains(t.state.Counted[span], name) {
			continue
		}
		t.count(findings, r, 1, telemetry.KeyFinding.String(name), telemetry.KeyFindingSeverity.String(string(telemetry.SeverityOf(name))))
		if r.Event() == telemetry.EventCallStart {
			if len(t.state.Counted) >= maxOpenCalls { // so many can only be calls that never ended
				clear(t.state.Counted)
			}
			t.state.Counted[span] = append(t.state.Counted[span], name)
		}
	}
	if r.Event() == telemetry.EventCallEnd {
		delete(t.state.Counted, span)
	}
}

// originOf returns what a record's server runs, or its name and a question mark if that is not known.
func (t *Totals) originOf(r *record.Record) string {
	call := [3]string{r.Get(telemetry.KeyClient), r.Get(telemetry.KeyDirectory), r.Get(telemetry.KeyServer)}
	if t.origins[call] == "" {
		for i := range call {
			call[i] = strings.Clone(call[i])
		}
		t.origins[call] = cmp.Or(t.Origin(call[0], call[1], call[2]), call[2]+"?")
	}
	return t.origins[call]
}
