package release

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// site answers from a table, and with 404 otherwise.
type site map[string]Response

func (s site) Get(_ context.Context, url string, _ bool) (Response, error) {
	if response, found := s[url]; found {
		return response, nil
	}
	return Response{Status: http.StatusNotFound}, nil
}

var sumFile = Response{Status: http.StatusOK, Body: []byte(strings.Repeat("a", 64) + "  rke2.linux-amd64.tar.gz\n")}

var mirror = site{
	"c/stable":                               {Status: http.StatusFound, Location: "https://example.org/tag/v1.34.3+rke2r3"},
	"a/v1.33.4%2Brke2r1/sha256sum-amd64.txt": sumFile,
	"a/v1.33.4%2Brke2r2/sha256sum-amd64.txt": sumFile,
	"a/v1.33.5%2Brke2r3/sha256sum-amd64.txt": {Status: http.StatusBadGateway},
	"a/v1.33.5%2Brke2r1/sha256sum-amd64.txt": sumFile,
}

func TestResolve(t *testing.T) {
	kubernetes := func(patch int) rke2.Version { return rke2.Version{Major: 1, Minor: 33, Patch: patch} }
	for want, wanted := range map[string]spec.Release{
		"v1.34.3+rke2r3":   {Channel: "stable"},
		"names no release": {Channel: "stabel"},
		"v1.33.4+rke2r2":   {Kubernetes: kubernetes(4)},
		"HTTP 502":         {Kubernetes: kubernetes(5)}, // an older revision must not win by a passing fault
		"no RKE2 release":  {Kubernetes: kubernetes(6)},
	} {
		wanted.ChannelURL, wanted.ArtifactURL = "c", "a"
		version, err := Resolve(t.Context(), mirror, wanted, "amd64")
		if (err == nil && version.String() != want) || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("got %s, %v; want %s", version, err, want)
		}
	}
}
