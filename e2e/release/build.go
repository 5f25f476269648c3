// Package release builds and serves the stand-in under RKE2's file names, layout and URLs.
package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/drover-rke2/drover/e2e/internal/cache"
	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

// layout is part of the cache key. Raise it when this file changes what a release holds.
const layout = "1"

//go:embed bundle
var bundle embed.FS

var (
	unitTemplate = template.Must(template.ParseFS(bundle, "bundle/unit.service"))
	// published dates every archive member, so that equal builds have equal sums.
	published = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	imageSets = []string{"", "core", "canal", "calico", "cilium", "flannel", "multus", "harvester", "vsphere", "traefik"}
)

type files map[string][]byte

// Build returns a cached folder that has a subfolder of files for each release, made from the stand-in's executable.
func Build(executable string) (string, error) {
	program, err := os.ReadFile(executable)
	if err != nil {
		return "", err
	}
	bundleKey, err := cache.TreeKey(bundle)
	if err != nil {
		return "", err
	}
	key := cache.Key(layout, bundleKey, fmt.Sprint(catalog.All), fmt.Sprint(sha256.Sum256(program)))
	return cache.Dir("releases", key, func(dir string) error {
		var builds errgroup.Group
		for _, release := range catalog.All {
			for _, arch := range []string{"amd64", "arm64"} {
				builds.Go(func() error { return publish(filepath.Join(dir, release.Version), release, arch, program) })
			}
		}
		return builds.Wait()
	})
}

func publish(dir string, release catalog.Release, arch string, program []byte) error {
	program = slices.Concat(program, release.Stamp(arch))
	contents, err := tarballContents(release, program)
	if err != nil {
		return err
	}
	tarball, err := archive(contents)
	if err != nil {
		return err
	}
	assets, err := imageArchives(release, arch)
	if err != nil {
		return err
	}
	assets["rke2.linux-"+arch] = program
	if assets["rke2.linux-"+arch+".tar.gz"], err = gzipped(tarball); err != nil {
		return err
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(assets)) {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(assets[name]), name)
	}
	assets["sha256sum-"+arch+".txt"] = sums
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range assets {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func tarballContents(release catalog.Release, program []byte) (files, error) {
	contents := files{"bin/rke2": program, "share/rke2/LICENSE.txt": []byte("A stand-in for RKE2, under the Apache License 2.0.\n")}
	for _, name := range []string{"bin/rke2-killall.sh", "bin/rke2-uninstall.sh", "share/rke2/rke2-cis-sysctl.conf"} {
		content, err := bundle.ReadFile("bundle/" + path.Base(name))
		if err != nil {
			return nil, err
		}
		contents[name] = content
	}
	for role, other := range map[string]string{"server": "agent", "agent": "server"} {
		var unit bytes.Buffer
		err := unitTemplate.Execute(&unit, struct {
			catalog.Release
			Role, Other string
		}{release, role, other})
		if err != nil {
			return nil, err
		}
		contents["lib/systemd/system/rke2-"+role+".service"] = unit.Bytes()
		contents["lib/systemd/system/rke2-"+role+".env"] = []byte("HOME=/root\n")
	}
	return contents, nil
}

// imageArchives are well-formed archives that name one image each and hold no layer.
func imageArchives(release catalog.Release, arch string) (files, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	assets := files{}
	var all []byte
	for _, set := range imageSets {
		if set == "vsphere" && arch == "arm64" {
			continue
		}
		stem := strings.TrimSuffix("rke2-images-"+set, "-")
		image := "docker.io/rancher/" + stem + ":" + release.Tag()
		images, err := archive(files{
			"manifest.json": fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":[]}]`, image),
			"config.json":   fmt.Appendf(nil, `{"architecture":%q,"os":"linux"}`, arch),
		})
		if err != nil {
			return nil, err
		}
		stem += ".linux-" + arch
		assets[stem+".txt"] = []byte(image + "\n")
		assets[stem+".tar.zst"] = encoder.EncodeAll(images, nil)
		if assets[stem+".tar.gz"], err = gzipped(images); err != nil {
			return nil, err
		}
		all = append(all, image+"\n"...)
	}
	assets["rke2-images-all.linux-"+arch+".txt"] = all
	return assets, nil
}

// archive makes a tar file that root owns, with an entry for every folder.
func archive(contents files) ([]byte, error) {
	headers := map[string]*tar.Header{}
	for name, content := range contents {
		headers[name] = &tar.Header{Mode: 0o644, Size: int64(len(content))}
		if path.Dir(name) == "bin" {
			headers[name].Mode = 0o755
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			headers[dir+"/"] = &tar.Header{Mode: 0o755, Typeflag: tar.TypeDir}
		}
	}
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		headers[name].Name, headers[name].ModTime = name, published
		if err := writer.WriteHeader(headers[name]); err != nil {
			return nil, err
		}
		if _, err := writer.Write(contents[name]); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return out.Bytes(), err
}

func gzipped(content []byte) ([]byte, error) {
	var out bytes.Buffer
	writer, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	_, err = writer.Write(content)
	err = errors.Join(err, writer.Close())
	return out.Bytes(), err
}
