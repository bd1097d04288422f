package celexpr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/telemetry"
)

// addCommands gives conditions the commands of a shell call. What cannot be read
// is an unknown value of CEL's: "unknown && false" is false, "unknown || true" is
// true, and any other use of it leaves the whole condition unknown.
func (in input) addCommands() {
	if in.Variables["commands"] != nil {
		return
	}
	commands := cmdline.Read(in.Command).Commands
	if in.Action == telemetry.ActionShell && in.Command == "" { // the command line is in an argument with an unknown name
		commands = []cmdline.Command{{Opaque: true}}
	}
	unknown := types.NewUnknown(0, nil)
	list := make([]ref.Val, len(commands))
	for i, command := range commands {
		fields := map[string]any{"name": command.Name, "args": command.Args}
		if command.Name == "" {
			fields["name"] = unknown
		}
		if command.Opaque {
			fields["args"] = unknown
		}
		list[i] = types.NewStringInterfaceMap(types.DefaultTypeAdapter, fields)
	}
	in.Variables["commands"] = types.NewRefValList(types.DefaultTypeAdapter, list)
}
