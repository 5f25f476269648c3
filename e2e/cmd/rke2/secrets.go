package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/server"
)

func encryptionStatus(ctx context.Context, settings config.Values) error {
	var status server.EncryptionStatus
	if err := callFor(settings).do(ctx, http.MethodGet, "/v1-rke2/encrypt/status", nil, &status); err != nil {
		return err
	}
	if strings.EqualFold(settings.String("output"), "json") {
		return printAs("json", status)
	}
	hashes := status.HashError
	if status.HashMatch {
		hashes = "All hashes match"
	}
	fmt.Printf("Encryption Status: Enabled\nCurrent Rotation Stage: %s\nServer Encryption Hashes: %s\n\n", status.Stage, hashes)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Active\tKey Type\tName\n------\t--------\t----\n *\t%s\n", strings.Replace(status.ActiveKey, " ", "\t", 1))
	for _, key := range status.InactiveKeys {
		fmt.Fprintf(table, "\t%s\n", strings.Replace(key, " ", "\t", 1))
	}
	return table.Flush()
}

func rotateKeys(ctx context.Context, settings config.Values) error {
	if err := callFor(settings).do(ctx, http.MethodPut, "/v1-rke2/encrypt/config",
		map[string]string{"stage": "rotate_keys"}, nil); err != nil {
		return err
	}
	fmt.Println("keys rotated, reencryption finished")
	return nil
}
