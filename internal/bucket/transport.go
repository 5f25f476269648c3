package bucket

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	connectTimeout = 15 * time.Second
	stallTimeout   = time.Minute
)

// Through reaches the bucket with a server's curl, and so by RKE2's own way: its network, names, proxy and CA file.
func (s Settings) Through(host *remote.Host, proxy spec.Proxy) *Bucket {
	return &Bucket{s, hostCurl{s, host, proxy}}
}

// Direct reaches the bucket from the operator's machine, for when no server is left.
func (s Settings) Direct() (*Bucket, error) {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		//nolint:gosec // the user's etcd-s3-skip-ssl-verify
		TLSClientConfig: &tls.Config{InsecureSkipVerify: s.SkipVerify}, TLSHandshakeTimeout: connectTimeout,
		ResponseHeaderTimeout: stallTimeout, DisableKeepAlives: true, DisableCompression: true,
	}
	if s.Proxy == noProxy {
		transport.Proxy = nil
	} else if s.Proxy != "" {
		proxy, err := url.Parse(s.Proxy)
		if err != nil {
			return nil, errors.New("the bucket's proxy is not a URL")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	ca := []byte(s.CA)
	if s.CAFile != "" {
		var err error
		if ca, err = os.ReadFile(s.CAFile); err != nil {
			return nil, fmt.Errorf("the bucket's CA is a file on the servers: %w\nCopy it to the same path on this machine.", err)
		}
	}
	if len(ca) > 0 {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("the bucket's CA holds no certificate")
		}
	}
	return &Bucket{s, transport}, nil
}

// hostCurl has curl print the response as it came, headers and all. The host sees a signature, and no secret key.
type hostCurl struct {
	Settings
	host  *remote.Host
	proxy spec.Proxy
}

func (c hostCurl) RoundTrip(request *http.Request) (*http.Response, error) {
	process, err := c.host.Start(request.Context(), c.script(request))
	if err != nil {
		return nil, err
	}
	_ = process.Stdin.Close() // the script reads nothing, and cannot end before its input does
	output := bufio.NewReaderSize(process.Stdout, 1<<16)
	if _, err := output.Peek(1); err != nil {
		return nil, fmt.Errorf("from %s: %w", c.host.Name(), cmp.Or(process.Wait(), err))
	}
	response, err := http.ReadResponse(output, request)
	if err != nil {
		return nil, errors.Join(err, process.Close())
	}
	response.Body = curlBody{response.Body, process}
	return response, nil
}

// curlBody adds curl's own complaint to an answer that breaks off.
type curlBody struct {
	body io.Reader
	*remote.Process
}

func (b curlBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.Join(err, b.Wait())
	}
	return n, err
}

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

func (c hostCurl) script(request *http.Request) string {
	options := []string{remote.CurlOption("url", request.URL.String()), remote.CurlOption("request", request.Method)}
	for name := range request.Header {
		options = append(options, remote.CurlOption("header", name+": "+request.Header.Get(name)))
	}
	if request.Method == http.MethodHead {
		options = append(options, "head")
	}
	if c.Proxy == noProxy {
		options = append(options, remote.CurlOption("noproxy", "*"))
	} else if c.Proxy != "" {
		options = append(options, remote.CurlOption("proxy", c.Proxy), remote.CurlOption("noproxy", ""))
	}
	if c.CAFile != "" {
		options = append(options, remote.CurlOption("cacert", c.CAFile))
	}
	if c.SkipVerify {
		options = append(options, "insecure")
	}
	return prepare.ExportProxy(c.proxy) + script("request", shell.Vars{
		"request": options, "ca": c.CA, "connect_seconds": int(connectTimeout.Seconds()), "stall_seconds": int(stallTimeout.Seconds()),
	})
}
