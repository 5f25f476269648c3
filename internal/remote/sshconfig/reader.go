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
	"slices"
	"strings"
	"sync"
)

// Reader resolves hosts, reading each file once. It is safe for concurrent use.
type Reader struct {
	home, systemFolder   string
	localUser, localHost string

	mu sync.Mutex
	// files holds what each name or Include pattern stands for.
	files map[string][][]directive
}

// NewReader reads .ssh/config in home, and then ssh_config in systemFolder.
func NewReader(home, systemFolder string) *Reader {
	r := &Reader{home: home, systemFolder: systemFolder, localUser: os.Getenv("USER"), files: map[string][][]directive{}}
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
	if err := s.apply(source{directives: given}); err != nil {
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

// source is a list of directives, with the folder from which its Includes start and how many Includes led to it.
type source struct {
	directives []directive
	folder     string
	depth      int
}

// load returns the file that -F names, or else the user's and the system's.
func (r *Reader) load(configFile string) ([]source, error) {
	userFolder := filepath.Join(r.home, ".ssh")
	switch configFile {
	case "none":
		return nil, nil
	case "":
	default:
		file, err := r.file(r.expandHome(configFile))
		return []source{{directives: file, folder: userFolder}}, err
	}
	var sources []source
	for _, name := range []string{filepath.Join(userFolder, "config"), filepath.Join(r.systemFolder, "ssh_config")} {
		file, err := r.file(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		sources = append(sources, source{directives: file, folder: filepath.Dir(name)})
	}
	return sources, nil
}

func (r *Reader) file(name string) ([]directive, error) {
	files, err := r.parseOnce(name, func(name string) ([]string, error) { return []string{name}, nil })
	if len(files) == 0 {
		return nil, err
	}
	return files[0], nil
}

// parseOnce parses the files that find lists for a name.
func (r *Reader) parseOnce(name string, find func(string) ([]string, error)) ([][]directive, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	files, known := r.files[name]
	if known {
		return files, nil
	}
	names, err := find(name)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		file, err := parseFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	r.files[name] = files
	return files, nil
}

// globFiles lists the files that fit a pattern. As with glob(3), a wildcard does not match a leading dot.
func globFiles(pattern string) ([]string, error) {
	files, err := filepath.Glob(pattern)
	return slices.DeleteFunc(files, func(file string) bool {
		info, err := os.Stat(file)
		return err != nil || info.IsDir() || strings.HasPrefix(filepath.Base(file), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
	}), err
}
