package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/e2e/internal/cache"
	"github.com/drover-rke2/drover/e2e/registry"
	"github.com/drover-rke2/drover/e2e/release"
)

const (
	registryAddress     = gateway + ":443"
	registryCertificate = "registry.crt"
	registryKey         = "registry.key"
)

// Real is what a lab needs to run real RKE2.
type Real struct {
	// Stores hold the images of all releases, and BusyBox.
	Stores []string `json:"stores"`
	// Images has each release's, for the list that a release server offers and a downloaded folder lacks.
	Images map[string][]string `json:"images"`
	// CNI is the smallest network plugin of which the newest release has an archive, or empty.
	CNI string `json:"cni"`
}

// setupReal unpacks the image archives of a folder of releases into the cache.
func setupReal(dir string, progress io.Writer) (*Real, error) {
	versions, err := release.Versions(dir)
	if err != nil {
		return nil, err
	}
	found := Real{Images: map[string][]string{}}
	for _, version := range versions {
		archives, err := release.Archives(dir, version)
		if err != nil {
			return nil, err
		}
		for _, archive := range archives {
			store, err := unpacked(archive, progress)
			if err != nil {
				return nil, err
			}
			images, err := registry.Images(store)
			if err != nil {
				return nil, err
			}
			found.Stores, found.Images[version] = append(found.Stores, store), append(found.Images[version], images...)
		}
		found.CNI = smallestCNI(archives)
	}
	busybox, err := Packages("busybox-static")
	if err != nil {
		return nil, err
	}
	workload, err := cache.Dir("workload", cache.Key(busybox), func(store string) error { return registry.BuildWorkload(busybox, store) })
	found.Stores = append(found.Stores, workload)
	return &found, err
}

func unpacked(archive string, progress io.Writer) (string, error) {
	info, err := os.Stat(archive)
	if err != nil {
		return "", err
	}
	return cache.Dir("images", cache.Key(archive, fmt.Sprint(info.Size(), info.ModTime().UnixNano())), func(store string) error {
		fmt.Fprintf(progress, "lab: unpacking %s into the cache (once)\n", archive)
		return registry.Unpack(archive, store)
	})
}

func smallestCNI(archives []string) string {
	for _, cni := range []string{"flannel", "canal", "calico", "cilium"} {
		if slices.ContainsFunc(archives, func(path string) bool { return strings.HasPrefix(filepath.Base(path), "rke2-images-"+cni+".") }) {
			return cni
		}
	}
	return ""
}

// HasIPVS reports whether the machine's kernel, which the nodes share and cannot load modules into, has IPVS.
func HasIPVS() bool { return exists("/proc/net/ip_vs") }

// limits are the variables that keep a cluster to what the releases and the kernel have.
func (r *Real) limits() map[string]string {
	vars := map[string]string{}
	if r.CNI != "" {
		vars["kube_network_plugin"] = r.CNI
	}
	for _, images := range r.Images {
		if !slices.ContainsFunc(images, func(image string) bool { return strings.Contains(image, "dns-node-cache") }) {
			vars["enable_nodelocaldns"] = "false"
		}
	}
	if !HasIPVS() {
		vars["kube_proxy_mode"] = "iptables"
	}
	return vars
}

// writeRegistryKeys makes the certificate under which the lab's own nodes take its registry for Docker Hub.
func (l *Lab) writeRegistryKeys() error {
	certificate, key, err := SelfSigned(registry.Names...)
	return errors.Join(err, writeFile(l.path(registryCertificate), certificate, 0o644), writeFile(l.path(registryKey), key, 0o600))
}

// SelfSigned returns, as PEM, a server's certificate that is its own CA, and the key. The address is the lab's gateway.
func SelfSigned(names ...string) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		DNSNames: names, IPAddresses: []net.IP{net.ParseIP(gateway)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "lab"
	certificate, signErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), errors.Join(signErr, err)
}

// copyRootScript fills a disk with the base tree and the layer, but for /usr.
const copyRootScript = `mkdir -p "$0/usr" && for tree; do
	find "$tree" -mindepth 1 -maxdepth 1 ! -name usr -exec cp -a -t "$0" {} + || exit
done && rm -f "$0/etc/systemd/system.conf.d/lab.conf"`

// formatReal gives a blank disk what real RKE2 needs. containerd cannot keep its overlays on another, wherever the data
// folder is, so such a node's root is a plain folder and only its /usr an overlay.
func (l *Lab) formatReal(disk string) error {
	if err := run("sh", "-c", copyRootScript, disk, l.Assets.Base, l.Assets.Layer); err != nil {
		return err
	}
	certificate, err := os.ReadFile(l.path(registryCertificate))
	if err != nil {
		return err
	}
	return errors.Join(
		writeFile(filepath.Join(disk, "etc/ssl/certs/lab-registry.pem"), certificate, 0o644),
		// Without a name server, RKE2 would give its pods a public one.
		writeFile(filepath.Join(disk, "etc/resolv.conf"), []byte("nameserver "+gateway+"\n"), 0o644))
}
