package server

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/access"
	"github.com/drover-rke2/drover/e2e/standin/bootstrap"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/pki"
)

// writeCredentials makes whatever keys, certificates and token files are missing or due.
func (s *server) writeCredentials() error {
	for stem := range pki.Authorities {
		if _, err := s.authority(stem); err != nil {
			return err
		}
	}
	err := pki.CopySigningKey(s.data.TLS("service.key"), s.data.TLS("service.current.key"))
	if err := errors.Join(err, pki.CopySigner(s.data.TLS("client-ca.crt"), s.data.TLS("client-ca.nochain.crt"))); err != nil {
		return err
	}
	for _, leaf := range pki.ServerLeaves(s.hosts()) {
		if err := s.issue(leaf); err != nil {
			return err
		}
	}
	if !disk.Exists(s.data.Server(bootstrap.EncryptionFile)) {
		err := bootstrap.WriteEncryptionKeys(s.data, bootstrap.NewEncryptionKey(s.cluster.EncryptProvider, ""))
		if err := errors.Join(err, bootstrap.RecordEncryptionStage(s.data, "start")); err != nil {
			return err
		}
	}
	if err := s.chooseLogins(); err != nil {
		return err
	}
	return errors.Join(s.writeLogins(s.logins), s.writeAdminKubeconfig())
}

func (s *server) authority(stem string) (*pki.Authority, error) {
	return pki.OpenAuthority(s.data.TLS(stem), pki.Authorities[stem])
}

func (s *server) issue(leaf pki.Leaf) error {
	authority, err := s.authority(leaf.Authority)
	if err != nil {
		return err
	}
	if err := authority.Issue(s.data.TLS(leaf.Stem), leaf.Subject); err != nil || leaf.Kubeconfig == "" {
		return err
	}
	return s.login(leaf.Stem).WriteKubeconfig(s.data.Server("cred", leaf.Kubeconfig+".kubeconfig"))
}

func (s *server) login(stem string) pki.Login {
	return pki.Login{URL: fmt.Sprintf("https://127.0.0.1:%d", s.apiPort()), CAFile: s.data.TLS("server-ca.crt"), Stem: s.data.TLS(stem)}
}

func (s *server) advertiseAddress() string {
	return cmp.Or(s.String("advertise-address"), slices.Concat(s.ExternalIPs, s.IPs)[0].String())
}

// hosts are the names and addresses in this server's certificates.
func (s *server) hosts() []string {
	hosts := append(s.Split("tls-san"), "localhost", "127.0.0.1", "::1", s.Name, s.advertiseAddress(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc."+s.cluster.ClusterDomain,
		config.NthAddress(s.cluster.ServiceIPRanges[0], 1).String())
	for _, ip := range slices.Concat(s.IPs, s.ExternalIPs) {
		hosts = append(hosts, ip.String())
	}
	return hosts
}

// knownPassword is the configured token's password, else that of the last start, else empty.
func (s *server) knownPassword() (string, error) {
	saved, _ := disk.Text(s.data.Server("token"))
	if token := cmp.Or(s.token, saved); token != "" {
		return access.Password(token)
	}
	return "", nil
}

func (s *server) chooseLogins() error {
	known, err := s.knownPassword()
	agentToken, agentErr := s.Secret("agent-token")
	if err := errors.Join(err, agentErr); err != nil {
		return err
	}
	s.password = cmp.Or(known, s.password, disk.RandomHex(32))
	s.logins = map[string]string{
		"server": access.Login(cmp.Or(s.token, s.password), "server"),
		"node":   access.Login(cmp.Or(agentToken, s.password), "node"),
	}
	return nil
}

func (s *server) readLogins() (map[string]string, error) {
	table, err := os.ReadFile(s.data.Server(bootstrap.PasswordFile))
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(bytes.NewReader(table)).ReadAll()
	logins := map[string]string{}
	for _, row := range rows {
		if len(row) > 1 {
			logins[row[1]] = row[0]
		}
	}
	if err == nil && logins["server"] == "" {
		err = errors.New("server token not found")
	}
	return logins, err
}

// writeLogins writes the password file and the token files.
func (s *server) writeLogins(logins map[string]string) error {
	var table bytes.Buffer
	err := csv.NewWriter(&table).WriteAll([][]string{
		{logins["node"], "node", "node", "rke2:agent"},
		{logins["server"], "server", "server", "rke2:server"},
	})
	ca, caErr := os.ReadFile(s.data.TLS("server-ca.crt"))
	if err := errors.Join(err, caErr); err != nil {
		return err
	}
	token, agentToken := s.data.Server("token"), s.data.Server("agent-token")
	fullToken := func(user string) []byte { return []byte(access.FullToken(ca, user+":"+logins[user]) + "\n") }
	err = errors.Join(
		disk.Write(s.data.Server(bootstrap.PasswordFile), table.Bytes(), 0o600),
		disk.Write(token, fullToken("server"), 0o600),
		disk.Link(token, s.data.Server("node-token")))
	if logins["node"] == logins["server"] {
		return errors.Join(err, disk.Link(token, agentToken))
	}
	return errors.Join(err, disk.Write(agentToken, fullToken("node"), 0o600))
}

func (s *server) writeAdminKubeconfig() error {
	mode, err := strconv.ParseUint(s.String("write-kubeconfig-mode"), 8, 32)
	if err != nil {
		logrus.Errorf("Failed to set kubeconfig to mode %s: %v", s.String("write-kubeconfig-mode"), err)
		mode = 0o600
	}
	path := cmp.Or(s.String("write-kubeconfig"), disk.AdminKubeconfig)
	admin := s.login("client-admin")
	admin.URL = strings.Replace(admin.URL, "127.0.0.1:", net.JoinHostPort(s.ownAddress(), ""), 1)
	if err := admin.WriteEmbedded(path, os.FileMode(mode)); err != nil {
		return err
	}
	if name := s.String("write-kubeconfig-group"); name != "" {
		if err := changeGroup(path, name); err != nil {
			logrus.Errorf("Failed to set %s to group %s: %v", path, name, err)
		}
	}
	logrus.Infof("Wrote kubeconfig %s", path)
	if path == disk.AdminKubeconfig {
		return nil
	}
	return disk.Link(path, disk.AdminKubeconfig)
}

func changeGroup(path, name string) error {
	if group, err := user.LookupGroup(name); err == nil {
		name = group.Gid
	}
	id, err := strconv.Atoi(name)
	if err != nil {
		return err
	}
	return os.Chown(path, -1, id)
}
