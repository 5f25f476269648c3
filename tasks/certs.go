package tasks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// CertificateRotation is what RotateCertificates needs besides the state.
type CertificateRotation struct {
	// Services is empty for all of them.
	Services []string
	// Have holds each host's certificates, and Now is when they were read.
	Have map[string][]observe.Certificate
	Now  time.Time
}

// expired reports whether a host has an expired certificate of that service.
func (r CertificateRotation) expired(host, service string) bool {
	return slices.ContainsFunc(r.Have[host], func(c observe.Certificate) bool { return c.Service == service && c.Expires.Before(r.Now) })
}

func (r CertificateRotation) anyExpired(host string) bool {
	return slices.ContainsFunc(r.Have[host], func(c observe.Certificate) bool { return c.Expires.Before(r.Now) })
}

// RotateCertificates plans new certificates on the members within the limit: etcd, the control plane, then agents.
// A rerun goes on with the nodes that an interrupted one has not reached.
func RotateCertificates(in Input, rotation CertificateRotation) (*Plan, error) {
	operation := OpRotateCerts
	for host := range rotation.Have {
		if rotation.anyExpired(host) {
			operation = OpRenewExpired
		}
	}
	c, err := newRoll(in, operation)
	if err != nil {
		return nil, err
	}
	pending := func(n *node) bool { return n.noted().CertificateRotation != nil }
	resumed := pick.First(c.nodes, pending)
	if resumed != nil {
		rotation.Services = resumed.noted().CertificateRotation.Services
		c.plan.note("this finishes the rotation that was interrupted, with the services that it was given")
	}
	if n := pick.First(c.servers, func(n *node) bool { return rotation.expired(n.Host, rke2.Authorities.Name) }); n != nil {
		return nil, fmt.Errorf("a CA on %s has expired, so new certificates would be of no use; see docs/rotation.md", n.Host)
	}
	members := pick.Where(c.servers, func(n *node) bool { return n.Role.Etcd && n.standing == member })
	stale := pick.Where(members, func(n *node) bool { return rotation.expired(n.Host, rke2.EtcdService) })
	noQuorum := len(members) > 0 && !slices.ContainsFunc(members, func(n *node) bool { return n.host.Etcd.OK })

	var together []string
	for _, n := range c.nodes {
		services := rke2.CertificateServicesOf(n.Role, rotation.Services)
		if n.standing != member || !in.covers(n.Host) || len(services) == 0 || resumed != nil && !pending(n) && !rotation.anyExpired(n.Host) {
			continue
		}
		w := c.enrol(n, "its certificates are rotated")
		w.turn.whileStopped = rotateScript(n, services, len(rotation.Services) > 0)
		w.turn.closing = c.verifyRotation(w, services, rotation.Have[n.Host])
		// A member whose certificate has expired keeps the connections it has, but accepts no new one from a restarted peer.
		w.turn.begun = slices.Contains(stale, n)
		if w.turn.together = n.Role.Etcd && (noQuorum || (w.turn.begun && len(stale) > 1)); w.turn.together {
			together = append(together, n.Host)
		}
	}
	if len(together) > 1 {
		c.plan.note("%s restart together, since none could come up without the others; the API is down meanwhile", words.List(together))
	}
	if resumed != nil && len(c.work) == 0 {
		return nil, c.unfinished()
	}
	c.holdBack()
	var noted []string
	for _, n := range pick.Where(c.nodes, func(n *node) bool { return c.work[n] != nil && !pending(n) }) {
		c.work[n].record.CertificateRotation = &record.CertificateRotation{Services: rotation.Services}
		noted = append(noted, c.work[n].addNote(c.plan, KindBegin, "note that a rotation is under way", "so that it can be finished after an interruption"))
	}
	c.plan.behind(noted, c.addRoll)
	c.addFreshKubeconfig()
	return c.plan, nil
}

// rotateScript repeats --service, since RKE2 does not split it at commas.
func rotateScript(n *node, services []string, named bool) string {
	command := remote.Quote(rke2.Binary(n.host.Install.Prefix)) + " certificate rotate --data-dir " + remote.Quote(string(n.dataOnHost()))
	if named {
		command += " --service " + strings.Join(services, " --service ")
	}
	return command
}

func (c *converger) verifyRotation(w *work, services []string, have []observe.Certificate) step {
	old := slices.DeleteFunc(slices.Clone(have), func(c observe.Certificate) bool { return !slices.Contains(services, c.Service) })
	return func(group string, needs ...string) string {
		verified := c.plan.add(Task{
			Kind: KindVerify, Host: w.Host, Title: "check the new certificates", Group: group,
			Reasons: []string{"each must have a new serial number"}, action: awaitCertificates{w.Host, w.dataOnHost(), old},
		}, needs...)
		w.record.CertificateRotation = nil
		return c.plan.inGroup(group, w.addNote(c.plan, KindFinish, "note that it has new certificates", "a rerun need not restart it", verified))
	}
}

func (c *converger) addFreshKubeconfig() {
	if n := pick.First(c.serverOrder(), func(n *node) bool { return n.Role.ControlPlane && c.moves(n) }); n != nil {
		path := kubeconfigPath(c.cluster.Local)
		c.plan.add(Task{
			Kind: KindKubeconfig, Title: "export the kubeconfig to " + path, Reasons: []string{"earlier copies last only until their own expiry"},
			action: exportKubeconfig{n.Host, path, c.kubeconfigExport()},
		}, c.up[n])
	}
}

// awaitCertificates waits until none of the old certificates is left. A node fetches its own a moment after its server is up.
type awaitCertificates struct {
	host string
	data rke2.DataDir
	old  []observe.Certificate
}

func (a awaitCertificates) run(ctx context.Context, env *Env, report reporter) error {
	return env.awaitBriefly(ctx, report, func(ctx context.Context) error {
		have, err := observe.ReadCertificates(ctx, env.Hosts[a.host], a.data)
		if err != nil {
			return err
		}
		for _, old := range a.old {
			if slices.ContainsFunc(have, func(c observe.Certificate) bool { return c.File == old.File && c.Serial == old.Serial }) {
				return fmt.Errorf("%s is still the old certificate", a.data.Join(old.File))
			}
		}
		return nil
	})
}
