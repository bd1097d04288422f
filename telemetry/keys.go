package telemetry

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// Who made a call, and to what. Every record of the call repeats these.
var (
	KeyWriter        = key("tooltrail.writer", Metadata)
	KeyServer        = key("tooltrail.server", Metadata)
	KeySession       = key("mcp.session.id", Metadata)
	KeyConversation  = key("gen_ai.conversation.id", Metadata)
	KeyUser          = key("user.name", Metadata)
	KeyClient        = key("tooltrail.client.name", Metadata)
	KeyClientVersion = key("tooltrail.client.version", Metadata)
	KeyAddress       = key("client.address", Metadata)
	KeyPort          = key("client.port", Metadata)
	KeyTransport     = key("network.transport", Metadata)
	KeyProtocol      = key("mcp.protocol.version", Metadata)
	KeyMethod        = key("mcp.method.name", Metadata)
	KeyTool          = key("gen_ai.tool.name", Metadata)
	KeyPrompt        = key("gen_ai.prompt.name", Metadata)
	KeyAction        = key("tooltrail.action", Metadata)
	KeyReadOnly      = key("tooltrail.tool.read_only", Metadata)
	KeyFromServer    = key("tooltrail.from_server", Metadata)
	KeyRequestID     = key("jsonrpc.request.id", Metadata)
	KeyCallID        = key("gen_ai.tool.call.id", Metadata)
	KeyOperation     = key("gen_ai.operation.name", Metadata) // on spans and metrics only
)

// A call's start.
var (
	KeyParentSpan     = recordKey("parent_span_id", Metadata)
	KeyTracestate     = recordKey("tooltrail.tracestate", Arguments)
	KeyLink           = recordKey("tooltrail.link.traceparent", Metadata)
	KeySampled        = recordKey("tooltrail.sampled", Metadata)
	KeyDecision       = key("tooltrail.decision", Metadata)
	KeyWouldDeny      = key("tooltrail.policy.would_deny", Metadata)
	KeyRule           = key("tooltrail.policy.rule", Metadata)
	KeyRuleSource     = key("tooltrail.policy.source", Metadata)
	KeyPolicyHash     = key("tooltrail.policy.hash", Metadata)
	KeyArgumentsSize  = key("tooltrail.arguments.size", Metadata)
	KeyArguments      = jsonKey("gen_ai.tool.call.arguments", Arguments)
	KeyInputResponses = jsonKey("tooltrail.input_responses", Arguments)
	KeyParams         = jsonKey("tooltrail.request.params", Arguments)
	KeyPaths          = key("tooltrail.paths", Arguments)
	KeyResourceURI    = key("mcp.resource.uri", Arguments)
)

// A call's end.
var (
	KeyOutcome       = key("tooltrail.outcome", Metadata)
	KeyDuration      = key("tooltrail.duration_ms", Metadata)
	KeyErrorType     = key("error.type", Metadata)
	KeyStatusCode    = key("rpc.response.status_code", Metadata)
	KeyHTTPStatus    = key("http.response.status_code", Metadata)
	KeyTask          = key("tooltrail.task", Metadata)
	KeyMachine       = key("tooltrail.machine", Metadata)
	KeyResultSize    = key("tooltrail.result.size", Metadata)
	KeyResult        = jsonKey("gen_ai.tool.call.result", Full)
	KeyRequestResult = jsonKey("tooltrail.request.result", Full)
	KeyErrorContent  = jsonKey("tooltrail.error.content", Full)
)

// What agent clients' hooks tell.
var (
	KeyAgentName = key("gen_ai.agent.name", Metadata)
	KeyAgentID   = key("gen_ai.agent.id", Metadata)
	// KeyHooked marks a relayed call whose parent span is a hook's record of the same call.
	KeyHooked = key("tooltrail.hooked", Metadata)
)

// Used by many events.
var (
	// KeySecrets lists what was masked in the record, each as kind:fingerprint.
	KeySecrets = recordKey("tooltrail.secrets", Metadata)
	// KeyReason and KeyMessage are tooltrail's own words. What a caller or a
	// server wrote belongs under KeyText.
	KeyReason  = key("tooltrail.reason", Metadata)
	KeyMessage = key("tooltrail.message", Metadata)
	KeyText    = key("tooltrail.text", Full)
	KeyCount   = key("tooltrail.count", Metadata)
	KeySize    = key("tooltrail.size", Metadata)
	// KeyAbridged marks a record that keeps only the start of what was refused.
	KeyAbridged = key("tooltrail.abridged", Metadata)
)

