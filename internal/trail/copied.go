package trail

import (
	"errors"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// An Erasure tells the owner of a [Part] what is being erased.
type Erasure struct {
	Trail *Trail
	// Records are those whose content goes.
	Records seal.Runs
	// Spans has the span ids of the calls that they belong to.
	Spans map[string]bool
	// Line returns a copy of a record without the content that goes, or nil if none
	// does. It also knows a copy that has lost its seq.
	Line func(*record.Record) []byte

	values map[attribute.Key]map[string]bool
}

// EraseCopies has each part's owner remove what it holds of the records.
func (e *Erasure) EraseCopies() (err error) {
	for _, p := range parts {
		if p.Erase != nil {
			err = errors.Join(err, p.Erase(e))
		}
	}
	return err
}

// Values returns what the records had under a key before they were erased: each
// string, or each string of a list.
func (e *Erasure) Values(key attribute.Key) (map[string]bool, error) {
	if known := e.values[key]; known != nil || len(e.Records) == 0 {
		return known, nil
	}
	values := map[string]bool{}
	follower := Follow(e.Trail.Dir, e.Records[0][0]-1)
	defer follower.Close()
	for line, link := follower.Next(); line != nil && link.Seq <= e.Records[len(e.Records)-1][1]; line, link = follower.Next() {
		if !e.Records.Overlap(link.Seq, link.Seq) {
			continue
		}
		r, _ := record.Parse(line) // a damaged line gives an empty record
		if value := r.Raw(key); strings.HasPrefix(value, "[") {
			for element := range skim.Elements(value) {
				values[strings.Clone(skim.Text(element))] = true
			}
		} else if value != "" {
			values[strings.Clone(skim.Text(value))] = true
		}
	}
	if follower.Err() != nil {
		return nil, follower.Err()
	}
	if e.values == nil {
		e.values = map[attribute.Key]map[string]bool{}
	}
	e.values[key] = values
	return values, nil
}
