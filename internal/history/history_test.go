package history

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

const file = "/var/lib/drover/" + Name

func run(n, revision int, outcome Outcome) Run {
	return Run{ID: fmt.Sprint("r", n), Revision: revision, Started: time.Unix(int64(n), 0).UTC(), Outcome: outcome, Command: "it's $(odd)\n"}
}

func outcomes(runs []Run) string {
	return strings.Join(pick.Map(runs, func(r Run) string { return r.ID + ":" + string(r.Outcome) }), " ")
}

func TestTheStoredSampleOpens(t *testing.T) {
	sample, err := os.ReadFile("testdata/" + Name)
	if err != nil {
		t.Fatal(err)
	}
	runs := Merge(sample).Runs()
	shelltest.Equal(t, outcomes(runs), "A:failed B:unfinished")
	if line := runs[0].Line(); !bytes.Contains(sample, line) {
		t.Errorf("the format has changed: %s", line)
	}
	shelltest.Equal(t, runs[0].Who()+" "+runs[0].Git.String(), "ana (runner@ci) 0123456789+dirty")
	if !bytes.Contains(Merge(sample).Bytes(), []byte(`"later_field"`)) {
		t.Error("a merge dropped a later drover's field")
	}
}

func TestCopiesMerge(t *testing.T) {
	early := slices.Concat(run(1, 1, Unfinished).Line(), run(2, 1, Unfinished).Line(), []byte("{\"format\":1,\"id\":\"to\x00\n"))
	late := slices.Concat(run(3, 1, Unfinished).Line(), run(1, 2, Succeeded).Line())
	for _, log := range []Log{Merge(early, late, nil), Merge(late, early)} {
		shelltest.Equal(t, outcomes(log.Runs("r3", "r1")), "r1:succeeded r2:unfinished r3:running")
		if !log.Outdates(early) || !log.Outdates(late) || log.Outdates(log.Bytes()) || log.Outdates(slices.Concat(early, late)) {
			t.Error("the wrong copies are outdated")
		}
	}
}

func TestTheOldestRunsGo(t *testing.T) {
	var content []byte
	for n := range 3000 {
		content = append(content, run(n, 1, Succeeded).Line()...)
	}
	huge := run(3000, 1, Failed)
	huge.Command, huge.Hosts = strings.Repeat("é", mostBytes), slices.Repeat([]string{"host"}, mostBytes)
	log := Merge(content, huge.Line())
	if runs := log.Runs(); len(log.Bytes()) > mostBytes || len(runs) < 500 || runs[len(runs)-1].ID != "r3000" || runs[0].ID == "r0" {
		t.Errorf("%d runs in %d bytes", len(runs), len(log.Bytes()))
	}
	if !Merge(content).Outdates(content) {
		t.Error("an overgrown copy stays")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAServersCopy(t *testing.T) {
	host, ctx := shelltest.New(t), t.Context()
	if len(must(Read(ctx, host)))+len(must(End(ctx, host, run(1, 2, Succeeded)))) > 0 || host.Files("/") != "" {
		t.Fatal("a blank host did not stay blank")
	}
	must(0, Begin(ctx, host, run(1, 1, Unfinished)))
	if info := must(os.Stat(host.Root + file)); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %s", info.Mode())
	}
	host.Write(file, host.Read(file)+`{"format":1,"torn`)
	read := must(End(ctx, host, run(1, 2, Failed)))
	shelltest.Equal(t, outcomes(Merge(read).Runs()), "r1:failed")

	log := Merge(read, run(0, 1, Succeeded).Line())
	must(0, Replace(ctx, host, read, log))
	shelltest.Equal(t, host.Read(file), string(log.Bytes()))

	must(0, Begin(ctx, host, run(2, 1, Unfinished)))
	must(0, Replace(ctx, host, log.Bytes(), log))
	shelltest.Equal(t, outcomes(Merge(must(Read(ctx, host))).Runs()), "r0:succeeded r1:failed r2:unfinished")

	host.Write(file, strings.Repeat(string(run(1, 1, Unfinished).Line()), 5000))
	must(0, Begin(ctx, host, run(2, 1, Unfinished)))
	if read = must(Read(ctx, host)); len(read) > 2*mostBytes || len(Merge(read).Runs()) != 2 || host.Files("/") != file {
		t.Errorf("killed runs left %d bytes in %s", len(read), host.Files("/"))
	}
}

func TestWhatMakesARepositoryDirty(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	for changed, want := range map[string]bool{
		"plan.json": false, "inventory/artifacts/admin.conf": false, "inventory/credentials/token.yml": false,
		"inventory/hosts": true, "inventory/group_vars/all": true, "addons/new.yaml": true, "Makefile": true,
	} {
		root := t.TempDir()
		write := func(name, content string) {
			must(0, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
			must(0, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
		}
		git := func(args string) string {
			return string(must(exec.Command("git", append([]string{"-C", root}, strings.Fields(args)...)...).Output()))
		}
		write("inventory/hosts", "a")
		write("Makefile", "a")
		git("init -q")
		if found := ReadGit(t.Context(), root+"/inventory"); found != nil {
			t.Errorf("an untracked inventory has %v", found)
		}
		git("add .")
		git("-c user.name=a -c user.email=a@example.com commit -qm a")
		write(changed, "other")
		if found := ReadGit(t.Context(), root+"/inventory"); found == nil || *found != (Git{strings.TrimSpace(git("rev-parse HEAD")), want}) {
			t.Errorf("with %s: %v", changed, found)
		}
	}
}
