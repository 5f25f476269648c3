package observe

import (
	"strings"
	"testing"
	"time"
)

func TestLogsSince(t *testing.T) {
	for name, log := range map[string]string{
		"kubelet":    "I1231 23:40:00.000000 7 a.go:1] old\n  more\nE1231 23:55:00.000000 7 a.go:1] new\n",
		"containerd": `time="2026-12-31T21:40:00.1Z" msg=old` + "\n" + `time="2026-12-31T21:55:00.1Z" msg=new`,
		"etcd":       "2026-12-31T23:40:00.1+02:00 stderr F old\n2026-12-31T23:55:00.1+02:00 stderr F new\n",
	} {
		var shown []string
		LogRequest{Component: name, Since: 15 * time.Minute}.filter(strings.NewReader("2027-01-01T00:05:00+0200\n"+log),
			func(line string) { shown = append(shown, line) })
		if len(shown) != 1 || !strings.HasSuffix(shown[0], "new") {
			t.Errorf("%s: got %q", name, shown)
		}
	}
}
