package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// Certificate is the first certificate of one of RKE2's files.
type Certificate struct {
	Service string `json:"service"`
	// File is below the data folder.
	File    string    `json:"file"`
	Serial  string    `json:"serial"`
	Expires time.Time `json:"expires"`
}

// ReadCertificates reads the files themselves: rke2 certificate check has no JSON in older releases, and no serial numbers in any.
// A file that is missing or damaged is left out.
func ReadCertificates(ctx context.Context, connection Runner, data rke2.DataDir) ([]Certificate, error) {
	services := append(slices.Clone(rke2.CertificateServices), rke2.Authorities)
	var names []string
	for _, service := range services {
		names = append(names, service.Files...)
	}
	contents, err := ReadFiles(ctx, connection, string(data), names...)
	if err != nil {
		return nil, err
	}
	var found []Certificate
	for _, service := range services {
		for _, file := range service.Files {
			if parsed := rke2.FirstCertificate(contents[file]); parsed != nil {
				found = append(found, Certificate{service.Name, file, fmt.Sprintf("%x", parsed.SerialNumber), parsed.NotAfter})
			}
		}
	}
	return found, nil
}

// ReadFiles returns those of a folder's text files that exist and are not empty, by the names given.
func ReadFiles(ctx context.Context, connection Runner, folder string, names ...string) (map[string][]byte, error) {
	output, err := readOnly(connection).ask(ctx, "certificates", append([]string{folder}, names...)...)
	if err != nil {
		return nil, err
	}
	contents := map[string][]byte{}
	for pair := range slices.Chunk(strings.Split(string(output), "\x00"), 2) {
		if len(pair) == 2 {
			contents[pair[0]] = append(contents[pair[0]], pair[1]...)
		}
	}
	return contents, nil
}

// ReadRejection reports whether the cluster has rejected a host's node password since its unit last came up.
// The cluster keeps only a hash, whose form differs between releases, so RKE2's own verdict is read.
func ReadRejection(ctx context.Context, connection Runner, unit string) (bool, error) {
	last, err := readOnly(connection).ask(ctx, "last-logged", unit, rke2.PasswordRejectedText, rke2.CameUpText)
	return strings.Contains(string(last), rke2.PasswordRejectedText), err
}

// EncryptionCommand is the start of an rke2 secrets-encrypt command, which does not read config.yaml.
func EncryptionCommand(prefix string, data rke2.DataDir, verb string) string {
	return fmt.Sprintf("%s secrets-encrypt %s --data-dir %s", shell.Quote(rke2.Binary(prefix)), verb, shell.Quote(string(data)))
}

// ReadEncryption asks a running server that has an API server about the keys that encrypt Secrets.
func ReadEncryption(ctx context.Context, connection Runner, prefix string, data rke2.DataDir) (rke2.Encryption, error) {
	output, err := readOnly(connection).ask(ctx, "encryption", rke2.Binary(prefix), string(data))
	if err != nil {
		return rke2.Encryption{}, fmt.Errorf("rke2 secrets-encrypt status: %w", err)
	}
	return rke2.ParseEncryption(output)
}
