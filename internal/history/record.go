package history

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/telemetry"
)

// These bound what one call adds to the trail. The diffs that are left out can be made from the copies.
const (
	maxListed                      = 2000
	maxDiffs, maxDiffsBytes        = 200, 256 << 10
	maxDiffedFile, recordDiffsTime = 1 << 20, time.Second
)

// A Listing is what a record says of a call's changes. Paths are as from [Relative].
// A folder is listed, with a final slash, only if nothing in it is.
type Listing struct {
	Created []string `json:"created"`
	Changed []string `json:"changed"`
	Deleted []string `json:"deleted"`
	// Unsure are the changes that another call, or a person, may have made.
	Unsure []string `json:"unsure,omitempty"`
	// Unlisted counts the changes that the lists had no room for.
	Unlisted int `json:"unlisted,omitzero"`
	// Skipped are folders that were not looked into.
	Skipped struct {
		Unreadable []string `json:"unreadable,omitempty"`
		OutOfTime  []string `json:"out_of_time,omitempty"`
	} `json:"skipped,omitzero"`
	// Lost and Unkept have the first few of what git cannot give back, and of what tooltrail cannot.
	Lost struct {
		Paths []string `json:"paths"`
		// Unnamed says that the call did not name all of them.
		Unnamed bool `json:"unnamed,omitzero"`
	} `json:"lost,omitzero"`
	Unkept struct {
		Count int               `json:"count"`
		Paths map[string]string `json:"paths"` // with the reason
	} `json:"unkept,omitzero"`
	// Unfinished says that the call went on in the background.
	Unfinished bool `json:"unfinished,omitzero"`

	unsure, unnamed int // listed or not
}

// Attributes describes the changes for a record.
func (l *Listing) Attributes() []attribute.KeyValue {
	count := len(l.Created) + len(l.Changed) + len(l.Deleted) + len(l.Unsure) + l.Unlisted
	return []attribute.KeyValue{telemetry.KeyFilesChanged.String(marshal(l)), telemetry.KeyFilesChangedCount.Int(count)}
}

func marshal(value any) string {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true)) // strings and numbers always marshal
	return string(text)
}

func (r *Report) listing() *Listing {
	l := &Listing{Unlisted: r.Dropped, Unfinished: r.Unfinished}
	l.Skipped.Unreadable, l.Skipped.OutOfTime = r.Unreadable, r.OutOfTime
	parents := map[string]bool{}
	for i := range r.Changes {
		if !isInGit(r.Changes[i].Path) {
			parents[filepath.Dir(r.Changes[i].Path)] = true
		}
	}
	gits := map[string]bool{}
	for i := range r.Changes {
		c := &r.Changes[i]
		name := Relative(r.Root, c.Path)
		if why := c.Before.Unkept; why != 0 && why != Off && (c.Before.Kind != Folder || c.After.Kind != Folder) {
			if l.Unkept.Count++; l.Unkept.Paths == nil {
				l.Unkept.Paths = map[string]string{}
			}
			if len(l.Unkept.Paths) < maxSkipped {
				l.Unkept.Paths[name] = why.String()
			}
		}
		if above, _, inGit := strings.Cut(filepath.ToSlash(c.Path), "/.git/"); inGit && gits[above] {
			continue // the listed .git folder stands for its contents
		} else if !c.Before.HasContent() && !c.After.HasContent() && (c.Before.Kind == Folder || c.After.Kind == Folder) {
			gits[strings.TrimSuffix(above, "/.git")] = filepath.Base(c.Path) == ".git" || gits[above]
			if name += "/"; parents[c.Path] && (c.Before.Kind != c.After.Kind) {
				continue
			}
		}
		list := map[string]*[]string{"created": &l.Created, "changed": &l.Changed, "deleted": &l.Deleted}[c.How()]
		if c.With != nil {
			list, l.unsure = &l.Unsure, l.unsure+1
		} else if c.Unnamed {
			_, lost := slices.BinarySearch(r.Lost, c.Path)
			l.unnamed, l.Lost.Unnamed = l.unnamed+1, l.Lost.Unnamed || lost
		}
		if len(*list) == maxListed {
			l.Unlisted++
		} else {
			*list = append(*list, name)
		}
	}
	for _, path := range slices.Concat(slices.DeleteFunc(slices.Clone(r.Lost), isInGit), r.Lost)[:min(len(r.Lost), maxSkipped)] {
		if name := Relative(r.Root, path); !slices.Contains(l.Lost.Paths, name) {
			l.Lost.Paths = append(l.Lost.Paths, name)
		}
	}
	return l
}

