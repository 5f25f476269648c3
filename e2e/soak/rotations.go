package soak

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const oldTokensFile = "credentials/rke2_old_tokens"

func (s *site) confirmed(verb string, args ...string) []string {
	return append(args, "--confirm", verb+":"+s.id())
}

// id asks drover, since the CA's hash is the ID only until the first rotation.
func (s *site) id() string { return strings.TrimSpace(s.DroverExits(0, "id").Stdout) }

// ask returns the trimmed output of a script that must succeed.
func (s *site) ask(host, script string) (string, error) {
	result, err := s.Try(host, script)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("%s: %s: exit %d\n%s", host, script, result.Code, result.Output())
	}
	return strings.TrimSpace(result.Stdout), err
}

// private reads a file that drover keeps for the operator alone.
func (s *site) private(name string) (string, error) {
	path := filepath.Join(s.Inventory(), name)
	if info, err := os.Stat(path); err == nil && info.Mode() != 0o600 {
		return "", fmt.Errorf("%s has mode %s", name, info.Mode())
	}
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}

// certificates returns what identifies the operator's kubeconfig, each kubelet's certificate, and those that the servers show.
func (s *site) certificates() (map[string]string, error) {
	kubeconfig, err := s.private("artifacts/admin.conf")
	found, errs := map[string]string{"the kubeconfig": kubeconfig}, []error{err}
	for _, host := range s.Hosts() {
		found[host+"'s kubelet"], err = s.ask(host, "openssl x509 -noout -serial -in "+dataDir+"/agent/client-kubelet.crt")
		errs = append(errs, err)
	}
	for _, host := range servers {
		for _, port := range []string{"2379", "6443"} {
			found[host+":"+port], err = s.ask(host,
				"openssl s_client -connect 127.0.0.1:"+port+" </dev/null 2>/dev/null | openssl x509 -noout -serial")
			errs = append(errs, err)
		}
	}
	return found, errors.Join(errs...)
}

func rotateCertificates(s *site) command {
	s.whole()
	var old map[string]string
	s.Eventually("the certificates are read", func() (err error) {
		old, err = s.certificates()
		return err
	})
	return command{args: []string{"certs", "rotate"}, once: true, check: func(s *site) error {
		now, err := s.certificates()
		for name := range now {
			if now[name] == old[name] {
				err = errors.Join(err, fmt.Errorf("%s has its old certificate", name))
			}
		}
		return err
	}}
}

// rotateCAs also requires all that a rotation of the certificates gives.
func rotateCAs(s *site) command {
	const readKeys = "cd " + dataDir + "/server/tls && cksum *-ca.key etcd/*-ca.key service.current.key"
	leaves, id, old := rotateCertificates(s), s.id(), strings.Split(s.Sh(servers[0], readKeys), "\n")
	return command{args: s.confirmed("rotate", "certs", "rotate-ca"), once: true, check: func(s *site) error {
		first, err := s.ask(servers[0], readKeys)
		for _, host := range servers {
			keys, askErr := s.ask(host, readKeys)
			err = errors.Join(err, askErr)
			if keys != first || slices.ContainsFunc(old, func(key string) bool { return strings.Contains(keys, key) }) {
				err = errors.Join(err, fmt.Errorf("%s has an old key, or others than the first server:\n%s", host, keys))
			}
		}
		if now := s.id(); now != id {
			err = errors.Join(err, fmt.Errorf("the ID was %s and is %s", id, now))
		}
		return errors.Join(err, leaves.check(s))
	}}
}

const readToken = "sed 's/.*://' " + dataDir + "/server/token"

func rotateToken(s *site) command {
	s.whole()
	old, started := s.Sh(servers[0], readToken), s.Invocations("agent1")
	return command{args: s.confirmed("rotate", "token", "rotate"), once: true, check: func(s *site) error {
		token, err := s.private("credentials/rke2_token")
		kept, keptErr := s.private(oldTokensFile)
		switch {
		case err != nil || keptErr != nil:
			return errors.Join(err, keptErr)
		case !slices.Contains(strings.Fields(kept), old):
			return errors.New("the old token has not been kept")
		case s.Invocations("agent1")["agent1"] == started["agent1"]:
			return errors.New("agent1 still runs with the old token")
		}
		for _, host := range servers {
			for password, want := range map[string]string{old: "401", token: "200"} {
				got, err := s.ask(host, "curl -sk -m 10 -o /dev/null -w '%{http_code}' -u node:"+password+" https://127.0.0.1:9345/v1-rke2/readyz")
				if err != nil || got != want {
					return errors.Join(fmt.Errorf("%s answers a token with %s, not %s", host, got, want), err)
				}
			}
		}
		return nil
	}}
}
