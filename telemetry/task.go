package telemetry

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// minQuotedTaskID is the length from which an id is hidden inside other text
// too. A shorter one protects nothing, and would match by chance.
const minQuotedTaskID = 8

// HideTask returns a JSON value with a fingerprint in place of a task's id,
// since whoever knows the id may be able to fetch the task's result. Servers
// also quote it in messages. Start and End do this for their own Task.
func (r *Recorder) HideTask(value []byte, id string) []byte {
	if id == "" {
		return value
	}
	secret, marker := []byte(id), []byte("[REDACTED:task:"+r.config.Masker.Fingerprint(id)+"]")
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out, text []byte
	var copied int64
	for {
		if decoder.PeekKind() != '"' {
			if _, err := decoder.ReadToken(); err != nil {
				break
			}
			continue
		}
		quoted, err := decoder.ReadValue()
		if err != nil {
			break
		}
		text, _ = jsontext.AppendUnquote(text[:0], quoted) // what is not Unicode is replaced, here and below
		if bytes.Equal(text, secret) || len(id) >= minQuotedTaskID && bytes.Contains(text, secret) {
			out = append(out, value[copied:decoder.InputOffset()-int64(len(quoted))]...)
			out, _ = jsontext.AppendQuote(out, bytes.ReplaceAll(text, secret, marker))
			copied = decoder.InputOffset()
		}
	}
	return append(out, value[copied:]...)
}