func isInGit(path string) bool { return strings.Contains(filepath.ToSlash(path), "/.git/") }

// Attributes describes a report for a call's record, with diffs that the recorder has masked. A nil report has none.
func (s *Store) Attributes(r *Report, recorder *telemetry.Recorder) []attribute.KeyValue {
	if r == nil {
		return nil
	}
	differ := &Differ{Root: r.Root, Mask: recorder.MaskFile}
	if kept, err := s.Open(r.Kept); err == nil {
		defer kept.Close()
		differ.Content = func(_ *Change, v Version) ([]byte, Reason) { return kept.Content(v) }
		for _, c := range r.Changes[:min(len(r.Changes), maxListed)] {
			recorder.LearnChange(c.Path, func() (string, string) {
				before, lacks := kept.Content(c.Before)
				after, _ := kept.Content(c.After)
				if lacks != 0 { // so nothing is known to be new
					before = after
				}
				return string(before), string(after)
			})
		}
	}
	return r.Attributes(differ)
}

// Attributes describes the report for a record. It has diffs if the differ has Content.
func (r *Report) Attributes(differ *Differ) []attribute.KeyValue {
	listing := r.listing()
	attrs := listing.Attributes()
	if listing.unsure > 0 {
		attrs = append(attrs, telemetry.KeyFilesUnsure.Int(listing.unsure))
	}
	if listing.unnamed > 0 {
		attrs = append(attrs, telemetry.KeyFilesUnnamed.Int(listing.unnamed))
	}
	if r.Root != "" {
		attrs = append(attrs, telemetry.KeyFilesRoot.String(r.Root))
	}
	if r.Partial || r.Unfinished || r.Dropped > 0 {
		attrs = append(attrs, telemetry.KeyFilesPartial.Bool(true))
	}
	others := map[string]bool{}
	for i := range r.Changes {
		for _, id := range r.Changes[i].With {
			others[id] = true
		}
	}
	if delete(others, Outside); len(others) > 0 {
		attrs = append(attrs, telemetry.KeyFilesConcurrent.Int(len(others)))
	}
	if len(r.Lost) > 0 {
		attrs = append(attrs, telemetry.KeyFilesLost.Int(len(r.Lost)))
	}
	if r.Kept == "" || differ.Content == nil {
		return attrs
	}
	// Output and large files come last, so that they cannot crowd out an edit.
	small := slices.DeleteFunc(slices.Clone(r.Changes), func(c Change) bool { return max(c.Before.Size, c.After.Size) > maxDiffedFile })
	if len(small) > maxDiffs {
		slices.SortStableFunc(small, func(a, b Change) int { return byWorth(&a.After, &b.After) })
	}
	diffs, room, began := []Diff{}, maxDiffsBytes, time.Now()
	for diff := range differ.Diffs(small) {
		if len(diff.Patch) <= room {
			diffs, room = append(diffs, diff), room-len(diff.Patch)
		}
		if len(diffs) == maxDiffs || time.Since(began) > recordDiffsTime {
			break
		}
	}
	return append(attrs, telemetry.KeyFilesKept.String(r.Kept), telemetry.KeyFilesDiff.String(marshal(diffs)))
}
