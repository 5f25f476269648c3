package observe

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/record"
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
		for _, program := range []string{"sh", "bash"} {
			text := host + c.before + "\n" + record.NoteAgentUp + c.after + "\nsystemctl() { echo InvocationID=ask; }\n" +
				script("units", query{}.vars()) + "kill $agent"
			cmd := exec.CommandContext(t.Context(), program, "-c",
				strings.NewReplacer("/run/drover", "run", "/etc/systemd/system/multi-user.target.wants", "wants").Replace(text))
			cmd.Dir = t.TempDir()
			if got, _ := cmd.Output(); ParseUnit(string(got)).Invocation != c.want {
				t.Errorf("%s, %s: got %q, want %s", name, program, got, c.want)
			}
		}
	}
}
