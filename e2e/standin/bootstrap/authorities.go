package bootstrap

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/drover-rke2/drover/e2e/standin/pki"
)

// ReplaceAuthorities lays the CAs and the service key of an update, with their times, over the files of a server's disk.
// Force passes over every fault, even a key that does not fit.
func (b Bundle) ReplaceAuthorities(update Bundle, force bool) error {
	next, given := maps.Clone(b), func(name string) bool { return len(update[name].Content) > 0 }
	for name, file := range update {
		if strings.HasPrefix(sharedFiles[name], "tls/") && given(name) {
			next[name] = file
		}
	}
	var faults []error
	note := func(name string, err error) {
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(next)) {
		if name == "ServiceKey" {
			note(name, keepsSigningKey(b[name].Content, next[name].Content))
		} else if strings.HasSuffix(name, "CA") && (given(name) || given(name+"Key")) {
			if given(name) {
				note(name, sharesRoot(b[name].Content, next[name].Content))
			}
			if _, err := tls.X509KeyPair(next[name].Content, next[name+"Key"].Content); err != nil {
				note(name+"Key", fmt.Errorf("new CA cert and key cannot be loaded as X590KeyPair: %w", err))
			}
		}
	}
	if err := errors.Join(faults...); err != nil && !force {
		return fmt.Errorf("failed to validate new CA certificates and keys: %w", err)
	} else if err != nil {
		logrus.Warnf("Save of CA certificates and keys forced, ignoring validation errors: %v", err)
	}
	maps.Copy(b, next)
	return nil
}

// sharesRoot counts only the roots of the old file, and of the new one only what names its issuer's key.
func sharesRoot(old, replacement []byte) error {
	before, beforeErr := cert.ParseCertsPEM(old)
	chain, err := cert.ParseCertsPEM(replacement)
	if err := errors.Join(beforeErr, err); err != nil {
		return err
	}
	if len(chain) == 1 {
		return errors.New("new CA bundle contains only a single certificate but should include root or intermediate CA certificates")
	}
	options := pki.Pools(before)
	for _, link := range slices.DeleteFunc(slices.Clone(chain[1:]), func(c *x509.Certificate) bool { return len(c.AuthorityKeyId) == 0 }) {
		options.Intermediates.AddCert(link)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("new CA cert cannot be verified using old CA chain: %w", err)
	}
	return nil
}

func keepsSigningKey(old, replacement []byte) error {
	before, beforeErr := keyutil.ParsePublicKeysPEM(old)
	after, err := keyutil.ParsePublicKeysPEM(replacement)
	if err := errors.Join(beforeErr, err); err != nil {
		return err
	}
	if !slices.ContainsFunc(after, func(key any) bool { return reflect.DeepEqual(key, before[0]) }) {
		return errors.New("old ServiceAccount signing key not in new ServiceAccount key list")
	}
	return nil
}
