package action

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// CAStore is a server that hands new files to the datastore. Each server takes them from there at its next start.
type CAStore struct {
	Host, Prefix string
	Data         rke2.DataDir
}

// StoreCAs replaces the CAs, unless the server has started with new ones. CAs that no server has taken are just made again.
type StoreCAs struct {
	CAStore
	OldCA    string
	Rotation ca.Rotation
}

func (s StoreCAs) Run(ctx context.Context, env *Env, report Reporter) error {
	var flags []string
	if s.Rotation.Issuer != nil {
		// RKE2's check needs a root in every file, which four of these leave out on purpose. Next has checked the trust both ways.
		flags = []string{"--force"}
	}
	return s.store(ctx, env, report, flags, func(present ca.Files) (ca.Files, error) {
		if ca.Fingerprint(present[ca.ServerCA]) != s.OldCA {
			return nil, nil
		}
		return s.Rotation.Next(present, time.Now())
	})
}

// StoreServiceKey makes the new key of service accounts the one that signs, unless the server has started with it so.
type StoreServiceKey struct {
	CAStore
	OldCA, OldKey string
}

func (s StoreServiceKey) Run(ctx context.Context, env *Env, report Reporter) error {
	return s.store(ctx, env, report, nil, func(present ca.Files) (ca.Files, error) {
		switch {
		case ca.Fingerprint(present[ca.ServerCA]) == s.OldCA:
			return nil, fmt.Errorf("it has the old CAs, and would put them back into the datastore; restart %s there", rke2.ServerUnit)
		case ca.ServiceKeyID(present[ca.ServiceKey]) != s.OldKey:
			return nil, nil
		}
		return ca.Files{ca.ServiceKey: ca.PromoteServiceKey(present[ca.ServiceKey])}, nil
	})
}

// store reads the files only of a server that is up, since a start may change them. next returns none if there is nothing to do.
func (s CAStore) store(ctx context.Context, env *Env, report Reporter, flags []string, next func(ca.Files) (ca.Files, error)) error {
	err := env.Await(ctx, report, func(ctx context.Context) error {
		state, err := env.run(ctx, s.Host, ScriptTimeout, fmt.Sprintf("systemctl is-active %[1]s || systemctl --no-block start %[1]s",
			rke2.ServerUnit))
		if state = strings.TrimSpace(state); err == nil && state != "active" {
			return fmt.Errorf("%s is %s", rke2.ServerUnit, state)
		}
		return err
	})
	if err != nil {
		return err
	}
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
		present, err := observe.ReadCAs(ctx, env.Hosts[s.Host], s.Data)
		if err != nil {
			return err
		}
		files, err := next(present)
		if err != nil {
			return poll.Permanent(err)
		} else if files == nil {
			return nil
		}
		// The keys lie in memory only, and apart from those of a run that was killed.
		stage := "/run/drover-ca-" + rand.Text()
		err = env.do(ctx, s.Host, ScriptTimeout, shell.Args(flags...)+defineWriteFiles(stage+"/tls", files)+
			script("rotate-ca", shell.Vars{"stage": stage, "binary": rke2.Binary(s.Prefix), "data": s.Data}))
		if err != nil {
			return fmt.Errorf("%w\nSee 'journalctl -u %s' there.", err, rke2.ServerUnit)
		}
		return nil
	})
}
