package savedplan

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/drover-rke2/drover/internal/shell/shelltest"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestTheKeyComesFromTheCAOrElseTheHostKeys(t *testing.T) {
	h := shelltest.New(t)
	server := &spec.Node{DataDir: "/srv/d"}
	if _, err := deriveKey(t.Context(), h, server, "salt"); err == nil {
		t.Error("a key was derived from nothing")
	}
	h.Write("/etc/machine-id", "id\n")
	for _, file := range []string{"/etc/ssh/ssh_host_rsa_key", "/srv/d/server/tls/server-ca.key"} {
		h.Write(file, file+"\n")
		got, err := deriveKey(t.Context(), h, server, "salt")
		shelltest.Equal(t, fmt.Sprint(string(got), err), fmt.Sprintf("%x  -\n<nil>", sha256.Sum256([]byte("drover-plan salt id\n"+file))))
	}
}
