package rke2

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

// Files by which a probe sees that a firewall still has drover's rules.
const (
	UFWRulesPath        = "/etc/ufw/user.rules"
	FirewalldPolicyPath = "/etc/firewalld/policies/drover.xml"
)

// Firewall is what one node must let in. It only ever opens.
type Firewall struct {
	Openings []Opening
	// Ranges are those of the pods and the Services, whose traffic the CNI's own rules govern.
	Ranges []netip.Prefix
}

// Opening is some ports, for some hosts or, without From, for all.
type Opening struct {
	Name  string
	Ports []Port
	From  []netip.Addr
}

// CNIPorts lists what a plugin's own programs need between the hosts, beside its overlay.
func CNIPorts(cni string) []Port {
	return map[string][]Port{"calico": {TCP(5473)}, "cilium": {TCP(4240), TCP(4244)}}[cni]
}

// String has a line for each list of ports and each host, so that a diff shows what changes.
func (f Firewall) String() string {
	var text strings.Builder
	for _, o := range f.Openings {
		fmt.Fprintf(&text, "%s: %s\n", o.Name, strings.Join(pick.Map(o.Ports, Port.String), ", "))
		for _, address := range o.From {
			fmt.Fprintf(&text, "  from %s\n", address)
		}
	}
	for _, prefix := range f.Ranges {
		fmt.Fprintf(&text, "everything from %s\n", prefix)
	}
	return text.String()
}

// KeepingHosts adds the hosts that the String of earlier rules lets in.
func (f Firewall) KeepingHosts(earlier string) Firewall {
	hosts, name := map[string][]netip.Addr{}, ""
	for line := range strings.Lines(earlier) {
		if address, err := netip.ParseAddr(strings.TrimSpace(strings.TrimPrefix(line, "  from "))); err == nil {
			hosts[name] = append(hosts[name], address)
		} else {
			name, _, _ = strings.Cut(line, ":")
		}
	}
	f.Openings = pick.Map(f.Openings, func(o Opening) Opening {
		if kept := hosts[o.Name]; kept != nil {
			o.From = slices.Compact(slices.SortedFunc(slices.Values(append(kept, o.From...)), netip.Addr.Compare))
		}
		return o
	})
	return f
}

func (p Port) numbers(dash string) string {
	if p.Last > p.First {
		return fmt.Sprint(p.First, dash, p.Last)
	}
	return fmt.Sprint(p.First)
}

// UFW gives the application profiles, and the rules as 'ufw show added' spells them. Each rule has the word drover.
// Profiles keep them apart from a site's own rules for the same ports.
func (f Firewall) UFW() (profiles string, rules []string) {
	for _, o := range f.Openings {
		name, portless := "drover-"+o.Name, false
		var ports []string
		for _, port := range o.Ports {
			if portless = portless || port.First == 0; port.First != 0 {
				ports = append(ports, port.numbers(":")+"/"+port.Protocol)
			}
		}
		profiles += fmt.Sprintf("[%s]\ntitle=RKE2\ndescription=Written by drover\nports=%s\n\n", name, strings.Join(ports, "|"))
		if o.From == nil {
			rules = append(rules, "allow "+name)
		}
		for _, address := range o.From {
			if portless { // ufw knows no IP in IP
				rules = append(rules, fmt.Sprintf("allow from %s comment 'drover'", address))
			} else {
				rules = append(rules, fmt.Sprintf("allow from %s to any app %s", address, name))
			}
		}
	}
	for _, prefix := range f.Ranges {
		for _, form := range []string{"allow from", "route allow from", "route allow to"} {
			rules = append(rules, fmt.Sprintf("%s %s comment 'drover'", form, prefix))
		}
	}
	return profiles, rules
}

// Firewalld gives a policy, which leaves every host in the zone that it is in, and a zone for the ranges. No text of a user's is in them.
func (f Firewall) Firewalld() (policy, zone string) {
	if len(f.Openings) == 0 {
		return "", ""
	}
	var rules strings.Builder
	for _, o := range f.Openings {
		for _, port := range o.Ports {
			element := fmt.Sprintf(`<port port="%s" protocol="%s"/>`, port.numbers("-"), port.Protocol)
			if port.First == 0 {
				element = fmt.Sprintf(`<protocol value="%d"/>`, map[string]int{"ipencap": 4, "esp": 50}[port.Protocol])
			}
			if o.From == nil {
				rules.WriteString("  " + element + "\n")
			}
			for _, address := range o.From {
				family := map[bool]string{true: "ipv4", false: "ipv6"}[address.Is4()]
				fmt.Fprintf(&rules, "  <rule family=\"%s\"><source address=\"%s\"/>%s<accept/></rule>\n", family, address, element)
			}
		}
	}
	for _, prefix := range f.Ranges {
		zone += fmt.Sprintf("  <source address=\"%s\"/>\n", prefix)
	}
	return "<policy target=\"CONTINUE\">\n  <ingress-zone name=\"ANY\"/>\n  <egress-zone name=\"HOST\"/>\n" + rules.String() + "</policy>\n",
		"<zone target=\"ACCEPT\">\n" + zone + "</zone>\n"
}
