package release

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// Versions lists the releases in a folder that is laid out as `drover release download` does, oldest first.
func Versions(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, entry := range entries {
		if numbers(entry.Name()) != nil {
			versions = append(versions, entry.Name())
		}
	}
	if len(versions) == 0 {
		return nil, fmt.Errorf("%s has no folder of a release, such as v1.34.3+rke2r3: fill it with `drover release download`", dir)
	}
	slices.SortFunc(versions, func(a, b string) int { return slices.Compare(numbers(a), numbers(b)) })
	return versions, nil
}

// numbers is nil for a name that is no version.
func numbers(version string) []int {
	n := make([]int, 4)
	if _, err := fmt.Sscanf(version+"\n", "v%d.%d.%d+rke2r%d\n", &n[0], &n[1], &n[2], &n[3]); err != nil {
		return nil
	}
	return n
}

// Archives returns a release's image archives for this machine's architecture, and an error unless it has all that a node needs.
func Archives(dir, version string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(dir, version))
	if err != nil {
		return nil, err
	}
	find := func(pattern string) (paths []string) {
		for _, entry := range entries {
			if matches, _ := filepath.Match(pattern, entry.Name()); matches {
				paths = append(paths, filepath.Join(dir, version, entry.Name()))
			}
		}
		return paths
	}
	arch := runtime.GOARCH
	archives := "rke2-images*.linux-" + arch + ".tar.*"
	for _, pattern := range []string{"rke2.linux-" + arch + ".tar.gz", "sha256sum-" + arch + ".txt", archives} {
		if find(pattern) == nil {
			return nil, fmt.Errorf("%s lacks %s: fill it with `drover release download`", filepath.Join(dir, version), pattern)
		}
	}
	return slices.Concat(find(archives[:len(archives)-1]+"zst"), find(archives[:len(archives)-1]+"gz")), nil
}
