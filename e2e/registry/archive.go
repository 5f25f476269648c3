// Package registry serves the images in a release's archives, as Docker Hub does for an official one.
package registry

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	manifestType = "application/vnd.docker.distribution.manifest.v2+json"
	configType   = "application/vnd.docker.container.image.v1+json"
	// layerType leaves it to the client to see whether a layer is compressed.
	layerType = "application/vnd.docker.image.rootfs.diff.tar"

	// tagsFile maps each "repository:tag" of a store to its manifest's digest. Every other file there is named by its digest.
	tagsFile = "tags.json"
)

type descriptor struct {
	MediaType string `json:"mediaType"`
	Size      int64  `json:"size"`
	Digest    string `json:"digest"`
}

// savedImage is an entry of manifest.json in what `docker save` writes.
type savedImage struct {
	Config           string
	RepoTags, Layers []string
}

// Unpack turns an image archive, compressed with zstd or gzip, into a store in an empty folder.
func Unpack(archive, store string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := decompress(file)
	if err != nil {
		return fmt.Errorf("%s: %w", archive, err)
	}
	defer plain.Close()
	blobs, err := putAll(store, tar.NewReader(plain))
	if err != nil {
		return fmt.Errorf("%s: %w", archive, err)
	}
	var images []savedImage
	if err := readJSON(filepath.Join(store, blobs["manifest.json"].Digest), &images); err != nil {
		return fmt.Errorf("%s has no manifest.json as `docker save` writes it: %w", archive, err)
	}
	return tag(store, images, blobs)
}

func decompress(file *os.File) (io.ReadCloser, error) {
	if strings.HasSuffix(file.Name(), ".gz") {
		return gzip.NewReader(file)
	}
	// RKE2 compresses with a long window.
	decoder, err := zstd.NewReader(file, zstd.WithDecoderMaxWindow(1<<31))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// putAll stores every file of an archive, and returns them by their names in it.
func putAll(store string, archive *tar.Reader) (map[string]descriptor, error) {
	blobs, links := map[string]descriptor{}, map[string]string{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeSymlink: // a layer that two images share
			links[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeReg:
			if blobs[name], err = put(store, archive); err != nil {
				return nil, err
			}
		}
	}
	for name, target := range links {
		blobs[name] = blobs[target]
	}
	return blobs, nil
}

func put(store string, content io.Reader) (descriptor, error) {
	file, err := os.CreateTemp(store, "blob")
	if err != nil {
		return descriptor{}, err
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), content)
	blob := descriptor{Size: size, Digest: fmt.Sprintf("sha256:%x", hash.Sum(nil))}
	return blob, errors.Join(err, file.Close(), os.Rename(file.Name(), filepath.Join(store, blob.Digest)))
}

// tag writes each image's manifest, and the store's list of tags.
func tag(store string, images []savedImage, blobs map[string]descriptor) error {
	typed := func(name, mediaType string) descriptor {
		blob := blobs[path.Clean(name)]
		blob.MediaType = mediaType
		return blob
	}
	tags := map[string]string{}
	for _, image := range images {
		layers := []descriptor{}
		for _, name := range image.Layers {
			layers = append(layers, typed(name, layerType))
		}
		manifest, err := putJSON(store, map[string]any{
			"schemaVersion": 2, "mediaType": manifestType, "config": typed(image.Config, configType), "layers": layers,
		})
		if err != nil {
			return err
		}
		for _, name := range image.RepoTags {
			tags[strings.TrimPrefix(name, "docker.io/")] = manifest.Digest
		}
	}
	list, err := putJSON(store, tags)
	if err != nil {
		return err
	}
	return os.Rename(filepath.Join(store, list.Digest), filepath.Join(store, tagsFile))
}

func putJSON(store string, value any) (descriptor, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return descriptor{}, err
	}
	return put(store, strings.NewReader(string(text)))
}

func readJSON(file string, into any) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// Images lists a store's images, as "repository:tag".
func Images(store string) ([]string, error) {
	var tags map[string]string
	err := readJSON(filepath.Join(store, tagsFile), &tags)
	return slices.Sorted(maps.Keys(tags)), err
}
