package contract

import (
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/inventory"
)

const (
	caCertificateVariable = "rke2_ca_certificate"
	caKeyVariable         = "rke2_ca_key"
)

// readAuthority takes a certificate without its key, which is needed only to bootstrap a cluster and to rotate its CAs.
func (t *translator) readAuthority() {
	r := t.shared
	chain, chainRead := t.readPEM(caCertificateVariable)
	key, keyRead := t.readPEM(caKeyVariable)
	if key != nil {
		key = []byte(inventory.Text(key))
		t.keepSecret(string(key))
	}
	if chain == nil && chainRead && key != nil {
		r.refuse(caKeyVariable, "there is no %s for it", caCertificateVariable).instead("Set both, or neither.")
	}
	if chain == nil || !keyRead {
		return
	}
	certificates, err := parseCertificates(chain)
	if err == nil {
		t.cluster.CA, err = ca.NewIssuer(certificates, key, time.Now())
	}
	switch {
	case errors.Is(err, ca.ErrKey):
		r.refuse(caKeyVariable, "%v", err).instead("Give the key of " + caCertificateVariable + " without a passphrase, and keep it in a vault.")
	case err != nil:
		r.refuse(caCertificateVariable, "%v", err).instead("Give a valid CA that may issue CAs, with its chain up to the root.")
	case t.cluster.CA.Expires().Before(time.Now().AddDate(1, 0, 0)):
		r.warn(caCertificateVariable, "ends on %s, and so do the CAs that it issues", t.cluster.CA.Expires().UTC().Format(time.DateOnly))
	}
}

// readPEM takes the text itself, or the path of a file. content is nil if the variable is unset, or cannot be read.
func (t *translator) readPEM(variable string) (content []byte, read bool) {
	r := t.shared
	text := r.Text(variable)
	switch {
	case text == "":
		return nil, !r.get(variable).bad
	case strings.Contains(text, "-----BEGIN"):
		return []byte(text), true
	}
	file, err := t.loadSource(r, variable, strings.TrimSpace(text))
	if err == nil && len(file.Content) == 0 {
		err = errors.New("the file is empty, or too large")
	}
	if err != nil {
		// What is neither PEM nor a path may be a key in another form, so it is not quoted.
		if failure, named := errors.AsType[*fs.PathError](err); named && len(text) > longestQuotedPath {
			err = failure.Err
		}
		r.refuse(variable, "%v", err).instead("Give PEM text, or the path of a file from the inventory's folder.")
		return nil, false
	}
	return file.Content, true
}

// longestQuotedPath is less than the Base64 of any key.
const longestQuotedPath = 60
