package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/snapshots"
)

func askForSnapshots(ctx context.Context, settings config.Values, request snapshots.Request, answer any) error {
	patience := 2 * time.Minute
	if request.S3 != nil {
		patience += request.S3.Timeout
	}
	call := supervisorCall{settings.String("etcd-server"), settings.String("etcd-token"), settings.Data(), patience}
	return call.do(ctx, http.MethodPost, "/db/snapshot", request, answer)
}

func saveSnapshot(ctx context.Context, settings config.Values) error {
	if len(settings.Positional) > 0 {
		return errors.New("this command does not take any arguments")
	}
	request := snapshots.NewRequest("save", settings, settings.String("name"))
	request.Retention = 0
	var result snapshots.Result
	err := askForSnapshots(ctx, settings, request, &result)
	for _, name := range result.Created {
		logrus.Infof("Snapshot %s saved.", name)
	}
	return err
}

func removeSnapshots(ctx context.Context, settings config.Values, operation string, names ...string) ([]string, error) {
	var result snapshots.Result
	err := askForSnapshots(ctx, settings, snapshots.NewRequest(operation, settings, names...), &result)
	for _, name := range result.Deleted {
		logrus.Infof("Snapshot %s deleted.", name)
	}
	return result.Deleted, err
}

func pruneSnapshots(ctx context.Context, settings config.Values) error {
	_, err := removeSnapshots(ctx, settings, "prune", settings.String("name"))
	return err
}

func deleteSnapshots(ctx context.Context, settings config.Values) error {
	if len(settings.Positional) == 0 {
		return errors.New("no snapshots given for removal")
	}
	deleted, err := removeSnapshots(ctx, settings, "delete", settings.Positional...)
	for _, name := range settings.Positional {
		if err == nil && !slices.Contains(deleted, name) {
			logrus.Warnf("Snapshot %s not found.", name)
		}
	}
	return err
}

func listSnapshots(ctx context.Context, settings config.Values) error {
	var list snapshots.List
	if err := askForSnapshots(ctx, settings, snapshots.NewRequest("list", settings), &list); err != nil {
		return err
	}
	if format := settings.String("output"); format != "table" {
		return printAs(format, list)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table, "Name\tLocation\tSize\tCreated")
	for _, file := range list.Items {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n",
			file.Spec.SnapshotName, file.Spec.Location, file.Status.Size.Value(), file.Status.CreationTime.Format(time.RFC3339))
	}
	return table.Flush()
}
