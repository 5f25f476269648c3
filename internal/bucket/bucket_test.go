package bucket

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-rke2/drover/internal/rke2"
)

func settings(more rke2.Config) Settings {
	config := rke2.Config{
		"etcd-s3-bucket": "b", "etcd-s3-folder": "/prod/", "etcd-s3-access-key": "access", "etcd-s3-secret-key": "the-secret",
	}
	maps.Copy(config, more)
	return ReadSettings(config)
}

func TestAddresses(t *testing.T) {
	for want, config := range map[string]rke2.Config{
		"https://b.s3.us-east-1.amazonaws.com/k":   nil,
		"https://s3.eu-west-1.amazonaws.com/b.c/k": {"etcd-s3-region": "eu-west-1", "etcd-s3-bucket": "b.c"},
		"https://s3.us-east-1.amazonaws.com/b/k":   {"etcd-s3-bucket-lookup-type": "path"},
		"http://s3.example:9000/b/k":               {"etcd-s3-endpoint": "s3.example:9000", "etcd-s3-insecure": true},
		"https://b.s3.example/k":                   {"etcd-s3-endpoint": "s3.example", "etcd-s3-bucket-lookup-type": "dns"},
	} {
		if got := settings(config).address("k").String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// serve starts a TLS server, and returns settings that trust it.
func serve(t *testing.T, handler http.HandlerFunc) Settings {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return settings(rke2.Config{
		"etcd-s3-endpoint": server.Listener.Addr().String(), "etcd-s3-endpoint-ca": base64.StdEncoding.EncodeToString(ca),
	})
}

func direct(t *testing.T, handler http.HandlerFunc) *Bucket {
	b, err := serve(t, handler).Direct()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestListFollowsPagesAndStaysInItsFolder(t *testing.T) {
	b := direct(t, func(w http.ResponseWriter, r *http.Request) {
		keys, next := []string{"prod/", "prod/one", "prod/.metadata/one", "prod-2/other", "prod/.."}, "a+b/c="
		if r.FormValue("continuation-token") == next {
			keys, next = []string{"prod/two"}, ""
		}
		fmt.Fprintf(w, "<ListBucketResult><NextContinuationToken>%s</NextContinuationToken>", next)
		for _, key := range keys {
			fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>7</Size><LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>", key)
		}
		fmt.Fprint(w, "</ListBucketResult>")
	})
	objects, err := b.List(t.Context())
	if err != nil || len(objects) != 2 || objects[0].Name != "one" || objects[1].Name != "two" || objects[1].Size != 7 {
		t.Errorf("listed %v, %v", objects, err)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	status, body := 0, ""
	b := direct(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{403, "<Error><Code>AccessDenied</Code><Message>No.</Message></Error>", "list s3://b/prod: AccessDenied: No."},
		{501, "<html>a proxy</html>", "list s3://b/prod: 501 Not Implemented"},
		{200, "<html>a login page</html>", "ListBucketResult"},
	} {
		status, body = c.status, c.body
		if _, err := b.List(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	status, body = 404, "<Error><Code>NoSuchKey</Code></Error>"
	if b.Download(t.Context(), "gone", io.Discard) == nil || b.Delete(t.Context(), "gone") != nil {
		t.Error("a missing object must fail a download, and not a deletion")
	}
}

func TestWithoutKeysTheEnvironmentsAreTaken(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	if _, err := (&Bucket{Settings: ReadSettings(nil)}).List(t.Context()); !errors.Is(err, ErrNoKeys) {
		t.Errorf("got %v", err)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "own")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "own-secret")
	if own, configured := ReadSettings(nil).Keys.AccessKeyID, settings(nil).Keys.AccessKeyID; own != "own" || configured != "access" {
		t.Errorf("took %q and %q", own, configured)
	}
}

func TestCurlGetsHeadersAsText(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	const hostile = `a "b" \ $(c) 'd'`
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Method, r.Header.Get("X-Test")) })
	request := httptest.NewRequest(http.MethodDelete, s.address("k").String(), nil)
	request.Header.Set("X-Test", hostile)
	shell := exec.Command("sh", "-c", hostCurl{Settings: s}.script(request))
	shell.Env = append(shell.Environ(), "no_proxy=*")
	if output, err := shell.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "DELETE"+hostile) {
		t.Errorf("%v: %s", err, output)
	}
}

func TestDownloadGoesOnAfterAnAnswerBreaksOff(t *testing.T) {
	answers := make(chan string, 3)
	for _, answer := range []string{"0123", "01", "0123456789"} {
		answers <- answer
	}
	b := direct(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, <-answers)
	})
	var got strings.Builder
	if err := b.Download(t.Context(), "one", &got); err != nil || got.String() != "0123456789" {
		t.Errorf("got %q, %v", &got, err)
	}
}

func TestOnlyFailuresThatPassAreTriedAgain(t *testing.T) {
	for status, wantTries := range map[int]int32{500: 2, 502: 2, 503: 2, 429: 2, 403: 1, 404: 1} {
		var tries atomic.Int32
		b := direct(t, func(w http.ResponseWriter, _ *http.Request) {
			if tries.Add(1) == 1 {
				w.WriteHeader(status)
			}
			fmt.Fprint(w, "body")
		})
		var got strings.Builder
		err := b.Download(t.Context(), "one", &got)
		if again := wantTries > 1; tries.Load() != wantTries || (err == nil) != again || (got.String() == "body") != again {
			t.Errorf("after a %d: %d tries gave %q, %v", status, tries.Load(), &got, err)
		}
	}
}

func TestTheProxyNonePassesByTheEnvironments(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the proxy was asked") }))
	defer proxy.Close()
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "body") })
	s.Proxy = "none"
	b, err := s.Direct()
	if err != nil || b.Transport.(*http.Transport).Proxy != nil {
		t.Fatalf("this machine would use a proxy: %v", err)
	}
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	shell := exec.Command("sh", "-c", hostCurl{Settings: s}.script(httptest.NewRequest(http.MethodGet, s.address("k").String(), nil)))
	shell.Env = append(shell.Environ(), "no_proxy=", "NO_PROXY=", "https_proxy="+proxy.URL)
	if output, err := shell.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "body") {
		t.Errorf("%v: %s", err, output)
	}
}
