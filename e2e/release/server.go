package release

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
)

const (
	// DownloadPath corresponds to https://github.com/rancher/rke2/releases/download.
	DownloadPath = "/rancher/rke2/releases/download"
	// ChannelsPath corresponds to https://update.rke2.io/v1-release/channels.
	ChannelsPath = "/v1-release/channels"

	tagPath   = "/rancher/rke2/releases/tag"
	assetPath = "/release-assets"
)

type server struct {
	files fs.FS
	// channels holds the release that each names.
	channels map[string]string
	faults   faults
}

// NewServer serves a folder of releases, such as Build makes. It writes a line "CLIENT METHOD URI" to log for each request.
func NewServer(dir string, log io.Writer) (http.Handler, error) {
	versions, err := Versions(dir)
	if err != nil {
		return nil, err
	}
	s := &server{files: os.DirFS(dir), channels: map[string]string{}}
	for _, version := range versions {
		for _, channel := range []string{"stable", "latest", version[:strings.LastIndex(version, ".")]} {
			s.channels[channel] = version
		}
	}
	mux := http.NewServeMux()
	logged := func(pattern string, handler http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			client, _, _ := net.SplitHostPort(r.RemoteAddr)
			fmt.Fprintln(log, client, r.Method, r.RequestURI)
			handler(w, r)
		})
	}
	logged("/", http.NotFound)
	logged("GET "+ChannelsPath+"/{name}", s.channel)
	logged("GET "+DownloadPath+"/{version}/{file}", s.download)
	mux.HandleFunc("GET "+tagPath+"/{version}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "Release", r.PathValue("version"))
	})
	mux.HandleFunc("GET "+assetPath+"/{version}/{file}", s.asset)
	mux.HandleFunc("PUT "+faultsPath, s.faults.replace)
	return mux, nil
}

func (s *server) channel(w http.ResponseWriter, r *http.Request) {
	version, known := s.channels[r.PathValue("name")]
	switch {
	case s.faults.take(r.URL.Path, Fail) != "":
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	case !known:
		http.NotFound(w, r)
	default:
		http.Redirect(w, r, "http://"+r.Host+tagPath+"/"+version, http.StatusFound)
	}
}

// download redirects, as GitHub does, so a client that does not follow gets no file.
func (s *server) download(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("version") + "/" + r.PathValue("file")
	if _, err := fs.Stat(s.files, name); err != nil {
		http.NotFound(w, r)
		return
	}
	http.Redirect(w, r, "http://"+r.Host+assetPath+"/"+name, http.StatusFound)
}

func (s *server) asset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("version") + "/" + r.PathValue("file")
	w.Header().Set("Content-Type", "application/octet-stream")
	kind := s.faults.take(r.URL.Path, Kinds...)
	if kind == "" {
		http.ServeFileFS(w, r, s.files, name)
		return
	}
	switch content, err := fs.ReadFile(s.files, name); {
	case err != nil:
		http.NotFound(w, r)
	case kind == Fail:
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	case kind == Corrupt:
		content[len(content)/2] ^= 1
		http.ServeContent(w, r, "", published, bytes.NewReader(content))
	default:
		s.faults.trickle(w, r, content, kind)
	}
}

// WithImageLists adds to a server each release's list of images.
func WithImageLists(releases http.Handler, images map[string][]string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", releases)
	mux.HandleFunc("GET "+DownloadPath+"/{version}/rke2-images-all.linux-"+runtime.GOARCH+".txt",
		func(w http.ResponseWriter, r *http.Request) {
			for _, image := range images[r.PathValue("version")] {
				fmt.Fprintln(w, "docker.io/"+image)
			}
		})
	return mux
}
