package observe

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	// leastPodAge outlasts a program that ends over its arguments.
	leastPodAge = 2 * time.Second
	// loopBackOff is the kubelet's pause after a container's third crash. One or two are common while a node starts.
	loopBackOff = 20 * time.Second
	// manifestDelay is how long after its signal RKE2 may still be replacing the manifests of the start before.
	manifestDelay = 5 * time.Second
	// mostFailedPulls of an image take the kubelet about 40 s.
	mostFailedPulls = 3
)

// ErrCheckingPods is a server whose start is not over, though its unit may be up.
var ErrCheckingPods = errors.New("RKE2 has not finished checking its pods, and may still restart etcd")

// Unsettled says why a server's health cannot be trusted yet, however well it answers. It is nil once it can.
func Unsettled(ctx context.Context, host Runner) error { return readOnly(host).unsettled(ctx) }

func (read reader) unsettled(ctx context.Context) error {
	output, err := read(ctx, "unsettled", shell.Vars{"root": ""})
	switch outdated, syncing, _ := strings.Cut(string(output), "\x1e"); {
	case err != nil:
		return err
	case outdated != "":
		return fmt.Errorf("the old pod of %s has not been replaced yet", strings.Fields(outdated)[0])
	case syncing != "":
		return ErrCheckingPods
	}
	return nil
}

// Start is how the present start of a node's unit is going.
type Start struct {
	// Began is in the host's time zone. It is zero while the unit is stopped, and nothing else is then set.
	Began time.Time
	// KubeletRefusal says why the kubelet will never run with its settings.
	KubeletRefusal string
	// Down lists RKE2's static pods that do not run.
	Down []StaticPod
}

// StaticPod is one that does not run.
type StaticPod struct {
	Name string
	// Failure is empty while the pod may yet come up. Log is the file of its last container, if it has had one.
	Failure, Log string
}

// Failure is the first reason why the node will not come up however long one waits, or nil.
func (s Start) Failure() error {
	if s.KubeletRefusal != "" {
		return errors.New("the kubelet refuses its settings; fix them in the inventory.\nIt logged: " + s.KubeletRefusal)
	}
	for _, pod := range s.Down {
		if pod.Failure != "" {
			return errors.New(pod.Name + " " + pod.Failure)
		}
	}
	return nil
}

// ReadStart reads the kubelet's and the static pods' part in the present start of a unit.
func ReadStart(ctx context.Context, host Runner, unit string, data rke2.DataDir) (Start, error) {
	return readOnly(host).start(ctx, unit, data)
}

func (read reader) start(ctx context.Context, unit string, data rke2.DataDir) (Start, error) {
	output, err := read(ctx, "start", shell.Vars{"root": "", "unit": unit, "data": data})
	return parseStart(string(output)), err
}

// ReadStarts asks all hosts that run RKE2 at once. It costs a round trip, so only a judgement of health pays for it.
func (o *Observer) ReadStarts(ctx context.Context, nodes []*spec.Node) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var questions conc.WaitGroup
	for _, node := range nodes {
		host, connection := o.State.Hosts[node.Host], o.view(node.Host)
		if !host.Reached() {
			continue
		}
		questions.Go(func() {
			var err error
			if host.Start, err = connection.read.start(ctx, node.Role.Unit(), host.Config.DataDir()); err == nil && node.Role.Server() {
				err = connection.read.unsettled(ctx)
			}
			if err != nil {
				host.Unsettled = err.Error()
			}
		})
	}
	questions.Wait()
}

func parseStart(output string) (start Start) {
	parts := strings.Split(output, "\x1e")
	head, kubelet, _ := strings.Cut(parts[0], "\x1f")
	values := keyValues(head)
	zone, err := time.Parse("-0700", values["zone"])
	if err != nil {
		return start
	}
	start.Began = time.UnixMicro(int64(number(values["began"]) * 1e6)).In(zone.Location())
	start.KubeletRefusal = rke2.KubeletRefusal(strings.Join(rke2.KubeletLinesSince(strings.Split(kubelet, "\n"), start.Began), "\n"))
	clock := podClock{began: start.Began, uptime: seconds(number(values["uptime"]))}
	if values["ActiveState"] == "active" {
		upFor := clock.uptime - seconds(number(values["ActiveEnterTimestampMonotonic"])/1e6)
		clock.up = time.Unix(int64(number(values["now"])), 0).Add(-upFor).In(zone.Location())
	}
	for _, part := range parts[1:] {
		if pod, runs := clock.parsePod(part); !runs {
			start.Down = append(start.Down, pod)
		}
	}
	return start
}

// podClock holds the host's times. up is zero until RKE2 has signalled.
type podClock struct {
	began, up time.Time
	uptime    time.Duration
}

var (
	backOff    = regexp.MustCompile(`back-off (\w+) restarting failed container`)
	failedPull = regexp.MustCompile(`ErrImagePull|failed to get sandbox image|CreateContainerError`)
)

func (c podClock) parsePod(text string) (pod StaticPod, runs bool) {
	parts := append(strings.Split(text, "\x1f"), "", "")
	values := keyValues(parts[0])
	pod = StaticPod{Name: strings.TrimSuffix(values["name"], ".yaml"), Log: values["log"]}
	alive := false
	for _, stat := range valuesOf(parts[0], "process") {
		// The 22nd field is the start, in hundredths of a second since the boot. The sandbox's process is named pause.
		if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) >= 20 && !strings.Contains(stat, " (pause) ") {
			alive, runs = true, runs || c.uptime-seconds(number(fields[19])/100) >= leastPodAge
		}
	}
	// The other pods crash for as long as the API is away, and are those of the start before until RKE2 is up.
	since := c.began
	if pod.Name != "etcd" && pod.Name != "kube-apiserver" {
		since = c.up.Add(manifestDelay)
		alive = alive || c.up.IsZero()
	}
	if alive {
		return pod, runs
	}
	var pulls []string
	for _, line := range slices.Backward(rke2.KubeletLinesSince(strings.Split(parts[1], "\n"), c.began)) {
		if match := backOff.FindStringSubmatch(line); match != nil && number(values["written"]) >= float64(since.Unix()) {
			if pause, _ := time.ParseDuration(match[1]); pause >= loopBackOff {
				pod.Failure = "crashes again and again; its last words are in " + pod.Log + ":\n  " + rke2.LastWords(rke2.ContainerLines(parts[2]))
				return pod, false
			}
		}
		if failedPull.MatchString(line) {
			if pulls = append(pulls, line); len(pulls) == mostFailedPulls {
				pod.Failure = "cannot be started; the kubelet logged:\n  " + rke2.Quotation(pulls[0])
			}
		}
	}
	return pod, false
}

// number is 0 for what is none.
func number(text string) float64 {
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
