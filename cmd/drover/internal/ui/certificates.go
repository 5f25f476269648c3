package ui

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// CertificateCheck says how long each node's certificates last. It is also the JSON form.
type CertificateCheck struct {
	OK       bool               `json:"ok"`
	WarnDays int                `json:"warn_days"`
	Hosts    []HostCertificates `json:"hosts"`
}

// HostCertificates has, as its Status, ok, expiring, expired, none or unknown.
type HostCertificates struct {
	Host   string `json:"host"`
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
	// DaysLeft is that of the certificate that ends first, a CA or not.
	DaysLeft     *int                  `json:"days_left"`
	Certificates []observe.Certificate `json:"certificates"`
}

// NewCertificateCheck judges the hosts. failures are masked.
func NewCertificateCheck(
	hosts []string, found map[string][]observe.Certificate, failures map[string]string, warnDays int,
) CertificateCheck {
	check := CertificateCheck{OK: true, WarnDays: warnDays}
	for _, name := range hosts {
		host := HostCertificates{Host: name, Status: "ok", Error: failures[name], Certificates: append([]observe.Certificate{}, found[name]...)}
		switch first := soonest(host.Certificates); {
		case host.Error != "":
			host.Status = "unknown"
		case first == nil:
			host.Status = "none"
		default:
			if host.DaysLeft = new(daysLeft(first)); *host.DaysLeft < 0 {
				host.Status = "expired"
			} else if *host.DaysLeft < warnDays {
				host.Status = "expiring"
			}
		}
		check.OK = check.OK && host.Status == "ok"
		check.Hosts = append(check.Hosts, host)
	}
	return check
}

// soonest returns the certificate that ends first, or nil.
func soonest(certificates []observe.Certificate) *observe.Certificate {
	if len(certificates) == 0 {
		return nil
	}
	return new(slices.MinFunc(certificates, func(a, b observe.Certificate) int { return a.Expires.Compare(b.Expires) }))
}

func daysLeft(c *observe.Certificate) int { return int(math.Floor(time.Until(c.Expires).Hours() / 24)) }

func spellExpiry(c *observe.Certificate) string {
	switch {
	case c == nil:
		return "-"
	case daysLeft(c) < 0:
		return c.Expires.UTC().Format(time.DateOnly) + " (expired)"
	}
	return fmt.Sprintf("%s (%s)", c.Expires.UTC().Format(time.DateOnly), words.Count(daysLeft(c), "day"))
}

func (c CertificateCheck) text(styles) string {
	var advice []string
	rows := []string{"HOST\tSTATUS\tFIRST EXPIRY\tOF\tCA EXPIRY"}
	for _, host := range c.Hosts {
		first, file := soonest(host.Certificates), "-"
		if first != nil {
			file = first.File
		}
		authorities := pick.Where(host.Certificates, func(c observe.Certificate) bool { return c.Service == rke2.Authorities.Name })
		rows = append(rows, strings.Join([]string{host.Host, host.Status, spellExpiry(first), file, spellExpiry(soonest(authorities))}, "\t"))
		line := "Renew them with 'drover certs rotate'."
		switch {
		case host.Status == "ok":
			continue
		case host.Error != "":
			line = "problem: " + indent(host.Error, "  ")
		case first == nil:
			line = "problem: " + host.Host + " has no certificates; it has never run RKE2"
		case first.Service == rke2.Authorities.Name:
			line = "A CA is ending. Rotate the CAs before it has: drover certs rotate-ca"
		}
		advice = pick.Add(advice, line+"\n")
	}
	return Printable(words.Table(rows) + strings.Join(advice, ""))
}

// Renewals compare, for each host, the first expiry among the rotated certificates.
type Renewals []Renewal

// Renewal has no After where the host could not be read again.
type Renewal struct {
	Host   string               `json:"host"`
	Before *observe.Certificate `json:"before"`
	After  *observe.Certificate `json:"after"`
}

// NewRenewals leaves out a host that has none of the services. No services stands for all.
func NewRenewals(hosts, services []string, before, after map[string][]observe.Certificate) Renewals {
	first := func(certificates []observe.Certificate) *observe.Certificate {
		return soonest(slices.DeleteFunc(slices.Clone(certificates), func(c observe.Certificate) bool {
			return c.Service == rke2.Authorities.Name || (len(services) > 0 && !slices.Contains(services, c.Service))
		}))
	}
	renewals := Renewals{}
	for _, host := range hosts {
		if renewal := (Renewal{host, first(before[host]), first(after[host])}); renewal.Before != nil || renewal.After != nil {
			renewals = append(renewals, renewal)
		}
	}
	return renewals
}

func (r Renewals) text(styles) string {
	rows := []string{"HOST\tFIRST EXPIRY BEFORE\tAFTER"}
	for _, renewal := range r {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s", Printable(renewal.Host), spellExpiry(renewal.Before), spellExpiry(renewal.After)))
	}
	return words.Table(rows)
}
