package redact

import "strings"

// kubernetesSecret masks the data of an object with "kind: Secret", in YAML or
// JSON, whatever its entries are called. The word Secret is at text[i].
func (s *scan) kubernetesSecret(i int) {
	r, colon := s.previous(s.skipBack(i, quoteOrSpace, 3))
	head, isKind := strings.CutSuffix(s.text[:s.skipBack(colon, quote, 1)], "kind")
	if r != ':' || !isKind {
		return
	}
	// kubectl sorts data to just before kind; people write it somewhere after.
	for _, key := range s.dataKeys(strings.LastIndex(head, "kind")+1, len(head)) {
		s.secretData(key, true)
	}
	end := len(s.text)
	for _, boundary := range []string{"kind", "apiVersion"} {
		if n := strings.Index(s.text[i:end], boundary); n >= 0 {
			end = i + n
		}
	}
	for _, key := range s.dataKeys(i, end) {
		s.secretData(key, false)
	}
}

// dataKeys returns the ends of the first few keys called data or stringData.
func (s *scan) dataKeys(i, end int) (keys []int) {
	for len(keys) < maxSiblings {
		n := strings.Index(s.text[i:end], "ata")
		if n < 0 {
			break
		}
		i += n + len("ata")
		isData := strings.HasSuffix(s.text[:i], "data") && !dotted.has(s.before(i-len("data")))
		if (isData || strings.HasSuffix(s.text[:i], "stringData")) && s.at(s.skipUpTo(i, quote, 1)).r == ':' {
			keys = append(keys, i)
		}
	}
	return keys
}

// secretData masks the entries of the map whose key ends at text[i], if the key
// "kind" follows the map exactly when beforeKind says so.
func (s *scan) secretData(i int, beforeKind bool) {
	first := len(s.spans)
	if c := s.at(i); c.r == ':' {
		i = s.yamlEntries(c.next)
	} else {
		i = s.jsonEntries(s.at(c.next).next, c)
	}
	i = s.skip(i, class{quoteOrSpace.low | 1<<',', 1 << ('}' - 64)})
	if next := s.text[i:]; beforeKind != (strings.HasPrefix(next, "kind") || strings.HasPrefix(next, "immutable")) {
		s.spans = s.spans[:first]
	}
}

func (s *scan) jsonEntries(i int, style char) (end int) {
	open := s.at(s.skip(i, whitespace))
	if open.r != '{' {
		return i
	}
	for i = open.next; ; {
		_, start, ok := s.nextMember(i, style)
		if !ok {
			return i
		}
		r, ok := s.quoted(s.at(s.skip(start, whitespace)), s.ends(style))
		if !ok {
			return i
		}
		s.value(meaning{kindSecret, sure}, inData, r)
		i = s.at(r.end).next
	}
}

func (s *scan) yamlEntries(i int) (end int) {
	block := s.indented(i)
	for i = block.start; i < block.end; i = s.skip(i, whitespace) {
		line := region{i, s.lineEnd(i)}
		if c := s.at(s.skip(i, dotted)); c.r == ':' && s.at(c.next).r == ' ' {
			line.start = s.skip(c.next, blank)
		}
		if r, ok := s.quoted(s.at(line.start), false); ok {
			s.value(meaning{kindSecret, sure}, inData, r)
		} else if !oneOf(s.at(line.start).r, "|>#") {
			s.value(meaning{kindSecret, sure}, inData, line)
		}
		i = line.end
	}
	return block.end
}
