package redact

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/credentials"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
)

// A Source is text that says which values are secrets.
type Source struct {
	Text string
	Kind SourceKind
	// Supplied says that the agent wrote it, and so may have made up what is new in it.
	Supplied bool
}

// A SourceKind says how much of a Source is taken for secrets.
type SourceKind uint8

const (
	// CredentialsFile is a whole file of credentials, in which a value is secret unless it plainly is not.
	CredentialsFile SourceKind = iota
	// CredentialsExcerpt is a part of one, as a tool shows it or is to write it.
	CredentialsExcerpt
	// CredentialsOutput may hold lines of one among other text. Only NAME=value counts.
	CredentialsOutput
	// OtherFile is any other file. What the rules find in it counts.
	OtherFile
	// CommandLine is the call's own, whose remembered secrets its result may repeat.
	CommandLine
	// Arguments are the call's own, and say only what it has supplied.
	Arguments
	// Places are the files and programs that the call uses, one in a line. No part of one is masked for its value alone.
	Places
	// LikelyPlaces are its hosts and the like. The same holds for them, of a secret that may be a name.
	LikelyPlaces
	// PossiblePlaces are the paths of its URLs. The same holds for them, of such a secret that the agent was the first to show.
	PossiblePlaces
)

// A Scope masks the texts of one record. It knows the secrets of the files that the
// record's call concerns, and those in a Memory. It is not safe for concurrent use.
type Scope struct {
	Masker *Masker
	Memory *Memory // may be nil

	// inContent is looked for where a file's own text may be shown, and inCommands elsewhere.
	inContent, inCommands []rules.Known
	sources               []Source
	ids                   []string // the secrets that their files name like ids
	toKeep                []Print
	stored                *Prints // the Memory's, when they were first needed
}

const (
	// maxKnown bounds the secrets of one record's sources.
	maxKnown = 5000
	// minPiece is the length from which a part of a secret gives too much of it away.
	minPiece = 12
	// minSharedText is the size of text that is worth searching on two cores.
	minSharedText = 64 << 10
)

// Learn takes the secrets of the sources.
func (s *Scope) Learn(sources ...Source) {
	base := s.Masker.base
	var strong []string
	s.sources = append(s.sources, sources...)
	for _, source := range sources {
		var secrets []credentials.Secret
		switch source.Kind {
		case CredentialsFile:
			secrets = credentials.InFile(source.Text, base.Names())
		case CredentialsExcerpt:
			secrets = credentials.InExcerpt(source.Text, base.Names())
		case CredentialsOutput:
			secrets = credentials.InOutput(source.Text, base.Names())
		case CommandLine:
			if s.Memory != nil {
				s.Memory.hold(s.prints().in(source.Text, s.Masker))
			}
			continue
		case Arguments, Places, LikelyPlaces, PossiblePlaces:
			continue
		}
		if source.Kind != CredentialsOutput {
			r := base.InText(source.Text)
			for _, value := range base.WorthLearning(&r, false) {
				if value = strings.TrimSpace(value); judge.IsDistinctive(value) && !base.IsName(value) {
					secrets = append(secrets, credentials.Secret{Value: value})
				}
			}
		}
		for _, secret := range secrets {
			if len(s.inContent) < maxKnown && s.know(secret, source.Kind != OtherFile) {
				strong = append(strong, secret.Value)
			}
			if secret.MayBeID {
				s.ids = append(s.ids, secret.Value)
			}
		}
	}
	s.remember(strong)
}

// know adds a secret to those that the scope masks, and reports whether it is one to be masked
// everywhere.
func (s *Scope) know(secret credentials.Secret, inCommands bool) (isStrong bool) {
	v := secret.Value
	k := rules.Known{Secret: v}
	if isStrong = judge.LooksLikeSecret(v); isStrong && inCommands {
		s.inCommands = append(s.inCommands, bare(v))
	}
	if secret.Name != "" && (!isStrong || judge.MayBeName(v)) {
		s.inCommands = append(s.inCommands, rules.Known{Secret: v, AsWord: true, After: secret.Name})
	}
	switch {
	// Starts of a secret are masked only with a Memory. Among a listener's callers, one could use
	// that to guess a secret letter by letter.
	case isStrong && s.Memory != nil:
		k.MinStart = minPiece
	case isStrong:
	case secret.AlsoPlain || judge.IsAddress(v) || judge.IsLocation(v):
		if secret.Name == "" {
			return false
		}
		k.AsWord, k.After = true, secret.Name
	default:
		k.AsWord = true
	}
	s.inContent = append(s.inContent, k)
	if k.After == "" { // cut, head and sed show parts of a value
		for piece := range strings.FieldsFuncSeq(v, func(r rune) bool { return r == '\n' || r == '=' || r == ':' }) {
			if piece = strings.TrimSpace(piece); piece != v && len(piece) >= minPiece && judge.LooksLikeSecret(piece) {
				s.inContent = append(s.inContent, rules.Known{Secret: v, Piece: piece})
			}
		}
	}
	return isStrong
}

