package registry

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
)

// Names are those under which clients look for Docker Hub.
var Names = []string{"registry-1.docker.io", "index.docker.io"}

var route = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([\w.:-]+)$`)

type server struct {
	// files holds the path of each blob by its digest, and tags each manifest's digest by its "repository:tag".
	files, tags map[string]string
}

// NewServer answers pulls from these stores.
func NewServer(stores []string) (http.Handler, error) {
	s := server{files: map[string]string{}, tags: map[string]string{}}
	for _, store := range stores {
		entries, err := os.ReadDir(store)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			s.files[entry.Name()] = filepath.Join(store, entry.Name())
		}
		if err := readJSON(filepath.Join(store, tagsFile), &s.tags); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	match := route.FindStringSubmatch(r.URL.Path)
	if match == nil {
		if r.URL.Path != "/v2/" {
			http.NotFound(w, r)
		}
		return
	}
	digest, tagged := s.tags[match[1]+":"+match[3]]
	if !tagged {
		digest = match[3]
	}
	file, known := s.files[digest]
	if !known {
		http.Error(w, `{"errors":[{"code":"MANIFEST_UNKNOWN","message":"manifest unknown"}]}`, http.StatusNotFound)
		return
	}
	if match[2] == "manifests" {
		w.Header().Set("Content-Type", manifestType)
	}
	w.Header().Set("Docker-Content-Digest", digest)
	http.ServeFile(w, r, file)
}
