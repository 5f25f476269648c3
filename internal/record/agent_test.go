package record

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func TestAnAgentIsUpOnlyWhileItsNotedProcessLives(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the hosts run Linux")
	}
	const host = `mkdir -p wants && ln -s unit wants/rke2-agent.service
sleep 60 >/dev/null & agent=$!
systemctl() { printf 'MainPID=%s\nActiveState=%s\nInvocationID=abc\n' "$agent" "${state:-active}"; }
`
	for name, c := range map[string]struct{ before, after, want string }{
		"up":                        {want: "abc"},
		"still starting":            {before: "state=activating", want: "ask"},
		"ended":                     {after: "kill $agent; wait $agent", want: "ask"},
		"its ID has been reused":    {after: "sed -i 's/ [0-9]* abc/ 1 abc/' run/agent-up", want: "ask"},
		"disabled":                  {after: "rm wants/*", want: "ask"},
		"the other unit is enabled": {after: "ln -s unit wants/rke2-server.service", want: "ask"},
		"a later format":            {after: "sed -i s/^1/2/ run/agent-up", want: "ask"},
	} {
		for _, shell := range []string{"sh", "bash"} {
			script := host + c.before + "\n" + NoteAgentUp + c.after + "\nif " + AgentStillUp + "; then echo $invocation; else echo ask; fi; kill $agent"
			cmd := exec.CommandContext(t.Context(), shell, "-c",
				strings.NewReplacer("/run/drover", "run", "/etc/systemd/system/multi-user.target.wants", "wants").Replace(script))
			cmd.Dir = t.TempDir()
			if got, _ := cmd.Output(); strings.TrimSpace(string(got)) != c.want {
				t.Errorf("%s, %s: got %q, want %s", name, shell, got, c.want)
			}
		}
	}
}
