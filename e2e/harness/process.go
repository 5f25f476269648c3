package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

var processTimeout = Paced(10 * time.Minute)

// Options adjust how a program runs on the operator's machine.
type Options struct {
	// Env holds NAME=value pairs, added to a bare environment.
	Env   []string
	Stdin io.Reader
	// Stderr gets a copy of the program's, as it comes.
	Stderr io.Writer
	// NoInventory leaves out drover's -i.
	NoInventory bool
}

// Process is a program running in the background. It is killed when the test ends.
type Process struct {
	c              *Cluster
	name           string
	cmd            *exec.Cmd
	stdout, stderr transcript
	done           chan struct{}
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// Drover runs bin/drover with the arguments and -i INVENTORY.
func (c *Cluster) Drover(args ...string) Result {
	c.t.Helper()
	return c.StartDrover(Options{}, args...).Wait()
}

// DroverExits is Drover, and requires an exit code.
func (c *Cluster) DroverExits(code int, args ...string) Result {
	c.t.Helper()
	result := c.Drover(args...)
	if result.Code != code {
		c.t.Fatalf("drover %s: exit %d, want %d", Quote(args...), result.Code, code)
	}
	return result
}

// StartDrover is Drover in the background.
func (c *Cluster) StartDrover(options Options, args ...string) *Process {
	c.t.Helper()
	argv := append([]string{program("drover")}, args...)
	if !options.NoInventory {
		argv = append(argv, "-i", c.Inventory())
	}
	return c.StartProgram(options, argv...)
}

// StartProgram starts any program on the operator's machine, where the hosts can be reached.
func (c *Cluster) StartProgram(options Options, argv ...string) *Process {
	c.t.Helper()
	p := &Process{c: c, name: Quote(argv...), done: make(chan struct{})}
	p.cmd = c.machines.Command(append([]string{"HOME=" + c.Home, "PATH=" + os.Getenv("PATH")}, options.Env...), argv...)
	p.cmd.Dir, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = c.Home, options.Stdin, &p.stdout, &p.stderr
	if options.Stderr != nil {
		p.cmd.Stderr = io.MultiWriter(options.Stderr, &p.stderr)
	}
	// A session of its own keeps the program away from the terminal that runs the tests.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p.cmd.WaitDelay = time.Second
	started := time.Now()
	c.must(p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // the outcome is read from ProcessState
		c.t.Logf("%s: %s after %s\n%s", p.name, p.cmd.ProcessState, time.Since(started).Round(100*time.Millisecond), p.Output())
	}()
	c.t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // it has usually ended
		<-p.done
	})
	return p
}

// Output is what the program has printed so far: stdout, then stderr.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// WaitFor waits until the program has printed text, on stdout or stderr.
func (p *Process) WaitFor(text string) {
	p.c.t.Helper()
	deadline := time.After(Patience)
	for ended := false; !strings.Contains(p.Output(), text); {
		if ended {
			p.c.t.Fatalf("%s ended without printing %q", p.name, text)
		}
		select {
		case <-p.done:
			ended = true
		case <-deadline:
			p.c.t.Fatalf("%s did not print %q within %s", p.name, text, Patience)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Signal sends the program a signal.
func (p *Process) Signal(signal os.Signal) {
	p.c.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.c.must(fmt.Errorf("signal %s: %w", p.name, err))
	}
}

// Freeze stops the program until it gets SIGCONT, and reports false if it has ended.
func (p *Process) Freeze() bool {
	if p.cmd.Process.Signal(syscall.SIGSTOP) != nil {
		return false
	}
	// A program that is exiting takes the signal without stopping.
	for {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
		if err != nil || strings.Contains(string(status), "State:\tT") {
			return err == nil
		}
		time.Sleep(time.Millisecond)
	}
}

// Done is closed when the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the program to end.
func (p *Process) Wait() Result {
	p.c.t.Helper()
	select {
	case <-p.done:
	case <-time.After(processTimeout):
		p.c.t.Fatalf("%s did not end within %s", p.name, processTimeout)
	}
	result := Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), Code: p.cmd.ProcessState.ExitCode()}
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		result.Code = 128 + int(status.Signal())
	}
	return result
}
