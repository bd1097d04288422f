package record

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A wrapper's start record can claim to be the same call as a hook's, and lists then
// show only the wrapper's. Anyone can append such a record. So a claim holds only if it
// repeats the hook's session, tool and arguments, and then it hides none of them.

// HookedSpan takes a relayed call's start, and returns the id under which it says that
// a hook has recorded the same call, or "".
func HookedSpan(start *Record) string {
	if !isHooked(start) {
		return ""
	}
	return start.Get(telemetry.KeyParentSpan)
}

func isHooked(start *Record) bool {
	// The end of the name starts with a rare letter, and so is ruled out much sooner than all of it.
	return strings.Contains(start.text, `ked":true`) && start.Raw(telemetry.KeyHooked) == "true"
}

// Claim stands for all that a start record says of the hook's call. It is 0 if it names none.
func Claim(start *Record) uint64 {
	span := HookedSpan(start)
	if span == "" || start.Event() != telemetry.EventCallStart {
		return 0
	}
	return claimOf(span, describeCall(start), letters(start.Get(telemetry.KeyTool)))
}

// IsClaimed reports whether made accepts any claim that holds for a hook's start. Clients
// respell a tool's name and put its server's before it, so any end of those will do.
func IsClaimed(start *Record, made func(claim uint64) bool) bool {
	if isHooked(start) { // or two records could hide each other
		return false
	}
	call, name := describeCall(start), letters(start.Get(telemetry.KeyServer)+start.Get(telemetry.KeyTool))
	for i := range len(name) + 1 {
		if made(claimOf(start.SpanID(), call, name[i:])) {
			return true
		}
	}
	return false
}

func describeCall(start *Record) [sha256.Size]byte {
	arguments := jsontext.Value(start.Raw(telemetry.KeyArguments))
	_ = arguments.Canonicalize() // what is invalid stays as it is
	if text := string(arguments); text == "null" || text == "{}" {
		arguments = nil
	}
	large := ParseReference(start.Raw(telemetry.KeyArguments + telemetry.PayloadSuffix)).SHA256
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %s", start.Get(telemetry.KeyConversation), large, arguments))
}

func claimOf(span string, call [sha256.Size]byte, tool string) uint64 {
	sum := sha256.Sum256([]byte(string(call[:]) + tool + " " + span))
	return binary.BigEndian.Uint64(sum[:])
}

func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
