package savedplan

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// keyNote says how to get a plan's key, and gives away nothing of it.
type keyNote struct {
	Server string `json:"server"`
	Salt   string `json:"salt"`
	// Check tells another key from an edited file.
	Check string `json:"check"`
}

type Host interface {
	Run(ctx context.Context, script string) ([]byte, error)
}

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

type key []byte

func deriveKey(ctx context.Context, host Host, server *spec.Node, salt string) (key, error) {
	caKey := rke2.DataDir(server.DataDir).ServerCAKey()
	sum, err := host.Run(ctx, script("key", shell.Vars{"root": "", "ca_key": caKey, "salt": salt}))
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
