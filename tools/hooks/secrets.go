package hooks

import (
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

const (
	// maxSecrets is how many of a session's newest secrets it remembers.
	maxSecrets = 200
	// maxSearchedBytes bounds a text in which new ones are looked for, since that masks it a second time.
	maxSearchedBytes = 1 << 20
	// maxRecalledBytes is how much of each text is searched for them, which takes a keyed hash for each word.
	maxRecalledBytes = 32 << 10
)

// recallSecrets keeps a secret masked when an agent reads it by its name in one
// call and uses it bare in a later one. The session holds only fingerprints.
func (r *recording) recallSecrets() {
	e, s, masker := r.event, r.session, r.gate.Recorder.Masker()
	var found redact.Findings
	masker.Text(e.Text[:min(len(e.Text), maxSearchedBytes)], &found)
	texts := []string{e.Text}
	for _, c := range e.Calls {
		for _, value := range []string{c.Arguments, c.Content} {
			if value != "" && len(value) <= maxSearchedBytes && !e.Unreadable {
				masker.JSON(skim.ReadOnly(value), &found)
			}
			texts = append(texts, value)
		}
	}
	for _, f := range keepLast(found, maxSecrets) {
		s.Secrets = append(without(s.Secrets, f.Fingerprint), f.Fingerprint)
	}
	s.Secrets = keepLast(s.Secrets, maxSecrets)
	for _, text := range texts {
		masker.Recall(text[:min(len(text), maxRecalledBytes)], s.Secrets)
	}
}
