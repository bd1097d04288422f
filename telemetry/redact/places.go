package redact

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
)

// MinSecret is the length below which nothing is masked for its value alone, outside its file.
const MinSecret = judge.MinBare

// maxOverlapWork bounds the bytes that are searched for secrets which reach into a place. It takes a command of
// tens of kilobytes with a thousand places, or a far longer one. What the agent has made up is then left in clear.
const maxOverlapWork = 64 << 20

// sparing returns the test for a secret that is a part of what the call works on, or nil if none can be. Such a
// one is still masked where its name, its shape or its flag says that it is a secret.
func (s *Scope) sparing() func(secret string) bool {
	var sure, likely, possible, line string
	for _, source := range s.sources {
		switch source.Kind {
		case Places:
			sure += source.Text
		case LikelyPlaces:
			likely += source.Text
		case PossiblePlaces:
			possible += source.Text
		case CommandLine:
			line = source.Text
		}
	}
	if sure == "" && likely == "" {
		return nil
	}
	isDoubtful := func(secret string) bool { return s.isDoubtful(secret, s.Masker.Print(secret).Fingerprint) }
	work := 0
	exhausts := func(searches int) bool {
		work += searches * len(line)
		return work > maxOverlapWork
	}
	reachesIntoPlace := func(secret string) bool {
		mayBeInLine := exhausts(1) || strings.Contains(line, secret)
		return mayBeInLine && isDoubtful(secret) && (exhausts(strings.Count(sure+likely, "\n")) || hidesPlace(line, secret, sure+likely))
	}
	return func(secret string) bool {
		return strings.Contains(sure, secret) ||
			strings.Contains(likely, secret) && !strings.ContainsAny(secret, "/+=") && (judge.MayBeName(secret) || isDoubtful(secret)) ||
			strings.Contains(possible, secret) && judge.MayBeName(secret) && isDoubtful(secret) ||
			!chars.Alnum.All(secret) && reachesIntoPlace(secret)
	}
}

// hidesPlace reports whether masking a secret would leave a command line without one of its places, as root@HOST would.
func hidesPlace(line, secret, places string) bool {
	const minPlace = 4 // a shorter one can be in a password by chance, and a key with slashes can be taken for a path
	masked := strings.ReplaceAll(line, secret, "\n")
	for place := range strings.SplitSeq(places, "\n") {
		if len(place) >= minPlace && place != secret && !strings.Contains(masked, place) && strings.Contains(line, place) {
			return true
		}
	}
	return false
}

// isDoubtful reports whether a value may be a name in spite of its looks: the agent was the first to show it, or it was first seen as an id.
func (s *Scope) isDoubtful(secret, fingerprint string) bool {
	if s.Memory != nil {
		if form, known := s.prints().formOf(fingerprint); known {
			return form&doubtfulForm != 0
		}
	}
	isIn := func(supplied bool) bool {
		return slices.ContainsFunc(s.sources, func(source Source) bool {
			return source.Supplied == supplied && source.Kind < Places && strings.Contains(source.Text, secret)
		})
	}
	return slices.Contains(s.ids, secret) || isIn(true) && !isIn(false)
}
