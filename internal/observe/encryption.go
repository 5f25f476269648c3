package observe

import (
	"context"
	"fmt"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

// EncryptionCommand is the start of an rke2 secrets-encrypt command, which does not read config.yaml.
func EncryptionCommand(prefix string, data rke2.DataDir, verb string) string {
	return fmt.Sprintf("%s secrets-encrypt %s --data-dir %s", remote.Quote(rke2.Binary(prefix)), verb, remote.Quote(string(data)))
}

// ReadEncryption asks a running server that has an API server about the keys that encrypt Secrets.
func ReadEncryption(ctx context.Context, connection *remote.Host, prefix string, data rke2.DataDir) (rke2.Encryption, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	output, err := connection.Run(ctx, EncryptionCommand(prefix, data, "status")+" --output json")
	if err != nil {
		return rke2.Encryption{}, fmt.Errorf("rke2 secrets-encrypt status: %w", err)
	}
	return rke2.ParseEncryption(output)
}
