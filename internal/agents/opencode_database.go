package agents

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
)

func opencodeDatabase(p Places) string { return opencodeData(p) + "/opencode.db" }

// opencodeQuery gives each message with its parts. A subagent has a session of its own, and is listed under its root.
const opencodeQuery = `with recursive tree(id, root, began, place, directory) as (
	select id, id, time_created, rowid, directory from session where parent_id is null and rowid in (%s)
	union all select s.id, root, began, place, s.directory from session s join tree on s.parent_id = tree.id),
changed as not materialized (select root, began, place, directory, m.* from tree join message m on m.session_id = tree.id where m.time_updated >= %d),
roots as (select root, began, place, max(time_updated) as modified,
	sum(length(cast(data as blob)) + (select total(length(cast(part.data as blob))) from part where message_id = changed.id)) as size from changed group by root),
page as (select root from (select root, sum(size) over (order by began, root) - size as ahead from roots) where ahead < %d)
select root, line from (
	select began, root, null as at, null as id, json_object('row', place, 'size', size, 'began', began, 'modified', modified) as line from roots
	union all select began, root, time_created, id, json_object('timestamp', strftime('%%Y-%%m-%%dT%%H:%%M:%%fZ', time_created / 1000.0, 'unixepoch'),
		'session', session_id, 'directory', directory, 'message', json(data),
		'parts', (select json_group_array(json(data)) from (select data from part where message_id = changed.id order by id)))
	from changed where root in page)
order by began, root, at, id`

// exportOpencode has opencode read its own database, which it may be writing to.
func exportOpencode(since time.Time, rows string, limit int64) ([]byte, error) {
	home, _ := os.UserHomeDir() // without one, only the PATH can have it
	program, err := exec.LookPath("opencode")
	if err != nil {
		if program, _ = exec.LookPath(home + "/.opencode/bin/opencode"); program == "" {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	query := strings.Join(strings.Fields(fmt.Sprintf(opencodeQuery, cmp.Or(rows, "rowid"), max(since.UnixMilli(), 0), limit)), " ")
	cmd := exec.CommandContext(ctx, program, "db", "--pure", "--format", "tsv", query)
	var complaint strings.Builder
	cmd.Dir, cmd.Stderr = home, &complaint // not a project's folder, whose settings it would read
	cmd.Env = append(os.Environ(), "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1")
	lines, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("opencode db: %w: %s", err, telemetry.Cut(strings.TrimSpace(complaint.String()), 200))
	}
	return lines, nil
}
