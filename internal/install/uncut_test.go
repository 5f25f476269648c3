package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// TestOnlyTheLatestRunFollowsAStepThatIsUnderWay has two killed runs' shells live on: one in the step, one waiting for it.
func TestOnlyTheLatestRunFollowsAStepThatIsUnderWay(t *testing.T) {
	if _, err := exec.LookPath("flock"); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	await := func(file, want string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			if got, _ := os.ReadFile(filepath.Join(dir, file)); strings.TrimSpace(string(got)) == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s holds %q, want %q", file, got, want)
			}
		}
	}
	start := func(script string) *exec.Cmd {
		const systemd = "systemctl() { :; }; systemd_run() { shift 4; \"$@\"; }\n"
		cmd := exec.CommandContext(t.Context(), "sh", "-c",
			systemd+strings.NewReplacer(stepsDir, "steps", "systemd-run", "systemd_run").Replace(Detached("step", script)))
		cmd.Dir = dir
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		await("steps/step.latest", strconv.Itoa(cmd.Process.Pid))
		return cmd
	}
	first := start("echo first >ran; while [ -s ran ] && [ ! -e go ]; do sleep 0.01; done; echo ended >>ran")
	await("ran", "first")
	second, third := start("echo second >>ran"), start("echo third >>ran")
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if a, b, c := first.Wait(), second.Wait(), third.Wait(); a != nil || b == nil || c != nil {
		t.Errorf("the runs ended with %v, %v and %v; only the second should fail", a, b, c)
	}
	await("ran", "first\nended\nthird")
}
