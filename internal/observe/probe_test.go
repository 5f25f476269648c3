package observe

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// TestProbeAgreesWithThePrograms runs the whole probe, with RKE2's and drover's places moved into a folder.
func TestProbeAgreesWithThePrograms(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the hosts run Linux")
	}
	inShells(t, func(t *testing.T, dir string, sh func(string) string) {
		put(t, dir+"/bin/systemctl", "#!/bin/sh\nprintf 'ActiveState=inactive\\n\\nActiveState=active\\n'\n", 0o755)
		put(t, dir+"/bin/timeout", "#!/bin/sh\n", 0o755) // keeps the resolver off the network
		put(t, dir+"/local/bin/rke2", "#!/bin/sh\necho 'rke2 version v1.33.4+rke2r1 (asked)'\n", 0o755)
		put(t, dir+"/odd |name\n", "a\x00b\n", 0o600)
		put(t, dir+"/empty", "", 0o700)
		sh("ln -s empty link; ln -s missing dangling")
		q := query{data: rke2.DataDir(dir + "/data")}
		for _, name := range []string{"odd |name\n", "empty", "link", "dangling", "missing"} {
			q.files = append(q.files, dir+"/"+name)
		}
		whole := shell.Args(q.paths()...) + script("probe", q.vars())
		moved := strings.NewReplacer(rke2.TarPrefix, dir+"/local", record.Dir, dir, "/etc/rancher", dir+"/rancher")
		read := func(script string) *Host {
			host, err := q.parse([]byte(sh(moved.Replace(script))))
			if err != nil {
				t.Fatal(err)
			}
			return host
		}

		want := sh("uname -n -r -m; nproc") + "/my home"
		for _, script := range []string{whole, strings.ReplaceAll(whole, machinePath, "/before/6.1")} {
			f := read(script).Facts
			if got := fmt.Sprintf("%s %s %s\n%d\n%s", f.Hostname, f.Kernel, f.Machine, f.CPUs, f.Home); got != want || f.FQDN == "" {
				t.Errorf("got %q and the FQDN %q, want %q", got, f.FQDN, want)
			}
		}

		files := map[string]string{}
		for name, file := range read(whole).Files {
			if name, own := strings.CutPrefix(name, dir+"/"); own {
				files[name] = fmt.Sprintf("%o %s", file.Mode, file.Content)
			}
		}
		if got, want := fmt.Sprint(files), "map[empty:700  link:700  odd |name\n:600 a\x00b\n]"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}

		const asked, noted = "v1.33.4+rke2r1", "v1.34.3+rke2r3"
		// Format 1, as every release has written it.
		note := `echo "$(stat -c '1 %i %s %.9Y' local/bin/rke2)|rke2 version ` + noted + ` (noted)" >release`
		for _, step := range [][2]string{
			{":", asked}, {note, noted}, {"mv local/bin/rke2 other; mv other local/bin/rke2", noted},
			{"cp -p local/bin/rke2 other; mv other local/bin/rke2", asked}, {note + "; echo >>local/bin/rke2", asked},
			{note + "; truncate -s -4 release", asked},
		} {
			sh(step[0])
			if got := read(whole).Install.Version.String(); got != step[1] {
				t.Errorf("after %s: got %s, want %s", step[0], got, step[1])
			}
		}
	})
}
