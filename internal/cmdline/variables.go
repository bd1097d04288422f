package cmdline

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxAlternatives bounds the rounds of a loop that are read, and the words that braces become.
const maxAlternatives = 64

// variables are those of one script whose values are sure at the point that is being read.
type variables struct {
	source string
	// mentions counts the places at which a name could be given a value.
	mentions map[string]int
	values   map[string]word
	order    []string
}

func (v *variables) count() int { return len(v.order) }

func (v *variables) forgetAfter(count int) {
	for _, name := range v.order[count:] {
		delete(v.values, name)
	}
	v.order = v.order[:count]
}

// set keeps a value unless the script might set the variable elsewhere too: a loop or a
// function could then change it in any order, and so could read, unset and many more.
func (v *variables) set(name string, value word) {
	if v.mentions == nil {
		v.mentions, v.values = countMentions(v.source), map[string]word{}
	}
	if v.mentions[name] == 1 && v.mentions["IFS"] == 0 {
		v.values[name], v.order = value, append(v.order, name)
	}
}

// countMentions counts each name in source, except where it is expanded or is part of an option or
// a path.
func countMentions(source string) map[string]int {
	isInName := func(c byte) bool { return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
	mentions := map[string]int{}
	for start, end := 0, 0; start < len(source); start = end + 1 {
		for end = start; end < len(source) && isInName(source[end]); {
			end++
		}
		before, after := source[:start], source[end:]
		isExpanded := strings.HasSuffix(before, "$") || strings.HasSuffix(before, "${") && !strings.HasPrefix(after, "=") && !strings.HasPrefix(after, ":=")
		isInPath := start > 0 && strings.IndexByte("-./", source[start-1]) >= 0 || strings.IndexAny(after[:min(len(after), 1)], "-./") == 0
		if end > start && !isExpanded && !isInPath {
			mentions[source[start:end]]++
		}
	}
	return mentions
}

// valueOf returns the value of $NAME or ${NAME}, if it is known.
func (v *variables) valueOf(part syntax.WordPart, source string) (value word, known bool) {
	expansion, ok := part.(*syntax.ParamExp)
	if !ok || expansion.Param == nil {
		return word{}, false
	}
	value, known = v.values[expansion.Param.Value]
	return value, known && strings.Trim(textOf(part, source), "${}") == expansion.Param.Value
}

func (r *reader) assign(assignments []*syntax.Assign, source string) {
	for _, a := range assignments {
		if a.Name == nil || a.Append || a.Index != nil || a.Array != nil {
			continue
		}
		var value word
		if a.Value != nil {
			value = r.unquote(a.Value, source)
		}
		r.variables.set(a.Name.Value, value)
	}
}

// fields returns the words that w expands to: several if it is an unquoted variable with spaces.
func (r *reader) fields(w *syntax.Word, source string) (words []word) {
	value, known := r.variables.valueOf(w.Parts[0], source)
	if !known || len(w.Parts) > 1 || value.computedTo > 0 || strings.ContainsAny(value.text, "*?[") || !r.spend(len(value.text)) {
		return []word{r.unquote(w, source)}
	}
	for field := range strings.FieldsSeq(value.text) {
		words = append(words, word{text: field})
	}
	return words
}

// loop reads a loop's body once for each of its words, if they are few.
func (r *reader) loop(loop *syntax.ForClause, source string, in input) {
	r.walk(loop.Loop, source, in)
	var values []word
	list, isList := loop.Loop.(*syntax.WordIter)
	for i := 0; isList && i < len(list.Items); i++ {
		for _, alternative := range r.expandBraces(list.Items[i]) {
			values = append(values, r.fields(alternative, source)...)
		}
	}
	size := len(textOf(loop, source))
	if len(values) == 0 || len(values) > maxAlternatives || len(values)*size > r.budget/16 || slices.ContainsFunc(values, func(w word) bool { return w.splits }) {
		r.branch(loop.Do, source, in)
		return
	}
	for _, value := range values {
		known := r.variables.count()
		r.spend(size)
		r.variables.set(list.Name.Value, value)
		isKnown := r.variables.count() > known
		r.branch(loop.Do, source, in)
		r.variables.forgetAfter(known)
		if !isKnown { // without the variable's value, every round reads the same
			return
		}
	}
}

// expandBraces makes two words of a{b,c}. It leaves ranges, and lists that are long or nested, as they are.
func (r *reader) expandBraces(w *syntax.Word) []*syntax.Word {
	split := &syntax.Word{Parts: slices.Clone(w.Parts)}
	if !syntax.SplitBraces(split) {
		return []*syntax.Word{w}
	}
	words := []*syntax.Word{{}}
	for _, part := range split.Parts {
		braces, isBraces := part.(*syntax.BraceExp)
		if !isBraces {
			for _, each := range words {
				each.Parts = append(each.Parts, part)
			}
			continue
		}
		size := len(words) * len(braces.Elems)
		if braces.Sequence || size > maxAlternatives || size*int(w.End().Offset()-w.Pos().Offset()) > r.budget/16 || slices.ContainsFunc(braces.Elems, hasBraces) {
			return []*syntax.Word{w}
		}
		var longer []*syntax.Word
		for _, start := range words {
			for _, element := range braces.Elems {
				longer = append(longer, &syntax.Word{Parts: slices.Concat(start.Parts, element.Parts)})
			}
		}
		words = longer
	}
	r.spend((len(words) - 1) * int(w.End().Offset()-w.Pos().Offset()))
	return slices.DeleteFunc(words, func(w *syntax.Word) bool { return len(w.Parts) == 0 })
}

func hasBraces(w *syntax.Word) bool {
	return slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool {
		_, isBraces := part.(*syntax.BraceExp)
		return isBraces
	})
}
