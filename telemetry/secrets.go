package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// Provenance tells which files a text came from, so that a secret with no telling
// name is masked all the same. It must be safe for concurrent use.
type Provenance interface {
	// OfCall returns nil for a call that cannot show a file. It must not keep the request's bytes.
	OfCall(req *Request) Sources
	// OfFile is for the whole text of one file.
	OfFile(path, text string) redact.Source
}

// Sources returns the sources of a call's secrets, such as the files that it reads, as they are
// now. It is given the call's result, if there is one yet.
type Sources func(result []byte) []redact.Source

// Remember makes a secret that was masked for its name or its file stay masked in later records,
// also in other processes with the same store. A caller could use this to hide any text, so a
// listener must not turn it on. Call it before recording anything.
func (r *Recorder) Remember(store redact.Store) { r.memory.Store(r.config.Masker.NewMemory(store)) }

func (r *Recorder) newScope() redact.Scope {
	return redact.Scope{Masker: r.config.Masker, Memory: r.memory.Load()}
}

// MaskFile masks the whole text of a file, by what its path says too, and remembers its secrets.
func (r *Recorder) MaskFile(path, text string) string {
	scope := r.newScope()
	defer scope.Finish(func() string { return "" })
	if r.config.Provenance != nil {
		if source := r.config.Provenance.OfFile(path, text); source.Kind != redact.OtherFile {
			scope.Learn(source)
		}
	}
	return scope.Text(text, redact.Content, nil)
}

// LearnChange remembers the secrets of a file that a call has changed, and which of them are new. It
// asks for the two texts only if it is a file of credentials.
func (r *Recorder) LearnChange(path string, texts func() (before, after string)) {
	if r.config.Provenance == nil || r.config.Provenance.OfFile(path, "").Kind == redact.OtherFile {
		return
	}
	before, after := texts()
	old, now := r.config.Provenance.OfFile(path, before), r.config.Provenance.OfFile(path, after)
	now.Supplied = true
	scope := r.newScope()
	scope.Learn(old, now)
	scope.Finish(func() string { return "" })
}

// learn teaches the record that is being built the secrets of its call.
func (b *Batch) learn(c *Call, result []byte) {
	if c.sources != nil {
		b.secrets.Learn(c.sources(result)...)
	}
	b.writesFile = c.labels.subject.action == ActionWrite
}

// learnFrom is learn for the call in ctx, if there is one.
func (b *Batch) learnFrom(ctx context.Context) {
	if c, ok := ctx.Value(callKey{}).(*Call); ok {
		b.learn(c, nil)
	}
}

// useOf says whether an attribute can hold a file's own text.
func (b *Batch) useOf(key attribute.Key) redact.Use {
	return redact.Use(key == KeyResult || key == KeyErrorContent || key == KeyRequestResult || key == KeyArguments && b.writesFile)
}