// The writer and the trail.
var (
	KeyTrail           = key("tooltrail.trail", Metadata)
	KeyResource        = jsonKey("tooltrail.resource", Metadata)
	KeyOTLPLevel       = key("tooltrail.otlp.level", Metadata)
	KeyOTLPDestination = key("tooltrail.otlp.destination", Metadata)
	KeyBuiltIn         = key("tooltrail.built_in", Metadata)
	KeyWorkspace       = key("tooltrail.workspace", Metadata) // a fingerprint of its path
	KeyDestination     = key("tooltrail.destination", Metadata)
	KeyPruned          = jsonKey("tooltrail.pruned", Metadata)
	KeyErasedSeqs      = jsonKey("tooltrail.erased.seqs", Metadata)
	KeyErased          = key("tooltrail.erased", Metadata)
	KeyRescued         = recordKey("tooltrail.rescued", Metadata)
)

// Servers, commands and tool definitions.
var (
	KeyPID                = key("process.pid", Metadata)
	KeyExecutable         = key("process.executable.name", Metadata)
	KeyExitCode           = key("process.exit.code", Metadata)
	KeySignal             = key("tooltrail.signal", Metadata)
	KeyCommandArgs        = key("process.command_args", Arguments)
	KeyCommandLine        = key("process.command_line", Arguments)
	KeyDirectory          = key("process.working_directory", Arguments)
	KeyURL                = key("url.full", Arguments)
	KeyStdoutSize         = key("tooltrail.stdout.size", Metadata)
	KeyStderrSize         = key("tooltrail.stderr.size", Metadata)
	KeyChange             = key("tooltrail.change", Metadata)
	KeyDefinitionHash     = key("tooltrail.tool.hash", Metadata)
	KeyDefinition         = jsonKey("tooltrail.tool.definition", Full)
	KeyPreviousDefinition = jsonKey("tooltrail.tool.previous", Full)
)

// The built-in tools.
var (
	KeyFilesChanged      = jsonKey("tooltrail.files.changed", Arguments)
	KeyFilesChangedCount = key("tooltrail.files.count", Metadata)
	KeyFilesPartial      = key("tooltrail.files.partial", Metadata)    // not all that should be watched could be
	KeyFilesConcurrent   = key("tooltrail.files.concurrent", Metadata) // other commands and writes meanwhile
	KeyFilePath          = key("file.path", Arguments)
	KeyFileSize          = key("file.size", Metadata)
	KeyFileHash          = key("tooltrail.file.sha256", Arguments) // keyed, by Masker.FileHash
	KeyFileHashBefore    = key("tooltrail.file.sha256_before", Arguments)
	KeyTimeout           = key("tooltrail.timeout_s", Metadata)
	KeyMaxDownloads      = key("tooltrail.link.max_downloads", Metadata)
	KeyJob               = key("tooltrail.job.id", Metadata)
	KeyLinkID            = key("tooltrail.link.id", Metadata)
	KeyExpires           = key("tooltrail.expires", Metadata) // RFC 3339
)

// PayloadSuffix ends the key that stands in for a value too large for a line.
const PayloadSuffix = ".payload"

// KeyInfo describes an attribute.
type KeyInfo struct {
	// Level is the lowest that includes the attribute.
	Level Level
	// JSON says that the attribute's string holds a JSON value.
	JSON bool
	// InSpan says that the attribute is copied to the record's span.
	InSpan bool
}

var keys = make(map[attribute.Key]KeyInfo, 128)

// Describe looks an attribute up. One that it does not know may hold anything,
// and so is for level Full only.
func Describe(k attribute.Key) KeyInfo {
	if info, ok := keys[k]; ok {
		return info
	}
	if base, ok := strings.CutSuffix(string(k), PayloadSuffix); ok {
		return KeyInfo{Level: Describe(attribute.Key(base)).Level, JSON: true, InSpan: true}
	}
	return KeyInfo{Level: Full, InSpan: true}
}

func key(name attribute.Key, level Level) attribute.Key {
	keys[name] = KeyInfo{Level: level, InSpan: true}
	return name
}

func jsonKey(name attribute.Key, level Level) attribute.Key {
	keys[name] = KeyInfo{Level: level, JSON: true, InSpan: true}
	return name
}

// recordKey declares an attribute that is not copied to spans, because a span has a
// field for it or it differs between the span's two records.
func recordKey(name attribute.Key, level Level) attribute.Key {
	keys[name] = KeyInfo{Level: level}
	return name
}
