package clients

import (
	"os"
)

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// peek returns the content of a settings file, or nil if it is missing or does
// not parse. The client then takes nothing from it either.
func peek(path string) *node {
	doc, err := readDocument(path)
	if err != nil {
		return nil
	}
	return doc.root
}
