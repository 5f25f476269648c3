package rke2

import (
	"fmt"
	"slices"
	"testing"
)

func TestImageSets(t *testing.T) {
	for _, c := range []struct {
		minor  int
		config Config
		want   string
	}{
		{34, Config{}, "[core canal]"},
		{35, Config{"cni": "multus,cilium", "ingress-controller": []string{"traefik", "ingress-nginx"}}, "[core cilium multus traefik]"},
		{36, Config{"cni": "calico", "ingress-controller": []string{"traefik", "ingress-nginx"}}, "[core calico ingress-nginx]"},
		{36, Config{"cni": "none", "ingress-controller": "none", "cloud-provider-name": "rancher-vsphere"}, "[core vsphere]"},
	} {
		if got := fmt.Sprint(ImageSets(c.config, Version{Major: 1, Minor: c.minor})); got != c.want {
			t.Errorf("1.%d with %v: got %s, want %s", c.minor, c.config, got, c.want)
		}
	}
}

func TestNodeArgsKeepFlagsWithDashes(t *testing.T) {
	config := ParseNodeArgs(`["agent","--kubelet-arg","--max-pods=200","--debug","--kubelet-arg","v=2"]`)
	if !slices.Equal(config.List("kubelet-arg"), []string{"--max-pods=200", "v=2"}) || !config.Bool("debug") || len(config) != 2 {
		t.Errorf("got %v", config)
	}
}
