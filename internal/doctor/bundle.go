package doctor

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

const (
	bundleFormat = 1
	// bundleFolder is the archive's one top folder. It is also its gzip comment, by which an earlier bundle is known.
	bundleFolder = "drover-doctor"
)

// CheckBundlePath refuses a path that holds anything but an earlier bundle.
func CheckBundlePath(file string) error {
	return localfile.CheckReplaceable(file, "bundle", func(r io.Reader) bool {
		zipped, err := gzip.NewReader(r)
		return err == nil && zipped.Comment == bundleFolder
	})
}

// WriteBundle writes the report, the state and the logs as a gzipped tar that only its owner can read.
func WriteBundle(file, droverVersion string, e *Evidence, report Report) error {
	files := e.bundleFiles(droverVersion, report)
	return localfile.Stream(file, 0o600, func(w io.Writer) error {
		zipped := gzip.NewWriter(w)
		zipped.Comment = bundleFolder
		archive := tar.NewWriter(zipped)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			header := &tar.Header{Name: path.Join(bundleFolder, name), Mode: 0o600, Size: int64(len(files[name])), ModTime: e.Now}
			if err := archive.WriteHeader(header); err != nil {
				return err
			}
			if _, err := archive.Write(files[name]); err != nil {
				return err
			}
		}
		return errors.Join(archive.Close(), zipped.Close())
	})
}

// bundleFiles names each part that goes in. Hosts' files and the API's whole objects never do.
func (e *Evidence) bundleFiles(droverVersion string, report Report) map[string][]byte {
	files := map[string][]byte{}
	addJSON := func(name string, value any) { files[name] = e.Scrubber.json(value) }
	addLog := func(folder, name string, lines []string) {
		if len(lines) > 0 {
			files[path.Join(folder, name+".log")] = []byte(e.Scrubber.Scrub(strings.Join(lines, "\n")) + "\n")
		}
	}
	addJSON("bundle.json", map[string]any{
		"version": bundleFormat, "drover": droverVersion, "taken": e.Now.UTC(), "cluster_id": report.ClusterID, "secrets_read": e.SecretsLearnt,
	})
	addJSON("findings.json", report)
	addJSON("etcd.json", map[string]any{"Members": e.State.Members, "Snapshots": e.Snapshots.Snapshots})
	for _, n := range e.Cluster.Nodes {
		probed, folder := e.State.Hosts[n.Host], "hosts/"+fileName(n.Host)
		if !probed.Reached() {
			continue
		}
		config := maps.Clone(probed.Config)
		for key, value := range config {
			if text, isText := value.(string); isText { // the items of a list name themselves
				config[key] = secrecy.Hide(text, secrecy.Of(key).Find(text))
			}
		}
		addJSON(folder+"/state.json", map[string]any{
			"Role": n.Role.String(), "Facts": probed.Facts, "System": probed.System,
			"Release": probed.Install.Version.String(), "Units": probed.Units,
			"Config": config, "Etcd": probed.Etcd, "API": probed.API,
			"Certificates": e.Certificates[n.Host], "Host": e.Hosts[n.Host],
		})
		if host := e.Hosts[n.Host]; host != nil {
			addLog(folder, n.Role.Unit(), host.Journal)
			for name, lines := range host.Logs {
				addLog(folder, name, lines)
			}
		}
	}
	if e.Objects == nil {
		return files
	}
	nodes := maps.Clone(e.State.Nodes)
	for name, node := range nodes {
		node.Args = nil // the hosts' own configuration says the same
		nodes[name] = node
	}
	addJSON("nodes.json", nodes)
	addJSON("objects.json", e.Objects)
	if !e.SecretsLearnt {
		return files // Pods handle Secrets, so their logs need that search
	}
	var pods []*Pod
	for _, w := range e.Objects.Workloads {
		pods = append(pods, w.Pods...)
	}
	for _, job := range e.Objects.Jobs {
		pods = append(pods, job.Pods...)
	}
	for _, pod := range pods {
		addLog("pods/"+fileName(pod.Namespace), fileName(pod.Name.Name), pod.Log)
	}
	return files
}

// fileName keeps a name from being read as a path.
func fileName(name string) string { return strings.ReplaceAll(url.PathEscape(name), "..", "%2E%2E") }

// json scrubs each text by itself, since the encoder's escapes would hide a secret from the search.
func (s *Scrubber) json(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // the evidence holds nothing that JSON cannot
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // it was encoded a moment ago
	encoded, _ = json.MarshalIndent(s.tree(tree), "", "  ")
	return append(encoded, '\n')
}

func (s *Scrubber) tree(value any) any {
	switch value := value.(type) {
	case string:
		return s.Scrub(value)
	case []any:
		for i, item := range value {
			value[i] = s.tree(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = s.tree(item)
		}
	}
	return value
}
