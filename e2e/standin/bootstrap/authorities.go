package bootstrap

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
)

// ReplaceAuthorities takes over the CAs and the service key of an update. Unless forced, each new CA must lead to the old root.
func (b Bundle) ReplaceAuthorities(update Bundle, force bool) error {
	for name, file := range update {
		if !strings.HasPrefix(sharedFiles[name], "tls/") {
			continue
		}
		if strings.HasSuffix(name, "CA") {
			if _, err := tls.X509KeyPair(file.Content, update[name+"Key"].Content); err != nil {
				return fmt.Errorf("%s: new CA cert and key cannot be loaded as X590KeyPair: %w", name, err)
			}
			if err := sharesRoot(b[name].Content, file.Content); err != nil && !force {
				return fmt.Errorf("failed to validate new CA certificates and keys: %s: %w", name, err)
			}
		}
		b[name] = File{time.Now(), file.Content}
	}
	return nil
}

func sharesRoot(old, replacement []byte) error {
	roots, err := cert.NewPoolFromBytes(old)
	if err != nil {
		return err
	}
	chain, err := cert.ParseCertsPEM(replacement)
	if err != nil {
		return err
	}
	if len(chain) == 1 {
		return errors.New("new CA bundle contains only a single certificate but should include root or intermediate CA certificates")
	}
	links := x509.NewCertPool()
	for _, link := range chain[1:] {
		links.AddCert(link)
	}
	_, err = chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: links, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err
}
