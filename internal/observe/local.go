package observe

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

// ReadLocal looks at the operator's machine, and makes up a token if none is stored there.
func ReadLocal(local spec.Local) (Local, error) {
	var found Local
	stored, err := os.ReadFile(local.TokenPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Local{}, err
	}
	token := strings.TrimSpace(string(stored))
	if secrecy.IsSOPS(token) {
		return Local{}, fmt.Errorf("%s is %w", local.TokenPath(), secrecy.ErrSOPS)
	}
	found.FreshToken = rke2.NewToken()
	found.Token, found.TokenStored = cmp.Or(token, found.FreshToken), token != ""
	if found.OldTokens, err = snapshot.ReadTokens(local.OldTokensPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Local{}, err
	}
	if found.Kubeconfig, err = os.ReadFile(local.KubeconfigPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Local{}, err
	}
	_, err = os.Stat(local.KubectlPath())
	found.HasKubectl = err == nil
	return found, nil
}

// Local is what was found on the operator's machine.
type Local struct {
	// Token is the one to bootstrap a cluster with. TokenStored says that it is already in the credentials folder.
	Token       string
	TokenStored bool
	// FreshToken has never been used. OldTokens are those that rotations have replaced.
	FreshToken string
	OldTokens  []string
	// Kubeconfig is the earlier export, if any.
	Kubeconfig []byte
	HasKubectl bool
}
