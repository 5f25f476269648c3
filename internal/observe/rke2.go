package observe

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/record"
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

func parseUnits(host *Host, _ query, text string) error {
	server, agent, _ := strings.Cut(text, "\n\n")
	host.Units = map[string]Unit{rke2.ServerUnit: ParseUnit(server), rke2.AgentUnit: ParseUnit(agent)}
	if host.Units[rke2.ServerUnit].State == "" {
		return ErrNoSystemd
	}
	return nil
}

func parseInstall(host *Host, _ query, text string) error {
	tools := valuesOf(text, "tool")
	host.Install = Install{
		Prefix: keyValues(text)["prefix"], Packages: valuesOf(text, "package"), Archives: valuesOf(text, "archive"),
		Staged:  valuesOf(text, "staged"),
		HasCurl: slices.Contains(tools, "curl"), Transactional: slices.Contains(tools, "transactional-update"),
	}
	for _, manager := range []string{"yum", "zypper"} {
		if slices.Contains(tools, manager) {
			host.Install.Manager = manager
		}
	}
	return nil
}

func parseRelease(host *Host, _ query, text string) error {
	host.Install.Version, _ = rke2.ParseVersionOutput(text) // a binary that cannot tell counts as none
	return nil
}

func parseMembership(host *Host, _ query, text string) error {
	has := func(word string) bool { return slices.Contains(strings.Fields(text), word) }
	host.Membership = Membership{
		NodePassword: has("password"), EtcdData: has("etcd"), EtcdRemoved: has("removed"), Snapshots: has("snapshots"),
	}
	if has("unused") {
		host.PlacedCAs = ca.Files{}
	}
	return nil
}

// readRKE2 interprets RKE2's and drover's own files.
func readRKE2(host *Host, data rke2.DataDir) error {
	takePlacedCAs(host, data)
	m := &host.Membership
	if ca := host.Files[data.ServerCA()].Content; len(ca) > 0 {
		m.Server, m.Identity = true, identity.OfCA(ca)
	} else if ca := host.Files[data.AgentCA()].Content; len(ca) > 0 {
		m.Identity = identity.OfCA(ca)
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

func ServerIdentity(ctx context.Context, connection Runner, node *spec.Node) (identity.Cluster, error) {
	ca, err := ReadServerCA(ctx, connection, node)
	return identity.OfCA(ca), err
}

func ReadServerCA(ctx context.Context, connection Runner, node *spec.Node) ([]byte, error) {
	return readOnly(connection).ask(ctx, "file", rke2.DataDir(node.DataDir).ServerCA())
}
