package action

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// The copies of the CAs that every node keeps, below the data folder.
const agentServerCA, agentClientCA = "agent/server-ca.crt", "agent/client-ca.crt"

// AwaitNewCAs waits until a node has another server CA than the old one, and only certificates that its CAs have signed.
type AwaitNewCAs struct {
	Host string
	Data rke2.DataDir
	// OldServiceKey, unless it is empty, must no longer be the key that signs.
	OldCA, OldServiceKey string
	// Ports must show a certificate of the new server CA, on loopback or at one of the Addresses.
	Ports     []int
	Addresses []netip.Addr
}

func (a AwaitNewCAs) Run(ctx context.Context, env *Env, report Reporter) error {
	const serviceKey = "server/tls/" + ca.ServiceKey
	authorities := append([]string{agentServerCA, agentClientCA}, rke2.Authorities.Files...)
	var leaves []string
	for _, service := range rke2.CertificateServices {
		leaves = append(leaves, service.Files...)
	}
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
		files, err := observe.ReadFiles(ctx, env.Hosts[a.Host], string(a.Data), slices.Concat(authorities, leaves, []string{serviceKey})...)
		if err != nil {
			return err
		}
		if have := ca.Fingerprint(files[agentServerCA]); have == "" || have == a.OldCA {
			return errors.New("it has not taken the new CAs")
		}
		if a.OldServiceKey != "" && ca.ServiceKeyID(files[serviceKey]) == a.OldServiceKey {
			return errors.New("it still signs the tokens of service accounts with the old key")
		}
		for _, name := range pick.Where(leaves, func(name string) bool { return files[name] != nil }) {
			leaf := rke2.FirstCertificate(files[name])
			if leaf == nil || !slices.ContainsFunc(authorities, func(by string) bool { return ca.Signed(files[by], leaf) }) {
				return fmt.Errorf("%s is not from a new CA", a.Data.Join(name))
			}
		}
		for _, port := range a.Ports {
			if err := checkPort(ctx, env.Hosts[a.Host], a.Addresses, port, files[agentServerCA]); err != nil {
				return err
			}
		}
		return nil
	})
}

// RenewSupervisors has every supervisor show a certificate of the present server CA. They share one, in a Secret, and a server
// that starts may put the old one back over the one that it has just made.
type RenewSupervisors struct {
	// Source is a server that has the CAs.
	Source  Peer
	Servers map[string][]netip.Addr
}

func (r RenewSupervisors) Run(ctx context.Context, env *Env, report Reporter) error {
	files, err := observe.ReadCAs(ctx, env.Hosts[r.Source.Host], r.Source.Data)
	if err != nil {
		return err
	}
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
		err := env.API.ReplaceSupervisorCertificate(ctx, func(chain []byte) ([]byte, []byte, error) { return files.Reissue(chain, time.Now()) })
		if err != nil {
			return fmt.Errorf("replace the supervisors' certificate: %w", err)
		}
		for _, host := range slices.Sorted(maps.Keys(r.Servers)) {
			if err := checkPort(ctx, env.Hosts[host], r.Servers[host], rke2.SupervisorPort, files[ca.ServerCA]); err != nil {
				return fmt.Errorf("%s: %w", host, err)
			}
		}
		return nil
	})
}

func checkPort(ctx context.Context, host Host, addresses []netip.Addr, port int, serverCA []byte) error {
	if leaf, err := shownAt(ctx, host, addresses, port); err != nil {
		return fmt.Errorf("port %d: %w", port, err)
	} else if leaf != nil && !ca.Signed(serverCA, leaf) {
		return fmt.Errorf("port %d shows a certificate from %s, which is not the new CA", port, leaf.Issuer.CommonName)
	}
	return nil
}

// shownAt is nil for a port that cannot be reached, as where sshd forbids forwarding. The files then speak alone.
func shownAt(ctx context.Context, host Host, addresses []netip.Addr, port int) (leaf *x509.Certificate, err error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for _, address := range append([]string{"127.0.0.1", "::1"}, pick.Map(addresses, netip.Addr.String)...) {
		conn, dialErr := host.Dial(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(port)))
		if dialErr != nil {
			continue
		}
		// The certificate is judged by the caller, and nothing is sent. A server may break off for the lack of a client's.
		err = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			leaf = state.PeerCertificates[0]
			return nil
		}}).HandshakeContext(ctx)
		if _ = conn.Close(); leaf != nil {
			return leaf, nil
		}
		break
	}
	return nil, err
}

// CheckSameCAs holds every node against one server.
type CheckSameCAs struct {
	Servers, Agents []Peer
}

func (c CheckSameCAs) Run(ctx context.Context, env *Env, _ Reporter) error {
	first := c.Servers[0]
	want, err := observe.ReadCAs(ctx, env.Hosts[first.Host], first.Data)
	if err != nil {
		return fmt.Errorf("%s: %w", first.Host, err)
	}
	var errs []error
	judge := func(n Peer, same bool, err error) {
		if err == nil && !same {
			err = fmt.Errorf("it has other CAs than %s; restart RKE2 on the one with the earlier ones, and run this again", first.Host)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", n.Host, err))
		}
	}
	for _, n := range c.Servers[1:] {
		have, err := observe.ReadCAs(ctx, env.Hosts[n.Host], n.Data)
		judge(n, maps.EqualFunc(have, want, bytes.Equal), err)
	}
	for _, n := range c.Agents {
		have, err := observe.ReadFiles(ctx, env.Hosts[n.Host], string(n.Data), agentServerCA, agentClientCA)
		judge(n, ca.Fingerprint(have[agentServerCA]) == ca.Fingerprint(want[ca.ServerCA]) &&
			ca.Fingerprint(have[agentClientCA]) == ca.Fingerprint(want[ca.ClientCA]), err)
	}
	return errors.Join(errs...)
}
