package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/lab"
	"github.com/drover-rke2/drover/e2e/release"
)

var (
	commandTimeout = Paced(3 * time.Minute)
	// Patience is how long Eventually and WaitFor wait. It is generous because only a failing test uses it up.
	Patience = Paced(2 * time.Minute)
)

// Shape says which machines a scenario needs.
type Shape = lab.Shape

// Cluster is a set of machines, blank at first, bound to a test. Its methods fail that test, except those that return an error.
type Cluster struct {
	t        testing.TB
	machines Machines
	// Home is the HOME and working folder of the programs that the scenario runs.
	Home string
}

// Root is the project's top folder.
func Root() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "e2e", "lab.mk")); err == nil {
			break
		}
	}
	return dir
}

func program(name string) string { return filepath.Join(Root(), "bin", name) }

// Unavailable says why no scenario can run here.
func Unavailable() error {
	if onVagrant() {
		_, err := exec.LookPath("vagrant")
		return err
	}
	if err := errors.Join(errReleases, lab.Check(Real)); err != nil {
		return err
	}
	if _, err := os.Stat(program("lab")); err != nil {
		return errors.New("bin/lab is missing: run `make lab`")
	}
	return nil
}

// Start boots blank machines, and removes them when the test ends. Where the lab cannot run, it skips the test, or fails it if CI=true.
func Start(t testing.TB, shape Shape) *Cluster {
	t.Helper()
	if err := Unavailable(); err != nil {
		if os.Getenv("CI") == "true" || realReleases != "" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	machines, err := startMachines(shape)
	if err != nil {
		t.Fatal(err)
	}
	c := &Cluster{t: t, machines: machines, Home: t.TempDir()}
	t.Cleanup(func() {
		if t.Failed() {
			c.LogJournals()
		}
		if err := machines.Remove(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func startMachines(shape Shape) (Machines, error) {
	if onVagrant() {
		return startVagrant(shape)
	}
	return startLab(program("lab"), shape)
}

// With returns the same cluster bound to a subtest.
func (c *Cluster) With(t testing.TB) *Cluster {
	bound := *c
	bound.t = t
	return &bound
}

// Step runs a subtest on the cluster. Later steps build on it, so its failure ends the test.
func (c *Cluster) Step(name string, step func(t *testing.T, c *Cluster)) {
	c.t.Helper()
	if !c.t.(*testing.T).Run(name, func(t *testing.T) { step(t, c.With(t)) }) {
		c.t.FailNow()
	}
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Hosts lists the machines' names.
func (c *Cluster) Hosts() []string {
	var names []string
	for _, host := range c.machines.Hosts() {
		names = append(names, host.Name)
	}
	return names
}

// Address is a host's IP address.
func (c *Cluster) Address(name string) string {
	c.t.Helper()
	for _, host := range c.machines.Hosts() {
		if host.Name == name {
			return host.Address
		}
	}
	c.t.Fatalf("no host %q", name)
	return ""
}

// Do powers hosts off or on, wipes them, or cuts or heals their network. A wiped host boots again.
func (c *Cluster) Do(action Action, hosts ...string) {
	c.t.Helper()
	for _, host := range hosts {
		c.must(c.machines.Do(action, host))
	}
}

// Try runs a shell script as root on a host. The error is for not reaching it.
func (c *Cluster) Try(host, script string) (Result, error) { return c.try(host, script, "") }

func (c *Cluster) try(host, script, stdin string) (Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	result, err := c.machines.Run(ctx, host, script, stdin)
	if err != nil {
		err = fmt.Errorf("%s: %s: %w", host, script, err)
	}
	return result, err
}

// output is the stdout of a script that has to succeed.
func (c *Cluster) output(host, script, stdin string) (string, error) {
	result, err := c.try(host, script, stdin)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("%s: %s: exit %d\n%s", host, script, result.Code, result.Output())
	}
	return result.Stdout, err
}

// Sh runs a shell script as root on a host, requires exit code 0, and returns its trimmed stdout.
func (c *Cluster) Sh(host, script string) string {
	c.t.Helper()
	out, err := c.output(host, script, "")
	c.must(err)
	return strings.TrimSpace(out)
}

// WriteFile writes a file on a host, creating its folder.
func (c *Cluster) WriteFile(host, path, content string) {
	c.t.Helper()
	_, err := c.output(host, "mkdir -p "+Quote(filepath.Dir(path))+" && cat >"+Quote(path), content)
	c.must(err)
}

// Quote joins words for a shell script.
func Quote(words ...string) string { return lab.Quote(words...) }

// Eventually retries check until it returns nil, and fails with its last error after Patience.
func (c *Cluster) Eventually(what string, check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %s until %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// LogJournals logs the end of each host's RKE2 journal.
func (c *Cluster) LogJournals() {
	for _, host := range c.Hosts() {
		result, err := c.Try(host, `journalctl --no-pager -q -n 40 -u 'rke2-*'
tail -v -n 5 /var/lib/rancher/rke2/agent/logs/kubelet.log /var/log/pods/*/*/*.log 2>/dev/null | cut -c 1-300`)
		if err != nil {
			result.Stdout = "out of reach\n"
		}
		c.t.Logf("journal of %s:\n%s", host, result.Stdout)
	}
}

// Lab gives what only the lab has, such as its key files, and skips the test on other machines.
func (c *Cluster) Lab() *lab.Lab {
	c.t.Helper()
	machines, ok := c.machines.(*labMachines)
	if !ok {
		c.t.Skip("this scenario needs the lab")
	}
	return machines.lab
}

// SetFaults makes the lab's release server misbehave. Without arguments it behaves again.
func (c *Cluster) SetFaults(faults ...release.Fault) {
	c.t.Helper()
	c.must(release.SetFaults(c.Lab().HTTPClient(), lab.ReleaseAddress, faults...))
}

// Requests lists what the lab's release server was asked for, as lines "CLIENT METHOD URI".
func (c *Cluster) Requests() []string {
	c.t.Helper()
	log, err := os.ReadFile(c.Lab().RequestLog())
	c.must(err)
	return strings.FieldsFunc(string(log), func(r rune) bool { return r == '\n' })
}
