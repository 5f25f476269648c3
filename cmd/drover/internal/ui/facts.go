package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// Facts says what each host is. It is also the JSON form.
type Facts []HostFacts

// HostFacts has an Error, or the other fields.
type HostFacts struct {
	Host     string `json:"host"`
	Error    string `json:"error,omitempty"`
	OS       string `json:"os,omitempty"`
	Kernel   string `json:"kernel,omitempty"`
	Machine  string `json:"machine,omitempty"`
	CPUs     int    `json:"cpus,omitempty"`
	MemoryMB int    `json:"memory_mb,omitempty"`
	// Address is that of the default route.
	Address string `json:"address,omitempty"`
	RKE2    string `json:"rke2,omitempty"`
}

// NewFacts takes nodes that were all asked.
func NewFacts(nodes []*spec.Node, state *observe.State, masker *secret.Masker) Facts {
	all := Facts{}
	for _, node := range nodes {
		host := state.Hosts[node.Host]
		if host.Err != nil {
			all = append(all, HostFacts{Host: node.Host, Error: masker.Mask(host.Err.Error())})
			continue
		}
		f := host.Facts
		facts := HostFacts{Host: node.Host, OS: strings.TrimSpace(f.OSID + " " + f.OSVersion), Kernel: f.Kernel, Machine: f.Machine,
			CPUs: f.CPUs, MemoryMB: f.MemoryMB, RKE2: host.Install.Version.OrEmpty()}
		for _, address := range []spec.Address{f.DefaultIPv6, f.DefaultIPv4} {
			if address.Prefix.IsValid() {
				facts.Address = address.Prefix.Addr().String()
			}
		}
		all = append(all, facts)
	}
	return all
}

// Complete reports whether every host answered.
func (f Facts) Complete() bool {
	return !slices.ContainsFunc(f, func(host HostFacts) bool { return host.Error != "" })
}

func (f Facts) text(styles) string {
	var errs strings.Builder
	rows := []string{"HOST\tOS\tKERNEL\tMACHINE\tCPUS\tMEMORY\tADDRESS\tRKE2"}
	for _, h := range f {
		if h.Error != "" {
			fmt.Fprintln(&errs, "problem:", indent(h.Error, "  "))
		} else {
			rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%d MB\t%s\t%s",
				h.Host, h.OS, h.Kernel, h.Machine, h.CPUs, h.MemoryMB, h.Address, h.RKE2))
		}
	}
	return Printable(words.Table(rows) + errs.String())
}
