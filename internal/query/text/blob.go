package text

// A blob is a stretch of base64, such as an image. Any short word turns up in a
// large one by chance.
const (
	// blobBytes is the least length that counts as a blob.
	blobBytes = 200
	// unlikelyBytes is the length from which text is not in a blob by chance.
	unlikelyBytes = 12
)

func isBase64(c byte) bool { return c|0x20-'a' <= 'z'-'a' || c-'0' <= 9 || c == '+' || c == '/' }

// base64At also accepts the backslash that some senders put before a slash.
func base64At(text []byte, i int) bool {
	return isBase64(text[i]) || text[i] == '\\' && i+1 < len(text) && text[i+1] == '/'
}

func longestBase64(text []byte) (longest int) {
	run := 0
	for _, c := range text {
		run++
		if !isBase64(c) {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

// runAround returns the base64 characters around text[at], up to reach on each side.
func runAround(text []byte, at, reach int) (start, end int) {
	for start = at; start > max(at-reach, 0) && base64At(text, start-1); {
		start--
	}
	for end = at; end < min(at+reach, len(text)) && base64At(text, end); {
		end++
	}
	return start, end
}

// isBlob tells base64 from a long path, number or gene by its mix of cases.
func isBlob(run []byte) bool {
	if len(run) < blobBytes {
		return false
	}
	upper, lower := 0, 0
	for _, c := range run {
		if c-'A' <= 'Z'-'A' {
			upper++
		} else if c-'a' <= 'z'-'a' {
			lower++
		}
	}
	return min(upper, lower) >= len(run)/8
}

func inBlob(text []byte, at int) bool {
	start, end := runAround(text, at, blobBytes)
	return isBlob(text[start:end])
}

// cutBlob returns what comes before and after the first blob, each with as much
// of it as a text that is no base64 could overlap.
func cutBlob(text []byte) (before, after []byte, found bool) {
	for at := blobBytes / 2; at < len(text); at += blobBytes / 2 {
		start, end := runAround(text, at, len(text))
		if isBlob(text[start:end]) {
			return text[:start+2*unlikelyBytes], text[end-2*unlikelyBytes:], true
		}
		at = end
	}
	return text, nil, false
}
