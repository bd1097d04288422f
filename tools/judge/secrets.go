package judge

import (
	"slices"
	"strconv"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// severalServers is the value in the table of sources for a secret that more than one server returned.
const severalServers = 1

// fingerprints leaves out the secrets that a record has no room to list.
func fingerprints(secrets redact.Findings) (numbers []uint64) {
	for _, secret := range secrets[:min(len(secrets), redact.MaxListed)] {
		number, _ := strconv.ParseUint(secret.Fingerprint, 16, 64) // the masker's fingerprints are valid hex
		numbers = append(numbers, number)
	}
	return numbers
}

// Returned notes which server returned some secrets. If the table forgets one, readers of the trail
// still follow it.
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
