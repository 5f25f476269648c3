package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/preflight"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// checkAddresses goes by what RKE2 was given on the host, since the inventory may have been corrected since.
func (e *exam) checkAddresses() {
	for _, n := range e.reached() {
		probed := e.State.Hosts[n.Host]
		own := pick.Map(probed.Facts.Addresses, func(a spec.Address) netip.Addr { return a.Prefix.Addr() })
		used := probed.Config.Words("node-ip")
		for _, m := range e.State.Members {
			if e.view.MemberHost(m) == n.Host {
				used = pick.Add(used, m.Address())
			}
		}
		lost := pick.Where(used, func(text string) bool {
			address, err := netip.ParseAddr(text)
			return err == nil && !address.IsUnspecified() && !slices.Contains(own, address)
		})
		if len(lost) == 0 || len(own) == 0 || !probed.Membership.Any() {
			continue
		}
		const back = "Give the host that address back, which loses nothing. "
		f := Finding{
			Code: HostAddressLost, Subject: n.Host, Cause: "RKE2 uses the address " + words.List(lost) + ", which the host no longer has",
			Evidence: []string{"it has " + words.List(pick.Map(slices.DeleteFunc(own, netip.Addr.IsLoopback), netip.Addr.String))},
			Remedy:   back + "Or set its ip to the new one, and converge.", Next: e.drover("plan", "--limit", n.Host),
		}
		if n.Role.Etcd {
			f.Remedy, f.Next = back+"Or set its ip to the new one, and recover.", e.drover("recover", "--dry-run")
		}
		e.blame(n.Host, f)
	}
}

// checkSources waits for a symptom, since etcd also admits an address to which the member's name resolves.
func (e *exam) checkSources() {
	for _, n := range e.etcdNodes() {
		for _, peer := range e.etcdNodes() {
			source, stray := preflight.StraySource(n, peer, e.host(n.Host).Sources)
			if !stray || e.finding(HostAddressLost, n.Host) != nil {
				continue
			}
			rejections := pick.Where(last(e.host(peer.Host).Logs["etcd"], 50), func(line string) bool {
				return strings.Contains(line, "rejected connection") && strings.Contains(line, `\"`+source.String()+`\"`)
			})
			if len(rejections) == 0 && !e.unit(n).Starting() && !e.unit(peer).Starting() {
				continue
			}
			found := e.add(Finding{
				Code: EtcdSourceAddress, Subject: n.Host,
				Cause: fmt.Sprintf("it reaches other etcd members from %s, and they admit it only from its ip, %s", source, n.IPs[0]),
				Evidence: append([]string{fmt.Sprintf("its route to %s (%s) has the source %s", peer.Host, peer.IPs[0], source)},
					prefixed(peer.Host+"'s etcd: ", last(rejections, 1))...),
				Remedy: preflight.SourceRemedy(n, peer) + " Then converge.", Next: onHost(n.Host, "ip", "route", "get", peer.IPs[0].String()),
			})
			for _, end := range []*spec.Node{n, peer} {
				if e.ailing[end.Host] == nil && e.unit(end).Starting() {
					found.explains("%s: %s cannot finish starting", end.Host, end.Role.Unit())
					e.ailing[end.Host] = found
				}
			}
		}
	}
}
