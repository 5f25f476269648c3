package etcd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

const (
	gatewayURL = "https://%s:%d/v3/%s"
	// After these exit codes nothing has been sent.
	curlCannotConnect, curlMissing = 7, 127
)

// ErrNoGateway means that the host has no curl, or its etcd no HTTP API. A request that timed out or broke off is another error.
var ErrNoGateway = errors.New("etcd's HTTP API cannot be asked")

// Gateway is etcd's JSON API on one server. It is asked with curl on that server, so the client's key stays there.
type Gateway struct {
	Host Host
	Data rke2.DataDir
	// patience is zero for a request that is answered at once.
	patience time.Duration
}

// RemoveMember takes a member out of the cluster. etcd refuses if too few of the others are connected.
func (g Gateway) RemoveMember(ctx context.Context, id uint64) error {
	return g.post(ctx, "cluster/member/remove", fmt.Sprintf(`{"ID":"%d"}`, id), &struct{}{})
}

// MoveMember changes the address at which its peers look for a member.
func (g Gateway) MoveMember(ctx context.Context, id uint64, address netip.Addr) error {
	request := fmt.Sprintf(`{"ID":"%d","peerURLs":["https://%s"]}`, id, netip.AddrPortFrom(address, rke2.EtcdPeerPort))
	return g.post(ctx, "cluster/member/update", request, &struct{}{})
}

// StepDown hands the leadership to successor if this member has it, which spares the cluster an election.
func (g Gateway) StepDown(ctx context.Context, successor uint64) error {
	if space, err := g.Space(ctx); err != nil || space.Leader != space.Member {
		return err
	}
	return g.post(ctx, "maintenance/transfer-leadership", fmt.Sprintf(`{"targetID":"%d"}`, successor), &struct{}{})
}

func (g Gateway) Has(ctx context.Context, key string) (bool, error) {
	var answer struct{ Count string }
	err := g.post(ctx, "kv/range", fmt.Sprintf(`{"key":"%s","count_only":true}`, base64.StdEncoding.EncodeToString([]byte(key))), &answer)
	return answer.Count != "" && answer.Count != "0", err
}

func (g Gateway) post(ctx context.Context, path, request string, answer any) error {
	output, err := onLoopback(func(address string) ([]byte, error) {
		return g.Host.Run(ctx,
			fmt.Sprintf("cd %s && curl -q -gsS --noproxy '*' -m %g --cacert server-ca.crt --cert ./client.crt --key ./client.key -d %s %s",
				shell.Quote(g.Data.EtcdTLS()), max(g.patience, 20*time.Second).Seconds(), shell.Quote(request),
				shell.Quote(fmt.Sprintf(gatewayURL, address, rke2.EtcdGatewayPort, path))))
	}, func(err error) bool {
		exit, exited := errors.AsType[*remote.ExitError](err)
		return exited && exit.Code == curlCannotConnect
	})
	if exit, exited := errors.AsType[*remote.ExitError](err); exited && (exit.Code == curlCannotConnect || exit.Code == curlMissing) {
		return fmt.Errorf("%w: %w", ErrNoGateway, err)
	}
	if err != nil {
		return err
	}
	var failure struct{ Message, Error string }
	if bytes.HasPrefix(output, []byte("404 ")) {
		return fmt.Errorf("%w: it answers %.80q", ErrNoGateway, bytes.TrimSpace(output))
	}
	if json.Unmarshal(output, &failure) != nil {
		return fmt.Errorf("etcd answers %.80q", bytes.TrimSpace(output))
	}
	if message := cmp.Or(failure.Message, failure.Error); message != "" {
		return errors.New(message)
	}
	return json.Unmarshal(output, answer)
}

// ReadExternal returns a key's value in the external etcd that a server's config names, or nothing if it lacks the key.
func ReadExternal(ctx context.Context, host Host, config rke2.Config, key string) ([]byte, error) {
	options := []string{remote.CurlOption("data", fmt.Sprintf(`{"key":"%s"}`, base64.StdEncoding.EncodeToString([]byte(key))))}
	for option, setting := range map[string]string{"cacert": "datastore-cafile", "cert": "datastore-certfile", "key": "datastore-keyfile"} {
		if file := config.Text(setting); file != "" {
			options = append(options, remote.CurlOption(option, file))
		}
	}
	var failures []error
	for _, endpoint := range config.Words("datastore-endpoint") {
		request := append(slices.Clip(options), remote.CurlOption("url", strings.TrimSuffix(endpoint, "/")+"/v3/kv/range"))
		output, err := host.Run(ctx, "printf '%s\\n' "+shell.Quote(strings.Join(request, "\n"))+" | curl -q -fgsS -m 10 -K -")
		var answer struct{ Kvs []struct{ Value []byte } }
		if err == nil {
			err = json.Unmarshal(output, &answer)
		}
		switch {
		case err != nil:
			failures = append(failures, err)
		case len(answer.Kvs) == 0:
			return nil, nil
		default:
			return answer.Kvs[0].Value, nil
		}
	}
	return nil, errors.Join(failures...)
}
