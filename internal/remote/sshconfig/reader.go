// Package sshconfig works out the settings that the ssh command would use for a host, from its arguments and
// ssh_config files. Its tests compare it with "ssh -G". The ssh_config library would reject a whole file
// for a Match line with any criterion but host or all.
package sshconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"sync"
)

// Reader resolves hosts, reading each file once. It is safe for concurrent use.
type Reader struct {
	home, systemFolder   string
	localUser, localHost string

	mu    sync.Mutex
	files map[string][]directive
}

// NewReader reads .ssh/config in home, and then ssh_config in systemFolder.
func NewReader(home, systemFolder string) *Reader {
	r := &Reader{home: home, systemFolder: systemFolder, localUser: os.Getenv("USER"), files: map[string][]directive{}}
	if account, err := user.Current(); err == nil {
		r.localUser, r.home = account.Username, cmp.Or(home, account.HomeDir)
	}
	r.localHost, _ = os.Hostname()
	return r
}

// Resolve returns the settings of "ssh ARGS HOST".
func (r *Reader) Resolve(host string, args []string) (*Settings, error) {
	given, configFile, err := parseArguments(args)
	if err != nil {
		return nil, err
	}
	files, err := r.load(configFile)
	if err != nil {
		return nil, err
	}
	s := &selection{reader: r, alias: host, host: host, values: map[string][]directive{}}
	if err := s.apply(given); err != nil {
		return nil, err
	}
	_, proxyGiven := s.first("proxy")
	for {
		for _, file := range files {
			if err := s.apply(file); err != nil {
				return nil, err
			}
		}
		if !s.wantsFinal || s.final {
			break
		}
		s.host = s.hostName()
		s.final = true
	}
	settings, err := s.settings()
	if err != nil {
		return nil, err
	}
	settings.ConfigFile, settings.ProxyFromArguments = configFile, proxyGiven
	return settings, nil
}

// load returns the file that -F names, or else the user's and the system's.
func (r *Reader) load(configFile string) ([][]directive, error) {
	userFolder := filepath.Join(r.home, ".ssh")
	switch configFile {
	case "none":
		return nil, nil
	case "":
	default:
		file, err := r.parseOnce(r.expandHome(configFile), userFolder)
		return [][]directive{file}, err
	}
	var files [][]directive
	for _, name := range []string{filepath.Join(userFolder, "config"), filepath.Join(r.systemFolder, "ssh_config")} {
		file, err := r.parseOnce(name, filepath.Dir(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func (r *Reader) parseOnce(name, folder string) ([]directive, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if file, ok := r.files[name]; ok {
		return file, nil
	}
	file, err := r.parseFile(name, folder, 0)
	if err == nil {
		r.files[name] = file
	}
	return file, err
}
