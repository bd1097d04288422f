package telemetry

// EventHook is an event of an agent client's that has no record of its own.
const EventHook = "hook.event"

// These say that a client has asked its user about a call, and that the user has let it run.
const (
	EventCallAsked    = "tool.call.asked"
	EventCallApproved = "tool.call.approved"
)

// KeyContinues marks a turn that no prompt has caused. It lies within the turn that it continues.
var KeyContinues = key("tooltrail.continues", Metadata)

// What the end of a hook's call adds.
var (
	KeyAsked = key("tooltrail.asked", Metadata) // the client asked its user about the call
	// KeyRelayed says that a wrapper has recorded the same call, so that counts can leave this one out.
	KeyRelayed = key("tooltrail.relayed", Metadata)
	// KeyFilesRoot is the folder that the paths in KeyFilesChanged start at.
	KeyFilesRoot = key("tooltrail.files.root", Arguments)
)

// KeyServerAlias is the name that a hook gave the server of a relayed call, if the wrapper uses
// another.
var KeyServerAlias = key("tooltrail.server.alias", Metadata)

// KeyRoots lists the folders of a workspace that has several, on the start of a hook's call.
var KeyRoots = key("tooltrail.workspace.roots", Arguments)
