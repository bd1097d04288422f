package formats

import (
	"math"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// kubernetesSecret masks the data of an object with "kind: Secret", in YAML or
// JSON, whatever its entries are called. The word Secret or SecretList is at text[i].
func (s *Rules) kubernetesSecret(i int) {
	r, colon := s.Previous(s.SkipBack(i, chars.QuoteOrSpace, syntax.MaxGap))
	end := s.SkipBack(colon, chars.QuoteOrSpace, 2)
	if r != ':' || !strings.HasSuffix(s.Text[:end], "kind") {
		return
	}
	s.Notice(i)
	kind := region{Start: end - len("kind"), End: end}
	style, _, isJSON := s.MemberNamed(kind)
	if !isJSON {
		if l := s.LineOfKey(kind.Start); l.End != s.read.kind {
			s.read.kind = l.End
			s.secretInYAML(l)
		}
		return
	}
	for name, value := range s.objectAround(kind, style, &s.read.object) {
		if s.Sample(name) == "items" {
			s.secretItems(value, style)
		}
		s.secretMember(name, value, style)
	}
}

func isDataKey(key string) bool { return key == "data" || key == "stringData" }

func (s *Rules) secretMember(name, value region, style chars.Char) {
	if isDataKey(s.Sample(name)) {
		s.maskLeaves(names.KindSecret, value, style)
	}
}

// secretItems handles the items of the API's list, which do not repeat their kind.
func (s *Rules) secretItems(list region, style chars.Char) {
	for i := s.Skip(s.At(list.Start).Next, chars.CommaOrSpace); s.At(i).R == '{'; i = s.Skip(s.ValueEnd(i, style), chars.CommaOrSpace) {
		for name, value := range s.Members(s.At(i).Next, style) {
			s.secretMember(name, value, style)
		}
	}
}

// secretInYAML masks the data beside the line with the kind. Files that were
// printed one after another have nothing between them but a repeated key.
func (s *Rules) secretInYAML(kind syntax.Line) {
	limit, hasVersion := math.MaxInt, false
	if !s.IsWhole(kind) {
		// Nothing need stop the search from a line that starts a string, so only the first few go far.
		const few, near = 16, 200
		s.read.partialKinds++
		if s.read.partialKinds > few {
			limit = near
		}
		if s.read.partialKinds == 2 {
			s.read.data = map[int]bool{}
		}
	}
	for _, above := range []bool{true, false} {
		for entry := range s.EntriesBeside(kind, above, limit) {
			key := s.Sample(entry.Key)
			if strings.TrimLeft(key, "-") == "kind" || key == "apiVersion" && hasVersion { // a diff's sign reads as part of a key
				break
			}
			if key == "apiVersion" {
				hasVersion = true
				if above {
					break
				}
			}
			if isDataKey(key) {
				s.secretData(entry)
			}
		}
	}
}

// secretData masks the entries of the mapping that is the value of head.
func (s *Rules) secretData(head syntax.Line) {
	if s.read.data[head.Start] {
		return
	}
	if s.read.data != nil {
		s.read.data[head.Start] = true
	}
	n := names.Meaning{Kind: names.KindSecret, Strength: names.Sure}
	if s.At(head.Value).R == '{' {
		s.flowValues(n, region{Start: s.At(head.Value).Next, End: head.End})
	}
	done := 0
	for l := range s.LinesBelow(head.End) {
		if l.Indent <= head.Column {
			return
		}
		if l.Start >= done {
			r, _ := s.Scalar(l)
			s.Value(n, judge.InData, r)
			done = r.End
		}
	}
}

// flowValues masks the values of {a: b, c: "d"}, from inside the brace.
func (s *Rules) flowValues(n names.Meaning, within region) {
	for i := within.Start; ; {
		colon := strings.IndexByte(s.Text[min(i, within.End):within.End], ':')
		if colon < 0 {
			return
		}
		r := s.Argument(s.Skip(i+colon+1, chars.Blank))
		s.Value(n, judge.InData, r)
		i = r.End
	}
}
