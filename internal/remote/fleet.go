package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/iter"
	"golang.org/x/crypto/ssh"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote/sshconfig"
	"github.com/drover-rke2/drover/internal/words"
)

// parallelLogins keeps a very large inventory from using up its time limits while waiting for the processor.
const parallelLogins = 256

// Fleet holds the connections of one run.
type Fleet struct {
	options Options
	// life ends with Close, and takes every link, shell and proxy with it.
	life context.Context
	end  context.CancelFunc

	config     *sshconfig.Reader
	keyring    *keyring
	trust      *trust
	jumps      memo[*endpoint]
	hosts      memo[*Host]
	proxySlots chan struct{}
	warned     sync.Map

	keepAliveInterval, reconnectWindow time.Duration
}

func NewFleet(options Options) *Fleet {
	home, _ := os.UserHomeDir()
	f := &Fleet{
		options:           options,
		config:            sshconfig.NewReader(home, "/etc/ssh"),
		proxySlots:        make(chan struct{}, proxyLogins),
		keepAliveInterval: keepAliveInterval,
		reconnectWindow:   reconnectWindow,
	}
	f.life, f.end = context.WithCancel(context.Background())
	f.keyring = &keyring{life: f.life, prompter: options.Prompter}
	f.trust = &trust{fleet: f, accepted: map[*endpoint]ssh.PublicKey{}, recorded: map[string]bool{}}
	return f
}

func (f *Fleet) Close() error {
	f.end()
	return nil
}

// Connect logs in to all targets at once and becomes root. Each target's name is in one of the two maps. Unknown
// host keys are asked about together: once, and once more for the hosts behind a jump host that was itself unknown.
// A name that was given before yields the same Host.
func (f *Fleet) Connect(ctx context.Context, targets []Target) (hosts map[string]*Host, failures map[string]error) {
	hosts, failures = map[string]*Host{}, map[string]error{}
	for len(targets) > 0 {
		type result struct {
			host *Host
			err  error
		}
		results := iter.Mapper[Target, result]{MaxGoroutines: parallelLogins}.Map(targets, func(target *Target) result {
			host, err := f.connect(ctx, *target)
			return result{host, err}
		})
		var waiting []Target
		var unknown []*unknownKeyError
		for i, result := range results {
			name := targets[i].Name
			if result.err == nil {
				hosts[name] = result.host
				delete(failures, name)
				continue
			}
			failures[name] = result.err
			if key, ok := errors.AsType[*unknownKeyError](result.err); ok && key.mayAsk() {
				waiting = append(waiting, targets[i])
				if !slices.ContainsFunc(unknown, func(other *unknownKeyError) bool { return other.endpoint == key.endpoint }) {
					unknown = append(unknown, key)
				}
			}
		}
		if len(unknown) == 0 || !f.askAbout(ctx, unknown) {
			break
		}
		targets = waiting
	}
	return hosts, failures
}

func (f *Fleet) connect(ctx context.Context, target Target) (*Host, error) {
	host, err := f.hosts.get(target.Name, func(string) (*Host, error) {
		if target.Local {
			return newHost(f, target, thisMachine{}), nil
		}
		e, err := f.route(target, nil, 0)
		if err != nil {
			return nil, failure(target.Name, ErrSettings, "%w", err)
		}
		return newHost(f, target, e), nil
	})
	if err != nil {
		return nil, err
	}
	var spare conc.WaitGroup
	defer spare.Wait()
	if target.SpareShell {
		spare.Go(func() { _ = host.stock(ctx, host.openShell) }) // the first shell reports what is wrong
	}
	return host, host.stock(ctx, host.takeShell)
}

func (f *Fleet) askAbout(ctx context.Context, unknown []*unknownKeyError) bool {
	rows := pick.Map(unknown, func(u *unknownKeyError) string {
		return fmt.Sprintf("  %s\t%s\t%s%s", u.endpoint.name, u.endpoint.settings.KnownAs(), describeKey(u.key), u.doubt)
	})
	question := "These hosts are not in known_hosts:\n" + words.Table(rows) + "Trust these keys and record them?"
	if yes, err := f.options.Prompter.Confirm(ctx, question); err != nil || !yes {
		return false
	}
	for _, u := range unknown {
		f.trust.accept(u.endpoint, u.key)
		u.endpoint.forgive()
	}
	return true
}

func (f *Fleet) trace(host, message string) {
	if f.options.Trace != nil {
		f.options.Trace(host, message)
	}
}

func (f *Fleet) warnOnce(message string) {
	if _, said := f.warned.LoadOrStore(message, true); !said && f.options.Warn != nil {
		f.options.Warn(message)
	}
}
