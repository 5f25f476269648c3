package action

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// AwaitCertificates waits until none of the old certificates is left. A node fetches its own a moment after its server is up.
type AwaitCertificates struct {
	Host string
	Data rke2.DataDir
	Old  []observe.Certificate
}

func (a AwaitCertificates) Run(ctx context.Context, env *Env, report reporter) error {
	return env.awaitBriefly(ctx, report, func(ctx context.Context) error {
		have, err := observe.ReadCertificates(ctx, env.Hosts[a.Host], a.Data)
		if err != nil {
			return err
		}
		for _, old := range a.Old {
			if slices.ContainsFunc(have, func(c observe.Certificate) bool { return c.File == old.File && c.Serial == old.Serial }) {
				return fmt.Errorf("%s is still the old certificate", a.Data.Join(old.File))
			}
		}
		return nil
	})
}

// RotateCertificates is done between a unit's stop and its start. All says that the services need not be named.
type RotateCertificates struct {
	Prefix   string
	Data     rke2.DataDir
	Services []string
	All      bool
}

// script repeats --service, since RKE2 does not split it at commas.
func (r RotateCertificates) script(unit string) string {
	var flags []string
	if !r.All {
		flags = strings.Fields("--service " + strings.Join(r.Services, " --service "))
	}
	return shell.Args(flags...) + script("rotate-certificates", shell.Vars{"unit": unit, "binary": rke2.Binary(r.Prefix), "data": r.Data})
}
