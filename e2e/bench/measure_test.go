package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
)

const (
	// turns is how often a command is timed; a longer one gets fewer. All are odd, so a median was measured.
	turns, fewTurns, longTurns = 11, 5, 3
	memoryLimitMB              = 150
	// settling lets the controllers finish what a change of the cluster has set off.
	settling = 15 * time.Second
)

// run is how one program went.
type run struct {
	seconds, peakMB float64
	stdout, stderr  string
}

// operator is a machine that runs programs.
type operator struct {
	b     *testing.B
	home  string
	start func(*exec.Cmd) error
}

// run times a program from its start to its end, and requires that it succeeds.
func (o operator) run(env []string, argv ...string) run {
	o.b.Helper()
	var stdout, stderr bytes.Buffer
	// A child of this process would start with this one's peak memory, so GNU time stands between.
	peakFile := filepath.Join(o.home, "peak")
	cmd := exec.Command("time", append([]string{"-f", "%M", "-o", peakFile}, argv...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = o.home, &stdout, &stderr
	cmd.Env = append([]string{"HOME=" + o.home, "PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8"}, env...)
	began := time.Now()
	err := o.start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		o.b.Fatalf("%s: %v\n%s%s", harness.Quote(argv...), err, &stdout, &stderr)
	}
	seconds := time.Since(began).Seconds()
	peak, err := os.ReadFile(peakFile)
	must(o.b, err)
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(peak)), 64)
	must(o.b, err)
	return run{seconds, kibibytes * 1024 / 1e6, stdout.String(), stderr.String()}
}

func program(name string) string { return filepath.Join(harness.Root(), "bin", name) }

// site is a lab with an operator.
type site struct {
	*harness.Cluster
	operator
}

func newSite(b *testing.B, shape harness.Shape) site {
	c := harness.Start(b, shape)
	return site{c, operator{b, c.Home, c.Lab().StartCommand}}
}

func (s site) drover(args ...string) run {
	s.b.Helper()
	return s.run(nil, slices.Concat([]string{program("drover")}, args, []string{"-i", s.Inventory()})...)
}

// idleConverge requires that there is nothing to do.
func (s site) idleConverge() run {
	s.b.Helper()
	r := s.drover("converge")
	if !strings.Contains(r.stdout, "nothing to do") {
		s.b.Fatalf("converge had work:\n%s", r.stdout)
	}
	return r
}

// floor visits all hosts but the spares.
func (s site) floor() run {
	s.b.Helper()
	l := s.Lab()
	argv := []string{program("floor"), lab.User, l.PrivateKey(), l.KnownHosts()}
	for _, node := range l.Nodes {
		if node.Kind != lab.Spare {
			argv = append(argv, node.Address)
		}
	}
	return s.run(nil, argv...)
}

// besideFloor times an idle converge and the floor in turns, so that both meet the same machine.
func (s site) besideFloor(times int) (converge, floor runs) {
	for range times {
		floor, converge = append(floor, s.floor()), append(converge, s.idleConverge())
	}
	return converge, floor
}

func (s site) holdAgainstFloor(measure string, times int, target float64) runs {
	converge, floor := s.besideFloor(times)
	ratio := converge.median() / floor.median()
	hold(measure, fmt.Sprint(target, " × the floor"), ratio <= target, "%.2f ×: %s, the floor %s", ratio, converge, floor)
	return converge
}

type runs []run

func repeat(times int, do func() run) (all runs) {
	for range times {
		all = append(all, do())
	}
	return all
}

func (r runs) sorted() []float64 {
	var seconds []float64
	for _, one := range r {
		seconds = append(seconds, one.seconds)
	}
	slices.Sort(seconds)
	return seconds
}

func (r runs) median() float64 { return r.sorted()[len(r)/2] }

func (r runs) peakMB() (peak float64) {
	for _, one := range r {
		peak = max(peak, one.peakMB)
	}
	return peak
}

// String gives the median and the range.
func (r runs) String() string {
	sorted := r.sorted()
	return fmt.Sprintf("%.3g s (%.3g to %.3g)", r.median(), sorted[0], sorted[len(sorted)-1])
}

func holdMemory(measure string, of ...run) {
	peak := runs(of).peakMB()
	hold(measure, fmt.Sprint(memoryLimitMB, " MB"), peak < memoryLimitMB, "%.0f MB", peak)
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
