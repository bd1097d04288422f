package formats

import (
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
)

// argument returns the rule for a function that takes a password at a position, counted
// from 1. Its mark ends with the opening parenthesis.
func argument(position int) func(*Rules, region) int {
	return func(s *Rules, mark region) (end int) {
		const maxArguments = 1024
		at, open := 1, 0
		for end = mark.End; end < mark.End+maxArguments; {
			c := s.At(end)
			literal, quoted := s.Quoted(c, false)
			switch {
			case quoted:
				c = s.At(literal.End)
				if next := s.At(s.Skip(c.Next, chars.Whitespace)).R; at == position && open == 0 {
					if v := s.Sample(literal); chars.OneOf(next, ",).") && !judge.IsLabel(v) {
						s.Password(literal)
					}
					return c.Next
				}
			case s.Ends(c) || c.R == ';' || c.R == ')' && open == 0:
				return end
			case chars.OneOf(c.R, "([{"):
				open++
			case chars.OneOf(c.R, ")]}"):
				open--
			case c.R == ',' && open == 0:
				if at++; at > position {
					return end
				}
			}
			end = c.Next
		}
		return end
	}
}

// redisUser masks the passwords in Redis' `user app on >PASSWORD ~* +@all`, and in ACL
// SETUSER. The mark is the word that switches the user on or off.
func (s *Rules) redisUser(mark region) (end int) {
	name := s.SkipBack(mark.Start, chars.Dotted, names.MaxNameLen)
	if name < len("user ") || !strings.EqualFold(s.Text[name-len("user "):name], "user ") {
		return mark.Start
	}
	s.Notice(mark.Start)
	for end = mark.End - 1; s.At(end).R == ' '; {
		rule := s.Argument(s.At(end).Next)
		if first := s.At(rule.Start); first.R == '>' && first.Next < rule.End && !judge.IsLocation(s.Sample(region{Start: first.Next, End: rule.End})) {
			s.Password(region{Start: first.Next, End: rule.End})
		}
		if rule.End <= end+1 {
			break
		}
		end = s.SkipUpTo(rule.End, chars.Of("'"), 1)
	}
	return end
}
