package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/drover-rke2/drover/e2e/standin/bootstrap"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/pki"
)

var certificateFlags = config.Common.WithLists("service|s")

// checkCertificates succeeds however bad the certificates are, and even if there are none.
func checkCertificates(_ context.Context, settings config.Values) error {
	stems, err := pki.Stems(settings.Data(), settings.List("service")...)
	if err != nil {
		return err
	}
	reports := pki.Check(stems)
	switch format := settings.String("output"); format {
	case "text":
		for _, report := range reports {
			level, isBad := map[string]logrus.Level{
				"WARNING": logrus.WarnLevel, "EXPIRED": logrus.ErrorLevel, "NOT YET VALID": logrus.ErrorLevel,
			}[report.Status]
			if !isBad {
				level = logrus.InfoLevel
			}
			logrus.StandardLogger().Log(level, report)
		}
		return nil
	case "table":
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
		fmt.Fprint(table, "\nFILENAME\tSUBJECT\tUSAGES\tEXPIRES\tRESIDUAL TIME\tSTATUS\n"+
			"--------\t-------\t------\t-------\t-------------\t------\n")
		for _, r := range reports {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.Filename, r.Subject, strings.Join(r.Usages, ","),
				r.ExpiryTime.Format("Jan 02, 2006 15:04 MST"), duration.HumanDuration(r.ResidualTime), r.Status)
		}
		return table.Flush()
	default:
		return printAs(format, struct{ Certificates []pki.Report }{reports})
	}
}

// rotateCertificates only moves files away. The next start makes new ones.
func rotateCertificates(_ context.Context, settings config.Values) error {
	data := settings.Data()
	if err := os.WriteFile(data.ForceRestart(), nil, 0o600); err != nil {
		return err
	}
	stems, err := pki.Stems(data, settings.List("service")...)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("tls-%d", time.Now().Unix())
	backup := data.Agent(name)
	if disk.Exists(data.Server()) {
		backup = data.Server(name)
	}
	for _, stem := range stems {
		for _, file := range []string{stem + ".crt", stem + ".key"} {
			kept := filepath.Join(backup, strings.TrimPrefix(strings.TrimPrefix(file, data.TLS("")), data.Agent()))
			if err := errors.Join(os.MkdirAll(filepath.Dir(kept), 0o700), os.Rename(file, kept)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	logrus.Infof("Successfully backed up certificates to %s, please restart rke2 server or agent to rotate certificates", backup)
	return nil
}

func rotateAuthorities(ctx context.Context, settings config.Values) error {
	if !settings.IsSet("path") {
		return errors.New(`Required flag "path" not set`)
	}
	update, err := bootstrap.Read(settings.String("path"))
	if err != nil {
		return err
	}
	if err := callFor(settings).do(ctx, http.MethodPut, fmt.Sprintf("/v1-rke2/cert/cacerts?force=%t", settings.Bool("force")),
		update, nil); err != nil {
		return err
	}
	fmt.Println("certificates saved to datastore")
	return nil
}
