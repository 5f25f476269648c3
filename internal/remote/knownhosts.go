package remote

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote/sshconfig"
)

const (
	markAuthority = "@cert-authority"
	markRevoked   = "@revoked"
)

// knownKey is one line of a known_hosts file.
type knownKey struct {
	file     string
	line     int
	marker   string
	patterns []string
	// salt and hash stand in for patterns on a hashed line.
	salt, hash []byte
	key        ssh.PublicKey
}

// readKnownHosts passes over lines that it cannot read, as ssh does. The knownhosts package rejects the whole file.
func readKnownHosts(file string) ([]*knownKey, error) {
	text, err := os.ReadFile(file)
	var keys []*knownKey
	for i, line := range strings.Split(string(text), "\n") {
		entry := &knownKey{file: file, line: i + 1}
		fields := strings.Fields(line)
		if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
			entry.marker, fields = fields[0], fields[1:]
		}
		if len(fields) < 3 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		blob, _ := base64.StdEncoding.DecodeString(fields[2])
		if entry.key, _ = ssh.ParsePublicKey(blob); entry.key == nil {
			continue
		}
		if entry.marker == markRevoked {
			entry.key = plainKey(entry.key)
		}
		if hashed, ok := strings.CutPrefix(fields[0], "|1|"); ok {
			salt, hash, _ := strings.Cut(hashed, "|")
			entry.salt, _ = base64.StdEncoding.DecodeString(salt)
			entry.hash, _ = base64.StdEncoding.DecodeString(hash)
		} else {
			entry.patterns = strings.Split(strings.ToLower(fields[0]), ",")
		}
		keys = append(keys, entry)
	}
	return keys, err
}

func (k knownKey) isFor(name string) bool {
	if k.patterns != nil {
		return sshconfig.MatchList(k.patterns, name)
	}
	mac := hmac.New(sha1.New, k.salt)
	mac.Write([]byte(name))
	return hmac.Equal(mac.Sum(nil), k.hash)
}

// knownKeys are the lines that concern one host.
type knownKeys []*knownKey

// find returns the line that has this marker and key, or nil.
func (k knownKeys) find(marker string, key ssh.PublicKey) *knownKey {
	return pick.First(k, func(line *knownKey) bool { return line.marker == marker && sameKey(line.key, key) })
}

// firstPlain returns the first line without a marker, or nil.
func (k knownKeys) firstPlain() *knownKey {
	return pick.First(k, func(line *knownKey) bool { return line.marker == "" })
}

// algorithms asks the host first for a kind of key that can be checked.
func (k knownKeys) algorithms() []string {
	supported := preferring([]string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256}, ssh.SupportedAlgorithms().HostKeys)
	var certified, known, others []string
	for _, algorithm := range supported {
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-") {
			keyType = ssh.KeyAlgoRSA
		}
		switch certifies := strings.Contains(algorithm, "-cert-"); {
		case certifies && slices.ContainsFunc(k, func(line *knownKey) bool { return line.marker == markAuthority }):
			certified = append(certified, algorithm)
		case certifies:
		case slices.ContainsFunc(k, func(line *knownKey) bool { return line.marker == "" && line.key.Type() == keyType }):
			known = append(known, algorithm)
		default:
			others = append(others, algorithm)
		}
	}
	return slices.Concat(certified, known, others)
}

// appendKnownHost adds a line, in one write so that it cannot mingle with another program's.
func appendKnownHost(file, name string, hashed bool, key ssh.PublicKey) error {
	if hashed {
		name = knownhosts.HashHostname(name)
	}
	line := fmt.Sprintf("%s %s", name, ssh.MarshalAuthorizedKey(key))
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > 0 {
		last := make([]byte, 1)
		if _, err := f.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
			line = "\n" + line
		}
	}
	if _, err := f.WriteString(line); err != nil {
		return err
	}
	return f.Close()
}
