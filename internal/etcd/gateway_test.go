package etcd

import (
	"context"
	"errors"
	"testing"

	"github.com/drover-rke2/drover/internal/remote"
)

type failingCurl struct {
	Host
	code int
}

func (f failingCurl) Run(context.Context, string) ([]byte, error) {
	return nil, &remote.ExitError{Code: f.code}
}

func TestOnlyAGatewayThatIsNotThereCountsAsMissing(t *testing.T) {
	const timedOut, badCertificate = 28, 60
	for code, missing := range map[int]bool{curlCannotConnect: true, curlMissing: true, timedOut: false, badCertificate: false} {
		if _, err := (Gateway{Host: failingCurl{code: code}}).CountAt(t.Context(), "/registry/", 1); err == nil ||
			errors.Is(err, ErrNoGateway) != missing {
			t.Errorf("curl's %d: %v", code, err)
		}
	}
}
