package doctor

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/pool"
)

const (
	readTimeout = time.Minute
	logTimeout  = 10 * time.Second
	pageSize    = "500"
	// readsAtOnce is as many connections as a server's transport keeps.
	readsAtOnce = 8
)

type Depth int

// ForBundle reads longer logs, and every credential that they must be cleared of.
const (
	ForFindings Depth = iota
	ForBundle
)

func (d Depth) logLines() int {
	if d == ForBundle {
		return 3000
	}
	return 300
}

// API reads a cluster. Read and ReadNames return nil for what does not exist.
type API interface {
	Read(ctx context.Context, path string, query url.Values) ([]byte, error)
	ReadNames(ctx context.Context, path string, query url.Values) ([]byte, error)
	MayCreateSecrets(ctx context.Context, accountNamespace, account, namespace string) (bool, error)
}

type gatherer struct {
	*Evidence
	depth  Depth
	shells map[string]Shell
	api    API
	mu     sync.Mutex
}

// Gather adds the hosts' and the API's evidence. api is nil while no API server is ready. A read that fails becomes a gap.
func (e *Evidence) Gather(ctx context.Context, shells map[string]Shell, api API, depth Depth) {
	g := &gatherer{Evidence: e, depth: depth, shells: shells, api: api}
	e.Hosts = map[string]*Host{}
	var all conc.WaitGroup
	for _, node := range e.Cluster.Nodes {
		probed := e.State.Hosts[node.Host]
		if !probed.Reached() {
			continue
		}
		all.Go(func() {
			for _, file := range probed.Files {
				e.Scrubber.LearnFile(string(file.Content))
			}
			g.try(ctx, func(ctx context.Context) error {
				return g.readHost(ctx, node.Host, hostScript(e.Cluster, node, probed, depth))
			})
		})
	}
	if api != nil {
		all.Go(func() { g.readObjects(ctx) })
	}
	all.Wait()
}

func (g *gatherer) try(ctx context.Context, read func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err := read(ctx)
	if err != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.Gaps = append(g.Gaps, err.Error())
	}
	return err == nil
}

type reads []func(context.Context) error

// tryAll reports whether all the reads succeeded.
func (g *gatherer) tryAll(ctx context.Context, all reads) bool {
	running := pool.NewWithResults[bool]().WithMaxGoroutines(readsAtOnce)
	for _, read := range all {
		running.Go(func() bool { return g.try(ctx, read) })
	}
	return !slices.Contains(running.Wait(), false)
}

func (g *gatherer) readHost(ctx context.Context, name, script string) error {
	answer, err := g.shells[name].Run(ctx, script)
	var host *Host
	if err == nil {
		host, err = parseHost(answer, g.Scrubber)
	}
	if err != nil {
		return fmt.Errorf("%s: read its logs and disks: %w", name, err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.Hosts[name] = host
	return nil
}
