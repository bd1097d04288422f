package telemetry

// EventHook is an event of an agent client's that has no record of its own.
const EventHook = "hook.event"

// What the end of a hook's call adds.
var (
	KeyAsked = key("tooltrail.asked", Metadata) // the client asked its user about the call
	// KeyRelayed says that a wrapper has recorded the same call, so that counts can leave this one out.
	KeyRelayed = key("tooltrail.relayed", Metadata)
	// KeyFilesRoot is the folder that the paths in KeyFilesChanged start at.
	KeyFilesRoot = key("tooltrail.files.root", Arguments)
)

// KeyRoots lists the folders of a workspace that has several, on the start of a hook's call.
var KeyRoots = key("tooltrail.workspace.roots", Arguments)
