package pki

import (
	"crypto/x509"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/drover-rke2/drover/e2e/standin/disk"
)

// Stems returns the full stems of the leaves that a host may hold for some services, or for all if none is named.
func Stems(data disk.Data, services ...string) ([]string, error) {
	byService := map[string][]string{}
	for _, leaf := range NodeLeaves("", nil) {
		byService[leaf.Service] = append(byService[leaf.Service], data.Agent(leaf.Stem))
	}
	for _, leaf := range append(ServerLeaves(nil), Supervisor(nil)) {
		byService[leaf.Service] = append(byService[leaf.Service], data.TLS(leaf.Stem))
	}
	if len(services) == 0 {
		services = slices.Collect(maps.Keys(byService))
	}
	var stems []string
	for _, service := range services {
		if byService[service] == nil {
			return nil, fmt.Errorf("service %s is not recognized", service)
		}
		stems = append(stems, byService[service]...)
	}
	return stems, nil
}

// Report describes one certificate, as `rke2 certificate check` does.
type Report struct {
	Filename, Subject, Issuer string
	Usages                    []string
	ExpiryTime                time.Time
	ResidualTime              time.Duration
	Status                    string
}

// Check reports on each leaf and on the CAs that follow it in its file. It passes over files that it cannot read.
func Check(stems []string) []Report {
	var reports []Report
	for _, stem := range stems {
		chain, _ := cert.CertsFromFile(stem + ".crt")
		for _, link := range chain {
			reports = append(reports, describe(filepath.Base(stem)+".crt", link))
		}
	}
	return reports
}

func describe(file string, c *x509.Certificate) Report {
	report := Report{file, c.Subject.CommonName, c.Issuer.CommonName, nil, c.NotAfter, time.Until(c.NotAfter), "OK"}
	if c.IsCA {
		report.Usages = []string{"CertSign"}
	}
	for _, usage := range c.ExtKeyUsage {
		report.Usages = append(report.Usages, map[x509.ExtKeyUsage]string{Client[0]: "ClientAuth", Server[0]: "ServerAuth"}[usage])
	}
	switch {
	case time.Now().Before(c.NotBefore):
		report.Status = "NOT YET VALID"
	case report.ResidualTime < 0:
		report.Status = "EXPIRED"
	case report.ResidualTime < RenewalWindow:
		report.Status = "WARNING"
	}
	return report
}

func (r Report) String() string {
	verdict := map[string]string{
		"OK": "is ok, expires at", "WARNING": "will expire within 120 days at", "EXPIRED": "expired at",
		"NOT YET VALID": "is not yet valid, expires at",
	}[r.Status]
	return fmt.Sprintf("%s: certificate %s (%s) %s %s",
		r.Filename, r.Subject, strings.Join(r.Usages, ","), verdict, r.ExpiryTime.Format(time.RFC3339))
}
