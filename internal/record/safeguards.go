package record

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
)

// The notes that a server keeps of its cluster. Each is lines of text, of which the first is the format.
const (
	// DatastorePath holds the hash of the CA, and the UID of the Namespace kube-system.
	DatastorePath = Dir + "/datastore"
	// RecipientsPath holds the public keys to which the inventory last had bundles encrypted.
	RecipientsPath = Dir + "/recipients"
)

// Note renders one of those notes.
func Note(lines ...string) []byte {
	return []byte(strings.Join(append([]string{strconv.Itoa(formatVersion)}, lines...), "\n") + "\n")
}

// ParseNote returns the lines of a note, or none if its format is unknown.
func ParseNote(content []byte) []string {
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	if lines[0] != strconv.Itoa(formatVersion) {
		return nil
	}
	return lines[1:]
}

// TokenDigest is how a record names a token that has been retired.
func TokenDigest(password string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte("drover retired token "+password)))
}
