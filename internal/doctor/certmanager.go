package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

type Certificate struct {
	Name `json:"metadata"`
	Spec struct {
		SecretName string
		DNSNames   []string
		IssuerRef  struct{ Name, Kind, Group string }
	}
	Status Status
}

func (c *Certificate) secret() Name { return c.sibling(c.Spec.SecretName) }

// Issuer is an Issuer or, without a namespace, a ClusterIssuer.
type Issuer struct {
	Name   `json:"metadata"`
	Status Status
}

// Challenge is an ACME challenge that is under way or has failed.
type Challenge struct {
	Name   `json:"metadata"`
	Spec   struct{ DNSName, Type string }
	Status struct{ State, Reason string }
}

func (w *Workload) isCertManager() bool {
	return w.Kind == "Deployment" && (w.App == "cert-manager" || w.Name.Name == "cert-manager")
}

// certManagerProblem is empty while its controller runs.
func (e *exam) certManagerProblem() string {
	switch w := pick.First(e.Objects.Workloads, (*Workload).isCertManager); {
	case w == nil:
		return "the cluster has no Deployment of cert-manager"
	case !w.Serving:
		return w.String() + " has no ready Pod"
	}
	return ""
}

// scopedKind gives, for an object of an operator that has a kind with namespaces and one without, its kind.
func scopedKind(kind string, name Name) string {
	if name.Namespace == "" {
		return "Cluster" + kind
	}
	return kind
}

func (e *exam) checkCertificates() {
	for _, c := range pick.Where(e.Objects.Certificates, func(c *Certificate) bool { return !c.Status.ready() }) {
		f := Finding{
			Code: CertificateNotReady, Subject: "Certificate " + c.String(), Cause: "cert-manager has not issued it",
			Evidence: []string{c.Status.condition("Ready").String()},
			Remedy:   "Follow its events to the request that fails.",
			Next:     kubectl(c.Namespace, "describe", "certificates.cert-manager.io", c.Name.Name),
		}
		if issuing := c.Status.condition("Issuing"); issuing.Status == "False" {
			f.Evidence = append(f.Evidence, issuing.String())
		}
		if event := e.Objects.lastEvent("Certificate", c.Name); event != nil {
			f.Evidence = append(f.Evidence, event.String())
		}
		if !e.blameIssuer(c, &f) && !e.blameChallenge(c, &f) && e.certManagerProblem() != "" {
			cause := e.brokenCharts["cert-manager"]
			if w := pick.First(e.Objects.Workloads, (*Workload).isCertManager); w != nil {
				cause = e.brokenWorkloads[w]
			}
			if cause.explains("%s is not ready", f.Subject) {
				e.missingSecrets[c.secret()] = cause
				continue
			}
			f.Cause, f.Evidence = "cert-manager does not run", append(f.Evidence, e.certManagerProblem())
			f.Remedy = "Install cert-manager, or fix its Pods."
			f.Next = kubectl("", "get", "pods", "--all-namespaces", "-l", "app.kubernetes.io/name=cert-manager")
		}
		e.missingSecrets[c.secret()] = e.add(f)
	}
}

// blameIssuer passes over the issuers of other API groups, which it cannot see.
func (e *exam) blameIssuer(c *Certificate, f *Finding) bool {
	ref := c.Spec.IssuerRef
	if cmp.Or(ref.Group, "cert-manager.io") != "cert-manager.io" {
		return false
	}
	name := c.sibling(ref.Name)
	if ref.Kind == "ClusterIssuer" {
		name.Namespace = ""
	}
	kind := scopedKind("Issuer", name)
	switch issuer := pick.First(e.Objects.Issuers, func(i *Issuer) bool { return i.Name == name }); {
	case issuer == nil:
		f.Cause = fmt.Sprintf("its %s %s does not exist", kind, name)
		for _, other := range pick.Where(e.Objects.Issuers, func(i *Issuer) bool { return i.Name.Name == ref.Name }) {
			f.Evidence = append(f.Evidence, fmt.Sprintf("the name is that of the %s %s", scopedKind("Issuer", other.Name), other.Name))
		}
		f.Remedy = "Correct the name or the kind in issuerRef, or in the Ingress's annotation."
		f.Next = kubectl("", "get", "issuers,clusterissuers", "--all-namespaces")
	case issuer.Status.failing():
		f.Cause = fmt.Sprintf("its %s %s is not ready", kind, name)
		f.Evidence = append(f.Evidence, kind+": "+issuer.Status.condition("Ready").String())
		f.Remedy, f.Next = "Fix the issuer.", kubectl(name.Namespace, "describe", strings.ToLower(kind), name.Name)
	default:
		return false
	}
	return true
}

func (e *exam) blameChallenge(c *Certificate, f *Finding) bool {
	challenge := pick.First(e.Objects.Challenges, func(ch *Challenge) bool {
		return ch.Namespace == c.Namespace && ch.Status.State != "valid" && ch.Status.Reason != "" &&
			(slices.Contains(c.Spec.DNSNames, ch.Spec.DNSName) || slices.Contains(c.Spec.DNSNames, "*."+ch.Spec.DNSName))
	})
	if challenge != nil {
		f.Cause = fmt.Sprintf("the ACME %s challenge for %s does not pass", challenge.Spec.Type, challenge.Spec.DNSName)
		f.Evidence = append(f.Evidence, "Challenge: "+challenge.Status.Reason)
		f.Remedy = "See that the name resolves as the challenge needs, from inside the cluster too."
		f.Next = kubectl(c.Namespace, "describe", "challenge", challenge.Name.Name)
	}
	return challenge != nil
}
