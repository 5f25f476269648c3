package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// canSnapshot reports whether RKE2 runs on a healthy etcd member, since the snapshot command is only its client.
func (n *node) canSnapshot() bool {
	return n.standing == member && n.host.Etcd.OK && n.unit().Active()
}

// snapshotFolder is where the snapshots that operations take are kept on the operator's machine.
func (s *survey) snapshotFolder() string {
	return filepath.Join(s.cluster.Local.ArtifactsDir, "snapshots", observe.ID(s.caHash()))
}

// snapshotTask takes a snapshot on source, and keeps it on the operator's machine too. name begins the file's name.
func (s *survey) snapshotTask(source *node, name, reason string) Task {
	return Task{
		Kind: KindSnapshot, Host: source.Host, Title: "take a snapshot, and copy it with the token to " + s.snapshotFolder(),
		Reasons: []string{reason},
		action:  takeSnapshot{snapshotSource: source.snapshotSource(), name: name, folder: s.snapshotFolder()},
	}
}

// snapshotSource is a server that has snapshots.
type snapshotSource struct {
	host, binary, dir string
	data              rke2.DataDir
}

func (n *node) snapshotSource() snapshotSource {
	data := n.dataOnHost()
	return snapshotSource{
		host: n.Host, binary: path.Join(n.host.Install.Prefix, "bin/rke2"), data: data,
		dir: cmp.Or(n.host.Config.Text("etcd-snapshot-dir"), data.Snapshots()),
	}
}

// DataOnHost is the data folder that a host which has answered uses.
func DataOnHost(wanted *spec.Node, host *observe.Host) rke2.DataDir {
	return (&node{Node: wanted, host: host}).dataOnHost()
}

// dataOnHost is the data folder that the host uses, whatever the inventory says by now.
func (n *node) dataOnHost() rke2.DataDir {
	if _, configured := n.host.Files[rke2.ConfigPath]; configured && n.host.ConfigErr == nil {
		return rke2.DataDir(cmp.Or(n.host.Config.Text("data-dir"), rke2.DefaultDataDir))
	}
	return rke2.DataDir(n.DataDir)
}

var snapshotSaved = regexp.MustCompile(`Snapshot ([^\s/"]+) saved\.`)

// save returns the new snapshot's path on the host. RKE2 exits with 0 after a failed dump, so only the name and the file count.
func (s snapshotSource) save(ctx context.Context, env *Env, name string) (string, error) {
	output, err := env.run(ctx, s.host, slowScriptTimeout,
		fmt.Sprintf("%s etcd-snapshot save --name %s 2>&1 || :", remote.Quote(s.binary), remote.Quote(name)))
	if err != nil {
		return "", err
	}
	match := snapshotSaved.FindStringSubmatch(output)
	if match == nil {
		output = strings.TrimSpace(output)
		return "", fmt.Errorf("RKE2 saved no snapshot: %s\nLook at the free space in %s, and at 'journalctl -u %s'.",
			rke2.LogMessage(output[strings.LastIndexByte(output, '\n')+1:]), s.dir, rke2.ServerUnit)
	}
	file := path.Join(s.dir, match[1])
	if _, err := env.run(ctx, s.host, scriptTimeout, "test -s "+remote.Quote(file)); err != nil {
		return "", fmt.Errorf("RKE2 names the snapshot %s, but it is missing or empty: %w", file, err)
	}
	return file, nil
}

// keep copies a snapshot into a folder on the operator's machine, with the token without which it cannot be restored.
func (s snapshotSource) keep(ctx context.Context, env *Env, file, folder string) error {
	ctx, cancel := context.WithTimeout(ctx, slowScriptTimeout)
	defer cancel()
	token, err := env.run(ctx, s.host, scriptTimeout, "cat "+remote.Quote(s.data.Token()))
	if err != nil || strings.TrimSpace(token) == "" {
		return errors.Join(fmt.Errorf("the token cannot be read from %s", s.data.Token()), err)
	}
	to := filepath.Join(folder, path.Base(file))
	if err := localfile.Write(to+".token", 0o600, []byte(token)); err != nil {
		return err
	}
	return localfile.Stream(to, 0o600, func(w io.Writer) error { return env.Hosts[s.host].Download(ctx, file, w) })
}

type takeSnapshot struct {
	snapshotSource
	name, folder string
}

func (t takeSnapshot) run(ctx context.Context, env *Env, report reporter) error {
	file, err := t.save(ctx, env, t.name)
	if err != nil {
		return err
	}
	report.say("copying " + path.Base(file))
	return t.keep(ctx, env, file, t.folder)
}
