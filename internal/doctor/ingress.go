package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Ingress is what an Ingress refers to.
type Ingress struct {
	Name
	// Class is spec.ingressClassName, and OldClass the annotation that came before it.
	Class, OldClass string
	// Served says that a controller has given it an address.
	Served     bool
	Backends   []Backend
	TLSSecrets []string
	// Issuer is set if an annotation asks cert-manager for its certificates.
	Issuer string
}

// Backend is a Service and a port's name or number.
type Backend struct{ Service, Port string }

// IngressClass is a controller's claim to a class.
type IngressClass struct {
	Name    string
	Default bool
}

type Service struct {
	Name `json:"metadata"`
	Spec struct {
		Type  string
		Ports []struct {
			Name string
			Port int
		}
	}
}

func fromIngress(i *networkingv1.Ingress) *Ingress {
	ingress := &Ingress{
		Name: nameOf(i), OldClass: i.Annotations["kubernetes.io/ingress.class"], Served: len(i.Status.LoadBalancer.Ingress) > 0,
		Class:  ptr.Deref(i.Spec.IngressClassName, ""),
		Issuer: cmp.Or(i.Annotations["cert-manager.io/cluster-issuer"], i.Annotations["cert-manager.io/issuer"]),
	}
	add := func(backend *networkingv1.IngressBackend) {
		// The AWS load balancer controller takes such a backend for the name of an annotation.
		if backend != nil && backend.Service != nil && backend.Service.Port.Name != "use-annotation" {
			port := backend.Service.Port
			ingress.Backends = append(ingress.Backends, Backend{backend.Service.Name, cmp.Or(port.Name, strconv.Itoa(int(port.Number)))})
		}
	}
	add(i.Spec.DefaultBackend)
	for _, rule := range i.Spec.Rules {
		for _, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			add(&path.Backend)
		}
	}
	for _, tls := range i.Spec.TLS {
		if tls.SecretName != "" {
			ingress.TLSSecrets = append(ingress.TLSSecrets, tls.SecretName)
		}
	}
	return ingress
}

func fromIngressClass(c *networkingv1.IngressClass) *IngressClass {
	return &IngressClass{c.Name, c.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"}
}

func (e *exam) checkIngresses() {
	for _, ingress := range e.Objects.Ingresses {
		e.checkClass(ingress)
		e.checkBackends(ingress)
		e.checkTLSSecrets(ingress)
	}
}

func (i *Ingress) subject() string { return "Ingress " + i.String() }

func (e *exam) checkClass(ingress *Ingress) {
	var known []string
	hasDefault := false
	for _, class := range e.Objects.IngressClasses {
		known, hasDefault = append(known, class.Name), hasDefault || class.Default
	}
	class := cmp.Or(ingress.Class, ingress.OldClass)
	// A controller may be set to take Ingresses with no class, or by the annotation. An address shows that one did.
	if slices.Contains(known, class) || (ingress.Class == "" && ingress.Served) || (class == "" && hasDefault) {
		return
	}
	controller := e.brokenCharts["rke2-ingress-nginx"]
	if class == "traefik" || (class == "" && controller == nil) {
		controller = e.brokenCharts["rke2-traefik"]
	}
	if slices.Contains([]string{"", "nginx", "traefik"}, class) && len(known) == 0 &&
		controller.explains("no controller serves %s", ingress.subject()) {
		return
	}
	f := Finding{
		Code: IngressUnknownClass, Subject: ingress.subject(),
		Cause:    fmt.Sprintf("its class %q does not exist, so no controller serves it", class),
		Evidence: []string{"the cluster's classes: " + cmp.Or(words.List(known), "none"), didYouMean(class, known)},
		Remedy:   "Set spec.ingressClassName to one of the cluster's classes.",
		Next:     kubectl(ingress.Namespace, "edit", "ingress", ingress.Name.Name),
	}
	if class == "" {
		f.Code, f.Cause = IngressNoClass, "it has no class, no class is the default, and no controller has given it an address"
		f.Evidence = f.Evidence[:1]
	}
	if len(known) == 0 {
		f.Remedy, f.Next = "Install a controller, such as with rke2_ingress_controller.", Command{Line: "drover explain rke2_ingress_controller"}
	}
	e.add(f)
}

func (e *exam) checkBackends(ingress *Ingress) {
	var evidence, names []string
	services := map[string]*Service{}
	for _, s := range e.Objects.Services {
		if s.Namespace == ingress.Namespace {
			services[s.Name.Name], names = s, append(names, s.Name.Name)
		}
	}
	for _, backend := range ingress.Backends {
		service := services[backend.Service]
		if service == nil {
			evidence = append(evidence, "there is no Service "+ingress.sibling(backend.Service).String(), didYouMean(backend.Service, names))
			if other := pick.First(e.Objects.Services, func(s *Service) bool { return s.Name.Name == backend.Service }); other != nil {
				evidence = append(evidence, "there is a Service "+other.String()+", but an Ingress reaches only its own namespace")
			}
			continue
		}
		var ports []string
		for _, port := range service.Spec.Ports {
			ports = append(ports, strconv.Itoa(port.Port), port.Name)
		}
		if ports = pick.Where(ports, func(port string) bool { return port != "" }); !slices.Contains(ports, backend.Port) &&
			service.Spec.Type != "ExternalName" {
			evidence = append(evidence,
				fmt.Sprintf("the Service %s has no port %s; it has %s", service.Name, backend.Port, cmp.Or(words.List(ports), "none")))
		}
	}
	if len(evidence) > 0 {
		e.add(Finding{
			Code: IngressServiceMissing, Subject: ingress.subject(),
			Cause: "it sends requests to a Service or port that does not exist", Evidence: evidence,
			Remedy: "Create the Service, or correct the backend.", Next: kubectl(ingress.Namespace, "get", "services"),
		})
	}
}

func (e *exam) checkTLSSecrets(ingress *Ingress) {
	f := Finding{
		Code: IngressTLSSecretMissing, Subject: ingress.subject(),
		Cause:  "its TLS Secret does not exist, so the controller serves its default certificate",
		Remedy: "Create the Secret in the Ingress's namespace, or have cert-manager issue it.",
		Next:   kubectl(ingress.Namespace, "get", "secrets", "--field-selector", "type=kubernetes.io/tls"),
	}
	for _, name := range ingress.TLSSecrets {
		secret := ingress.sibling(name)
		if e.Objects.secret(secret) != nil || e.missingSecrets[secret].explains("%s has no TLS Secret", ingress.subject()) {
			continue
		}
		f.Evidence = append(f.Evidence, "there is no Secret "+secret.String())
		if other := pick.First(e.Objects.Secrets, func(s *Secret) bool { return s.Name.Name == name }); other != nil {
			f.Evidence = append(f.Evidence, "there is a Secret "+other.String()+", but an Ingress reaches only its own namespace")
		}
		if ingress.Issuer != "" && !slices.ContainsFunc(e.Objects.Certificates, func(c *Certificate) bool { return c.secret() == secret }) {
			f.Evidence = append(f.Evidence,
				"an annotation names the issuer "+ingress.Issuer+", but cert-manager has made no Certificate for it", e.certManagerProblem())
			f.Remedy = "See that cert-manager runs, and what it says of the Ingress."
			f.Next = kubectl(ingress.Namespace, "describe", "ingress", ingress.Name.Name)
		}
	}
	if len(f.Evidence) > 0 {
		e.add(f)
	}
}
