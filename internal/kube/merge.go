package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/poll"
)

const lockPatience = 5 * time.Second

// Merge adds a cluster, a user and a context to the operator's own kubeconfig. The first two are named with the cluster's ID,
// since most clusters are called cluster.local. So it never replaces another cluster's entry, and always renews its own.
type Merge struct {
	ClusterName, ClusterID string
	// User is empty for the administrator.
	User string
	// Context and File are empty unless the operator has chosen them.
	Context, File string
}

func (m Merge) who() string     { return cmp.Or(m.User, Export{ClusterName: m.ClusterName}.user()) }
func (m Merge) cluster() string { return m.ClusterName + "-" + m.ClusterID }
func (m Merge) user() string    { return m.who() + "@" + m.cluster() }

// Settle returns the merge with its context and its file chosen. It changes nothing.
func (m Merge) Settle() (Merge, error) {
	options := clientcmd.NewDefaultPathOptions()
	files := options.GetLoadingPrecedence()
	if m.File != "" {
		files = []string{m.File}
	}
	var configs []*api.Config
	for _, file := range files {
		config, err := loadOwn(file)
		if err != nil {
			return m, err
		}
		configs = append(configs, config)
	}
	taken := func(name string) (file string) {
		for i, config := range configs {
			if context := config.Contexts[name]; context != nil && context.Cluster != m.cluster() {
				return files[i]
			}
		}
		return ""
	}
	if plain := m.who() + "@" + m.ClusterName; m.Context == "" && taken(plain) == "" {
		m.Context = plain
	}
	if m.Context = cmp.Or(m.Context, m.user()); taken(m.Context) != "" {
		return m, fmt.Errorf("%s has a context %s, which drover did not merge for this cluster\nName another with --context.",
			taken(m.Context), m.Context)
	}
	// Of entries with one name, the first file's counts. So all go where the first of the earlier ones is.
	for i, config := range configs {
		if config.Clusters[m.cluster()] != nil || config.AuthInfos[m.user()] != nil || config.Contexts[m.Context] != nil {
			m.File = cmp.Or(m.File, files[i])
		}
	}
	m.File = cmp.Or(m.File, options.GetDefaultFilename())
	if info, err := os.Stat(m.File); err == nil && !info.Mode().IsRegular() {
		return m, fmt.Errorf("%s is not a file", m.File)
	}
	return m, nil
}

// loadOwn reads a file that may be missing. clientcmd alone takes any YAML for an empty kubeconfig.
func loadOwn(file string) (*api.Config, error) {
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(content)) == 0 {
		return api.NewConfig(), nil
	} else if err != nil {
		return nil, err
	}
	config, err := clientcmd.Load(content)
	if err != nil {
		return nil, fmt.Errorf("%s is no kubeconfig: %w", file, err)
	}
	var top map[string]any
	if yaml.Unmarshal(content, &top) == nil && len(top) > 0 && top["kind"] != "Config" && top["clusters"] == nil {
		return nil, fmt.Errorf("%s is no kubeconfig", file)
	}
	return config, nil
}

// Write puts an export's entries into the file of a settled merge. What the operator has added to them, such as a namespace, stays.
func (m Merge) Write(ctx context.Context, export []byte) error {
	source, err := parseAdmin(export)
	if err != nil {
		return err
	}
	unlock, err := lockAsKubectl(ctx, m.File)
	if err != nil {
		return err
	}
	defer unlock()
	config, err := loadOwn(m.File)
	if err != nil {
		return err
	}
	cluster, context := cmp.Or(config.Clusters[m.cluster()], api.NewCluster()), cmp.Or(config.Contexts[m.Context], api.NewContext())
	cluster.Server, cluster.CertificateAuthorityData = source.server, source.ca
	cluster.CertificateAuthority, cluster.InsecureSkipTLSVerify = "", false // neither goes with a CA's data
	context.Cluster, context.AuthInfo = m.cluster(), m.user()
	config.Clusters[m.cluster()], config.Contexts[m.Context] = cluster, context
	config.AuthInfos[m.user()] = &api.AuthInfo{ClientCertificateData: source.cert, ClientKeyData: source.key}
	content, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	before, missing := os.Stat(m.File)
	if err = localfile.Write(m.File, 0o600, content); err == nil && missing == nil && os.Geteuid() == 0 {
		owner := before.Sys().(*syscall.Stat_t) // under sudo, the file must stay its owner's
		err = os.Chown(m.File, int(owner.Uid), int(owner.Gid))
	}
	return err
}

// lockAsKubectl takes the lock that 'kubectl config' does.
func lockAsKubectl(ctx context.Context, file string) (unlock func(), err error) {
	lock := file + ".lock"
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return nil, err
	}
	err = poll.Until(ctx, lockPatience, func(string) {}, func(context.Context) error {
		made, err := os.OpenFile(lock, os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists; delete it if no other program is writing the kubeconfig", lock)
		} else if err != nil {
			return poll.Permanent(err)
		}
		return made.Close()
	})
	return func() { _ = os.Remove(lock) }, err // the next writer names a lock that is left
}
