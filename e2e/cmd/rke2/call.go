package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/e2e/standin/access"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
)

// clientFlags belong to the commands that call a supervisor and do not read config.yaml.
var clientFlags = config.Common.With("server|s=https://127.0.0.1:9345@RKE2_URL token|t@RKE2_TOKEN")

// supervisorCall is a request as the user server. Without a token it takes the one in the data directory.
type supervisorCall struct {
	url, token string
	data       disk.Data
	patience   time.Duration
}

func callFor(settings config.Values) supervisorCall {
	return supervisorCall{settings.String("server"), settings.String("token"), settings.Data(), 70 * time.Second}
}

func (c supervisorCall) do(ctx context.Context, method, path string, body, answer any) (err error) {
	if c.token == "" {
		if c.token, err = disk.Text(c.data.Server("token")); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	supervisor, err := access.Connect(ctx, c.url, c.token, "server")
	if err != nil {
		return err
	}
	if err := supervisor.Call(ctx, method, path, body, answer); err != nil {
		return fmt.Errorf("see server log for details: %w", err)
	}
	return nil
}

func printAs(format string, value any) (err error) {
	var content []byte
	switch format {
	case "json":
		content, err = json.MarshalIndent(value, "", "    ")
		content = append(content, '\n')
	case "yaml":
		content, err = yaml.Marshal(value)
	default:
		return errors.New("invalid output format: " + format)
	}
	_, writeErr := os.Stdout.Write(content)
	return errors.Join(err, writeErr)
}
