package relay

// maxOutlineBytes bounds an outline, and maxOutlineString each string in it.
const (
	maxOutlineBytes  = 1 << 20
	maxOutlineString = 1 << 10
)

// An outline keeps the envelope of a message that is too large or too deep to
// scan, with its params or result left empty. That is enough to answer it: the
// id often comes last. It is an io.Writer.
type outline struct {
	text []byte
	size int

	depth, keep        int // keep is the depth of an envelope: 1, or 2 in a batch
	inString, escaping bool
	stringStart        int
}

func outlineOf(data []byte) *outline {
	o := new(outline)
	_, _ = o.Write(data) // never fails
	return o
}

// messages returns the envelopes, or none if not even they are JSON.
func (o *outline) messages() (_ []message, isBatch bool) {
	messages, isBatch, _ := scan(nil, o.text)
	return messages, isBatch
}

func (o *outline) Write(data []byte) (int, error) {
	o.size += len(data)
	for _, c := range data {
		if o.inString {
			o.addToString(c)
			continue
		}
		visible := o.depth <= o.keep
		switch c {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			o.inString, o.stringStart = true, len(o.text)
		case '{', '[':
			if o.depth++; o.keep == 0 && c == '{' {
				o.keep = o.depth
			}
			visible = visible || o.keep == 0 || o.depth == o.keep
		case '}', ']':
			o.depth--
			visible = o.depth <= o.keep
		}
		if visible && len(o.text) < maxOutlineBytes {
			o.text = append(o.text, c)
		}
	}
	return len(data), nil
}

func (o *outline) addToString(c byte) {
	o.inString, o.escaping = o.escaping || c != '"', !o.escaping && c == '\\'
	if o.depth > o.keep || len(o.text) >= maxOutlineBytes {
		return
	}
	if len(o.text)-o.stringStart <= maxOutlineString {
		o.text = append(o.text, c)
	} else if !o.inString {
		o.text = append(o.text[:o.stringStart], `""`...)
	}
}
