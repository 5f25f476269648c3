package savedplan

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// keyNote says how to get a plan's key, and gives away nothing of it.
type keyNote struct {
	Server string `json:"server"`
	Salt   string `json:"salt"`
	// Check tells another key from an edited file.
	Check string `json:"check"`
}

// Host is the way to a server.
type Host interface {
	Run(ctx context.Context, script string) ([]byte, error)
}

// keyScript hashes, on the server, the salt with what only root can read there: the CA's key or, before there
// is one, the SSH host keys. Planning writes nothing, so the key has to come from what is already there.
const keyScript = `set -- %s
[ -s "$1" ] || set -- /etc/ssh/ssh_host_*_key
secret=$(cat /etc/machine-id "$@" 2>/dev/null)
[ -n "$secret" ] || { echo 'it has no CA, no SSH host key and no machine id' >&2; exit 1; }
printf 'drover-plan %%s %%s' %s "$secret" | sha256sum`

type key []byte

func deriveKey(ctx context.Context, host Host, server *spec.Node, salt string) (key, error) {
	caKey := rke2.DataDir(server.DataDir).ServerCAKey()
	sum, err := host.Run(ctx, fmt.Sprintf(keyScript, remote.Quote(caKey), remote.Quote(salt)))
	if err != nil {
		return nil, fmt.Errorf("%s: derive the plan's key: %w", server.Host, err)
	}
	return sum, nil
}

func (k key) digest(content []byte) string {
	mac := hmac.New(sha256.New, k)
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func (k key) check() string { return k.digest(nil) }
