package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// maxSecretInput is how much of stdin --secret reads. The query refuses that much.
const maxSecretInput = 1 << 20

// A reading is an open trail, a query of it, and where the answer goes.
type reading struct {
	*query.Trail
	dir       string
	query     query.Query
	out       *terminal.Printer
	hookTrail clients.Trail
	// uncaught says why sessions that ran without hooks could not be brought in.
	uncaught error
	// clearProgress must be called before anything is printed.
	clearProgress func()
}

// read opens the trail, which the caller must close. A mistyped --dir must not
// read as a quiet trail, so only the default folder may be without one.
func (f *filterFlags) read(g *globals, archives bool) (*reading, error) {
	r, err := f.await(g, archives)
	if err == nil && !r.Exists() && g.Dir != "" {
		r.Close()
		return nil, fmt.Errorf("there is no trail in %s: name its folder with --dir", r.dir)
	}
	return r, err
}

// await is read for a trail that may be yet to come.
func (f *filterFlags) await(g *globals, archives bool) (r *reading, err error) {
	r = &reading{query: query.Query{Archives: archives || f.Secret}, out: terminal.NewPrinter(os.Stdout), hookTrail: hookTrail(g)}
	tuneForReading()
	r.query.Progress, r.clearProgress = terminal.Progress(os.Stderr, "Reading the archives")
	if r.query.Filter, err = f.filter(); err != nil {
		return nil, err
	}
	if r.query.Cwd != "" {
		r.query.RealCwd, _ = filepath.EvalSymlinks(r.query.Cwd) // the folder may be long gone
	}
	if filepath.IsAbs(r.query.Path) {
		r.query.RealPath = history.RealPath(r.query.Path)
	}
	if r.dir, err = g.TrailDir(); err != nil {
		return nil, err
	}
	err = r.query.Check()
	if err == nil && f.Secret {
		r.query.Secret, err = readSecret(g, r.dir)
	}
	if err != nil {
		return nil, err
	}
	r.uncaught = catchUp(g)
	if r.Trail, err = query.Open(r.dir); err != nil {
		return nil, fmt.Errorf("read the trail in %s: %w", r.dir, err)
	}
	return r, nil
}

// readSecret takes the secret from stdin, so that it stays out of the shell's
// history and the list of processes.
func readSecret(g *globals, dir string) ([]string, error) {
	key, err := trail.ReadKey(trail.KeyPath(dir))
	if errors.Is(err, fs.ErrNotExist) && g.FingerprintKeyFile == "" {
		return nil, fmt.Errorf("finding a secret needs the trail's fingerprint key, and there is none in %s: name the original trail with --dir, or its fingerprint.key with --fingerprint-key-file", dir)
	} else if err != nil && g.FingerprintKeyFile == "" {
		return nil, err
	}
	keys, err := trail.FormerKeys(dir)
	if err != nil {
		return nil, err
	}
	var maskers []*redact.Masker
	for _, key := range append(keys, key) {
		masker, err := writer.NewMasker(g, key)
		if err != nil {
			return nil, err
		}
		maskers = append(maskers, masker)
	}
	var input []byte
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		fmt.Fprint(os.Stderr, "Secret (not shown): ")
		input, err = term.ReadPassword(stdin)
		fmt.Fprintln(os.Stderr)
	} else {
		input, err = io.ReadAll(io.LimitReader(os.Stdin, maxSecretInput))
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(input), "\ufeff"))
	if err == nil && secret == "" {
		err = settings.Usagef(`the secret is read from stdin, which was empty: try printf %%s "$TOKEN" | tooltrail log --secret`)
	}
	var forms []string
	for _, masker := range maskers {
		forms = append(forms, query.SecretForms(masker, secret)...)
	}
	slices.Sort(forms)
	return slices.Compact(forms), err
}

// finish flushes the answer and says on stderr, in one line, what it may lack. An answer
// that lacks what could not be read is a failure.
func (r *reading) finish(coverage query.Coverage, empty bool, notes ...string) error {
	r.clearProgress()
	err := r.out.Flush()
	if !r.Exists() {
		notes = []string{"Nothing is recorded in " + r.dir + " yet: tooltrail import reads past sessions, and tooltrail install records new ones."}
	}
	if r.uncaught != nil {
		notes = append(notes, "Note: "+r.uncaught.Error())
	}
	if empty && r.Exists() {
		notes = append(notes, clients.UnrecordedNotes(r.hookTrail)...)
	}
	if notes = append(notes, coverage.Notes(r.query, empty && r.Exists())...); len(notes) > 0 {
		remark(strings.Join(notes, " "))
	}
	if err == nil && len(coverage.Unreadable) > 0 {
		return exitStatus(1)
	}
	return err
}

// failToFind returns err, after saying what a search for an id may have missed.
func (r *reading) failToFind(err error) error {
	r.clearProgress()
	if missing, ok := errors.AsType[*query.NotFoundError](err); ok {
		r.query = query.Query{}
		_ = r.finish(missing.Coverage, true) // err is returned anyway
	}
	return err
}

// printJSON prints a value as one line. A failure to write is left to finish.
func (r *reading) printJSON(value any) error {
	text, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_ = r.out.JSON(text)
	}
	return err
}

// withChange adds to what fields gives the change that --changed asks about.
func (r *reading) withChange(fields terminal.Fields) terminal.Fields {
	if !r.query.Changed {
		return fields
	}
	return func(e *query.Entry, to []query.Field) []query.Field { return e.AppendChange(fields(e, to)) }
}

// jsonPrinter returns what prints an entry as a line of JSON, with the fields that fields gives.
func (r *reading) jsonPrinter(fields terminal.Fields) func(*query.Entry) error {
	fields = r.withChange(fields)
	var members []query.Field
	var line []byte
	return func(e *query.Entry) error {
		members = fields(e, members[:0])
		line = query.AppendObject(line[:0], members)
		return r.out.JSON(line)
	}
}