// remember adds secrets to the Memory, and returns those that it did not have at hand.
func (s *Scope) remember(secrets []string) (fresh []string) {
	if s.Memory == nil {
		return nil
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) > judge.MaxBare })
	for _, secret := range secrets {
		print := s.Masker.Print(secret)
		if s.isDoubtful(secret, print.Fingerprint) {
			print.Form |= doubtfulForm
		}
		s.toKeep = append(s.toKeep, print)
	}
	return s.Memory.hold(secrets)
}

// Finish has the Memory keep what was learned for the record with this span id, and readies s for the next.
func (s *Scope) Finish(span func() string) {
	if s.toKeep != nil {
		s.Memory.store.Keep(s.toKeep, span())
		s.Refresh()
	}
	s.inContent, s.inCommands, s.sources, s.ids, s.toKeep = nil, nil, nil, nil, nil
}

// Refresh has s ask the Store again for what other processes have learned. Texts that arrived
// together need no more than one answer, and asking costs as much as masking a small one.
func (s *Scope) Refresh() { s.stored = nil }

func (s *Scope) prints() *Prints {
	if s.stored == nil {
		s.stored = s.Memory.store.Prints()
	}
	return s.stored
}

// A Use says what a text is to its call.
type Use bool

const (
	// Content may show a file's own text, so all of that file's secrets are masked in it.
	Content Use = true
	// Command says what was done. A value that could be a word, a host or a path is masked only where
	// it follows its name.
	Command Use = false
)

// JSON is [Masker.JSON].
func (s *Scope) JSON(src []byte, use Use, found *Findings) []byte {
	return s.Masker.rewriteJSON(src, s.search(chars.String(src), use, true), found)
}

// Text is [Masker.Text].
func (s *Scope) Text(text string, use Use, found *Findings) string {
	return s.Masker.rewriteText(text, s.search(text, use, false), found)
}

// Args is [Masker.Args].
func (s *Scope) Args(args []string, found *Findings) []string {
	var masked []string
	_ = json.Unmarshal(s.JSON(argsJSON(args), Command, found), &masked) // masking keeps strings strings
	return masked
}

func (s *Scope) search(text string, use Use, isJSON bool) scan.Result {
	set, find := s.Masker.currentRules(), (*rules.Set).InText
	known, spares := s.inContent, s.sparing()
	if use == Command {
		known = slices.DeleteFunc(slices.Clone(s.inCommands), func(k rules.Known) bool { return k.After == "" && spares != nil && spares(k.Secret) })
	}
	if s.Memory != nil {
		set = s.Memory.rules(spares)
	}
	if isJSON {
		find = (*rules.Set).InJSON
	}
	set = set.Knowing(known)
	if s.Memory == nil {
		return find(set, text)
	}
	var r scan.Result
	var recalled []string
	if prints := s.prints(); len(text) < minSharedText {
		r, recalled = find(set, text), prints.in(text, s.Masker)
	} else {
		done := make(chan []string)
		go func(masker *Masker) { done <- prints.in(text, masker) }(s.Masker)
		r, recalled = find(set, text), <-done
	}
	placed := s.remember(s.placedSecrets(r, isJSON))
	if fresh := append(placed, s.Memory.hold(recalled)...); len(fresh) > 0 {
		r = find(set.Knowing(allBare(fresh[:min(len(fresh), maxKnown)], spares)), text)
	}
	return r
}

// bare is how a secret is looked for where nothing around it says that it is one.
func bare(secret string) rules.Known {
	return rules.Known{Secret: secret, NotInName: judge.MayBeName(secret)}
}

func allBare(secrets []string, except func(string) bool) (known []rules.Known) {
	for _, secret := range secrets {
		if except == nil || !except(secret) {
			known = append(known, bare(secret))
		}
	}
	return known
}

// placedSecrets returns those that would not be found again without their name or place.
func (s *Scope) placedSecrets(r scan.Result, isJSON bool) []string {
	var placed []scan.Span
	for _, sp := range r.Spans {
		if sp.Source == scan.ByPlace && len(r.Secret(sp)) <= judge.MaxBare && len(placed) < maxAtHand {
			placed = append(placed, sp)
		}
	}
	if placed == nil {
		return nil
	}
	r.Spans = placed
	secrets := s.Masker.base.WorthLearning(&r, isJSON)
	for i := range secrets {
		secrets[i] = strings.TrimSpace(secrets[i])
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return !judge.LooksLikeSecret(secret) || s.Masker.base.IsName(secret) })
}
