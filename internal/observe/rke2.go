package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// UnitProperties are the flags of systemctl show whose answer ParseUnit reads.
const UnitProperties = "-p ActiveState -p SubState -p UnitFileState -p InvocationID"

// ParseUnit reads systemctl show's answer for one unit.
func ParseUnit(text string) Unit {
	values := keyValues(text)
	return Unit{
		State: values["ActiveState"], Sub: values["SubState"],
		Enabled: values["UnitFileState"] == "enabled", Invocation: values["InvocationID"],
		Queued: values["Job"] != "" && values["Job"] != "0",
	}
}

// ErrNoSystemd is a host on which systemd is missing, or is not PID 1.
var ErrNoSystemd = errors.New("systemctl gives no answer; RKE2 needs a host that runs systemd")

// unitsShell always asks systemd about a server, on whose state a quorum may depend.
const unitsShell = `if ` + record.AgentStillUp + `; then
	printf 'ActiveState=inactive\n\nActiveState=active\nSubState=running\nUnitFileState=enabled\nInvocationID=%s\n' "$invocation"
else
	systemctl show ` + UnitProperties + " " + rke2.ServerUnit + " " + rke2.AgentUnit + `
fi`

func parseUnits(host *Host, _ query, text string) error {
	server, agent, _ := strings.Cut(text, "\n\n")
	host.Units = map[string]Unit{rke2.ServerUnit: ParseUnit(server), rke2.AgentUnit: ParseUnit(agent)}
	if host.Units[rke2.ServerUnit].State == "" {
		return ErrNoSystemd
	}
	return nil
}

// installShell chooses the prefix for a new install as RKE2's own installer does. It sets $program to the rke2 that is there.
func installShell(q query) string {
	return fmt.Sprintf(`for tool in curl yum zypper transactional-update; do command -v $tool >/dev/null && echo "tool=$tool"; done
for unit in %[4]s %[5]s; do [ -f %[3]s/lib/systemd/system/$unit.service ] && echo "package=$unit"; done
for archive in %[6]s/rke2-images*; do [ -f "$archive" ] && printf 'archive=%%s\n' "${archive##*/}"; done
for staged in %[7]s/*; do [ -d "$staged" ] && printf 'staged=%%s\n' "${staged##*/}"; done
program=
for prefix in %[1]s %[2]s %[3]s ''; do
	if [ -z "$prefix" ]; then
		if [ -w %[1]s ] && ! mountpoint -q %[1]s; then echo prefix=%[1]s; else echo prefix=%[2]s; fi
	elif [ -x "$prefix/bin/rke2" ] && { [ $prefix = %[3]s ] || [ ! $prefix/bin/rke2 -ef %[3]s/bin/rke2 ]; }; then
		echo "prefix=$prefix"
		program=$prefix/bin/rke2
		break
	fi
done`, rke2.TarPrefix, rke2.FallbackPrefix, rke2.RPMPrefix, rke2.ServerUnit, rke2.AgentUnit,
		remote.Quote(q.data.Images()), record.StageDir)
}

func parseInstall(host *Host, _ query, text string) error {
	tools := valuesOf(text, "tool")
	host.Install = Install{
		Prefix: keyValues(text)["prefix"], Packages: valuesOf(text, "package"), Archives: valuesOf(text, "archive"), Staged: valuesOf(text, "staged"),
		HasCurl: slices.Contains(tools, "curl"), Transactional: slices.Contains(tools, "transactional-update"),
	}
	for _, manager := range []string{"yum", "zypper"} {
		if slices.Contains(tools, manager) {
			host.Install.Manager = manager
		}
	}
	return nil
}

// releaseShell follows modesShell, whose first entry is the program's.
var releaseShell = `[ -z "$program" ] || ` + record.AskRelease(`"$program"`, `"${stats%%|*}"`)

func parseRelease(host *Host, _ query, text string) error {
	host.Install.Version, _ = rke2.ParseVersionOutput(text) // a binary that cannot tell counts as none
	return nil
}

func membershipShell(q query) string {
	return fmt.Sprintf(`[ -e %s ] && echo password
[ -d %s ] && echo etcd
[ -e %s ] && echo removed
for snapshot in %s/*; do [ -e "$snapshot" ] && echo snapshots; break; done`,
		rke2.NodePasswordPath, remote.Quote(q.data.EtcdWAL()), remote.Quote(q.data.EtcdTombstone()), remote.Quote(q.data.Snapshots()))
}

func parseMembership(host *Host, _ query, text string) error {
	has := func(word string) bool { return slices.Contains(strings.Fields(text), word) }
	host.Membership = Membership{NodePassword: has("password"), EtcdData: has("etcd"), EtcdRemoved: has("removed"), Snapshots: has("snapshots")}
	return nil
}

// readRKE2 interprets RKE2's and drover's own files.
func readRKE2(host *Host, data rke2.DataDir) error {
	m := &host.Membership
	if ca := host.Files[data.ServerCA()].Content; len(ca) > 0 {
		m.Server, m.CAHash = true, rke2.CAHash(ca)
	} else if ca := host.Files[data.AgentCA()].Content; len(ca) > 0 {
		m.CAHash = rke2.CAHash(ca)
	}
	m.EtcdName = strings.TrimSpace(host.text(data.EtcdName()))
	_, m.Tokens.Server = rke2.SplitToken(host.text(data.Token()))
	if _, agent := rke2.SplitToken(host.text(data.AgentToken())); agent != m.Tokens.Server {
		m.Tokens.Agent = agent
	}

	documents := [][]byte{host.Files[rke2.ConfigPath].Content}
	for _, name := range slices.Sorted(maps.Keys(host.Files)) {
		if name == rke2.PinDropInPath {
			continue // it only spells the tokens otherwise
		}
		if extension := path.Ext(name); path.Dir(name) == rke2.ConfigDropInDir && (extension == ".yaml" || extension == ".yml") {
			documents = append(documents, host.Files[name].Content)
			if name != rke2.JoinDropInPath && name != rke2.ScheduleDropInPath {
				host.ForeignDropIns = append(host.ForeignDropIns, name)
			}
		}
	}
	host.Config, host.ConfigErr = rke2.ParseConfig(documents...)

	host.Install.Placed = record.ParseImages(host.Files[record.ImagesPath].Content)
	if file, exists := host.Files[record.Path]; exists {
		r, err := record.Parse(file.Content)
		if err != nil {
			return err
		}
		host.Record = &r
	}
	return nil
}

// ServerCAHash reads the hash of a server's CA.
func ServerCAHash(ctx context.Context, connection *remote.Host, node *spec.Node) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	ca, err := connection.Run(ctx, "cat "+remote.Quote(rke2.DataDir(node.DataDir).ServerCA()))
	return rke2.CAHash(ca), err
}
