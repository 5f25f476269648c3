package observe

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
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
func ReadCertificates(ctx context.Context, connection *remote.Host, data rke2.DataDir) ([]Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	services := append(slices.Clone(rke2.CertificateServices), rke2.Authorities)
	script := "cd " + remote.Quote(string(data)) + " 2>/dev/null && grep -aHZzs '' --"
	for _, service := range services {
		script += " " + strings.Join(service.Files, " ")
	}
	output, err := connection.Run(ctx, script+"\nexit 0")
	if err != nil {
		return nil, err
	}
	contents := map[string]string{}
	for pair := range slices.Chunk(strings.Split(string(output), "\x00"), 2) {
		contents[pair[0]] += pair[len(pair)-1]
	}
	var found []Certificate
	for _, service := range services {
		for _, file := range service.Files {
			block, _ := pem.Decode([]byte(contents[file]))
			if block == nil {
				continue
			}
			if parsed, err := x509.ParseCertificate(block.Bytes); err == nil {
				found = append(found, Certificate{service.Name, file, fmt.Sprintf("%x", parsed.SerialNumber), parsed.NotAfter})
			}
		}
	}
	return found, nil
}
