package observe

import (
	"slices"
	"testing"

	"github.com/drover-rke2/drover/internal/spec"
)

func TestTokensOfFormatOneOpenWhole(t *testing.T) {
	local, err := ReadLocal(spec.Local{CredentialsDir: "testdata/format-1", ArtifactsDir: t.TempDir()})
	if err != nil || local.Token != "third-token" || !local.TokenStored ||
		!slices.Equal(local.OldTokens, []string{"first-token", "second-token"}) {
		t.Errorf("%+v, %v", local, err)
	}
}
