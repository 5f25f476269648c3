package release

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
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
	files  fs.FS
	faults faults
}

// NewServer serves the folder that Build made. It writes a line "CLIENT METHOD URI" to log for each request.
func NewServer(dir string, log io.Writer) http.Handler {
	s := &server{files: os.DirFS(dir)}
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
	return mux
}

func (s *server) channel(w http.ResponseWriter, r *http.Request) {
	versions := map[string]string{"stable": catalog.Stable().Version}
	for _, release := range catalog.All {
		versions[release.Minor()], versions["latest"] = release.Version, release.Version
	}
	version, known := versions[r.PathValue("name")]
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
	content, err := fs.ReadFile(s.files, r.PathValue("version")+"/"+r.PathValue("file"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	switch kind := s.faults.take(r.URL.Path, Kinds...); kind {
	case Fail:
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	case Slow, Stall, Truncate:
		s.faults.trickle(w, r, content, kind)
	case Corrupt:
		content[len(content)/2] ^= 1
		fallthrough
	default:
		http.ServeContent(w, r, "", published, bytes.NewReader(content))
	}
}
