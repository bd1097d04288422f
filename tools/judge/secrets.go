package judge

import (
	"slices"
	"strconv"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// severalServers stands in the table of sources for more than one.
const severalServers = 1

// fingerprints leaves out the secrets that a record has no room to list.
func fingerprints(secrets redact.Findings) (numbers []uint64) {
	for _, secret := range secrets[:min(len(secrets), redact.MaxListed)] {
		number, _ := strconv.ParseUint(secret.Fingerprint, 16, 64) // the masker wrote it
		numbers = append(numbers, number)
	}
	return numbers
}

// Returned notes where some secrets came from. One that is forgotten is still followed when the trail is read.
func (j Judge) Returned(server string, secrets redact.Findings) {
	sources.update(j.Dir, fingerprints(secrets), func(known uint64) uint64 {
		if known == 0 || known == hashOf(server) {
			return hashOf(server)
		}
		return severalServers
	})
}

// Passes reports whether another server has returned one of the secrets.
func (j Judge) Passes(server string, secrets redact.Findings) bool {
	return slices.ContainsFunc(sources.get(j.Dir, fingerprints(secrets)), func(known uint64) bool { return known != 0 && known != hashOf(server) })
}
