// Package scenarios tests drover, and the lab itself, end to end. Run `make build lab` first.
package scenarios

import (
	"fmt"
	"os"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

func TestMain(m *testing.M) {
	if err := harness.Unavailable(); err != nil {
		fmt.Fprintln(os.Stderr, "the lab cannot run here:", err)
	}
	os.Exit(m.Run())
}
