package etcd

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
)

const requestTimeout = 5 * time.Second

// errSilent is an etcd that takes the request but does not answer, as one does that has just lost its quorum.
var errSilent = fmt.Errorf("etcd gave no answer within %s", requestTimeout)

// Host is the way to a server's loopback ports.
type Host interface {
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	shell.Runner
}

// onLoopback asks etcd at 127.0.0.1 and, if it is absent there, at ::1. RKE2 has it listen on only one of them,
// which is of the family of the first service range.
func onLoopback(ask func(address string) ([]byte, error), absent func(error) bool) ([]byte, error) {
	answer, err := ask("127.0.0.1")
	if absent(err) {
		if answer6, err6 := ask("[::1]"); !absent(err6) {
			return answer6, err6
		}
	}
	return answer, err
}

// get does not verify certificates: the request carries no secret and never leaves the host, whose key SSH has checked.
// So it also works once they have expired.
func get(ctx context.Context, host Host, url string) (status int, body []byte, err error) {
	transport := &http.Transport{DialContext: host.Dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := (&http.Client{Transport: transport, Timeout: requestTimeout}).Do(request)
	switch {
	case errors.Is(err, remote.ErrForwardingDenied):
		return getWithCurl(ctx, host, url)
	case errors.Is(err, remote.ErrUnreachable):
		return 0, nil, errors.Unwrap(err)
	case errors.Is(err, context.DeadlineExceeded):
		return 0, nil, errSilent
	case err != nil:
		return 0, nil, ErrDown
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return response.StatusCode, body, err
}

func getWithCurl(ctx context.Context, host Host, url string) (status int, body []byte, err error) {
	const notFound, timedOut = 127, 28
	output, err := host.Run(ctx, fmt.Sprintf(`curl -q -gsk --noproxy '*' -m %d -w '\n%%{http_code}' %s`,
		int(requestTimeout.Seconds()), shell.Quote(url)))
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		switch exit.Code {
		case notFound:
			return 0, nil, errors.New("sshd forbids forwarding and the host has no curl, so etcd cannot be asked; allow one or install the other")
		case timedOut:
			return 0, nil, errSilent
		}
		return 0, nil, ErrDown
	}
	if err != nil {
		return 0, nil, err
	}
	cut := bytes.LastIndexByte(output, '\n')
	status, err = strconv.Atoi(string(output[cut+1:]))
	return status, output[:max(cut, 0)], err
}
