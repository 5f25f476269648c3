// Command rke2 is the lab's stand-in for RKE2.
package main

import (
	"context"
	"crypto/sha1"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
	"github.com/drover-rke2/drover/e2e/standin/agent"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/server"
)

// command is what one or two words on the command line select.
type command struct {
	// parse is a Flags' Load if the command reads config.yaml, and else its Parse.
	parse func(args []string) (config.Values, error)
	run   func(context.Context, config.Values) error
}

func commands(release catalog.Release) map[string]command {
	onNode := func(role string, run func(context.Context, *agent.Node) error) func(context.Context, config.Values) error {
		return func(ctx context.Context, settings config.Values) error {
			node, err := agent.NewNode(role, settings, release)
			if err != nil {
				return err
			}
			return run(ctx, node)
		}
	}
	list := command{config.Snapshot.With("output|o=table").Load, listSnapshots}
	return map[string]command{
		"server": {config.Server(release).Load, onNode("server", server.Run)},
		"agent":  {config.Agent.Load, onNode("agent", agent.Run)},

		"etcd-snapshot save":   {config.Snapshot.Load, saveSnapshot},
		"etcd-snapshot delete": {config.Snapshot.Load, deleteSnapshots},
		"etcd-snapshot prune":  {config.Snapshot.Load, pruneSnapshots},
		"etcd-snapshot ls":     list,
		"etcd-snapshot list":   list,
		"etcd-snapshot l":      list,

		"certificate check":           {certificateFlags.With("output|o=text").Parse, checkCertificates},
		"certificate rotate":          {certificateFlags.Parse, rotateCertificates},
		"certificate rotate-ca":       {clientFlags.With("path").WithSwitches("force").Parse, rotateAuthorities},
		"token create":                {config.Common.With("ttl=24h description").Parse, createToken},
		"token rotate":                {clientFlags.With("new-token").Parse, rotateToken},
		"secrets-encrypt status":      {clientFlags.With("output|o").Parse, encryptionStatus},
		"secrets-encrypt rotate-keys": {clientFlags.Parse, rotateKeys},
	}
}

func main() {
	release, err := catalog.Running()
	if err != nil {
		logrus.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err = run(ctx, release, os.Args[1:])
	interrupted := ctx.Err() != nil
	stop()
	switch shutdown, isShutdown := errors.AsType[agent.Shutdown](err); {
	case interrupted:
		logrus.Info("Shutdown request received")
	case isShutdown && release.WrapsShutdown:
		logrus.Errorf("Shutdown request received: %v", shutdown)
	case err != nil:
		logrus.Fatalf("Error: %v", err)
	}
}

func run(ctx context.Context, release catalog.Release, args []string) error {
	if len(args) > 0 && slices.Contains([]string{"--version", "-version", "-v"}, args[0]) {
		fmt.Printf("rke2 version %s (%x)\ngo version %s X:boringcrypto\n", release.Version, sha1.Sum([]byte(release.Version)), runtime.Version())
		return nil
	}
	known := commands(release)
	for words := min(2, len(args)); words > 0; words-- {
		chosen, ok := known[strings.Join(args[:words], " ")]
		if !ok {
			continue
		}
		settings, err := chosen.parse(args[words:])
		if errors.Is(err, flag.ErrHelp) {
			break
		}
		if err != nil {
			return err
		}
		if err := redirectLog(settings); err != nil {
			return err
		}
		return chosen.run(ctx, settings)
	}
	if len(args) > 0 && args[0] != "help" && !slices.Contains(args, "-h") && !slices.Contains(args, "--help") {
		return fmt.Errorf("No help topic for '%s'", args[0])
	}
	fmt.Printf("The lab's stand-in for RKE2.\n\nCOMMANDS:\n   %s\n", strings.Join(slices.Sorted(maps.Keys(known)), "\n   "))
	return nil
}

// redirectLog sends everything that a command prints to the file that the key log names.
func redirectLog(settings config.Values) error {
	if settings.String("log") == "" {
		return nil
	}
	file, err := os.OpenFile(settings.String("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	os.Stdout = file
	if logrus.SetOutput(file); settings.Bool("alsologtostderr") {
		logrus.SetOutput(io.MultiWriter(file, os.Stderr))
	}
	return nil
}
