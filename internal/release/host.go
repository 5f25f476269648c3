package release

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// FromHost makes requests with a host's curl, so they take the way that the host's downloads will.
type FromHost struct {
	Host  *remote.Host
	Proxy spec.Proxy
	// CAs is PEM that the host may not trust yet, as a plan comes before any change.
	CAs string
}

func (g FromHost) Get(ctx context.Context, url string, followRedirects bool) (Response, error) {
	flags := `--max-time 60 --retry 3 --retry-max-time 60 -w '\n%{http_code} %{redirect_url}'`
	if followRedirects {
		flags += " -L"
	}
	request := `printf '%s\n' ` + shell.Quote(remote.CurlOption("url", url)) // it may hold a password, so it goes in on stdin
	output, err := g.Host.Run(ctx,
		prepare.ExportProxy(g.Proxy)+prepare.TrustMeanwhile(g.CAs)+request+" | curl -q -sS -g --connect-timeout 15 "+flags+" -K -")
	if err != nil {
		return Response{}, err
	}
	cut := bytes.LastIndexByte(output, '\n')
	status, location, _ := strings.Cut(string(output[cut+1:]), " ")
	code, err := strconv.Atoi(status)
	if err != nil {
		return Response{}, fmt.Errorf("curl gave no status: %w", err)
	}
	return Response{Status: code, Location: location, Body: output[:max(cut, 0)]}, nil
}
