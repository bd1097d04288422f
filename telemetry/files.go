package telemetry

// EventFilesChanged has what a call changed after its end, in the background, or since its start if its client was killed.
const EventFilesChanged = "files.changed"

// What file history adds to the record of a call that changed files.
var (
	// KeyFilesLost counts the files that it destroyed and that git cannot give back.
	KeyFilesLost = key("tooltrail.files.lost", Metadata)
	// KeyFilesUnsure counts those among its changes that another call, or a person, may have made.
	KeyFilesUnsure = key("tooltrail.files.unsure", Metadata)
	// KeyFilesUnnamed counts those that came while it ran alone, at paths that it did not name.
	KeyFilesUnnamed = key("tooltrail.files.unnamed", Metadata)
	// KeyFilesKept leads to the copies, by a keyed hash of their list.
	KeyFilesKept = recordKey("tooltrail.files.kept", Arguments)
	KeyFilesDiff = jsonKey("tooltrail.files.diff", Full)
)
