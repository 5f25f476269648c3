package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

// What the controller passes on from AWS, Google Cloud, Azure, Vault and Kubernetes.
var (
	noSuchKey = regexp.MustCompile(
		`(?i)secret does not exist|secret not found|ResourceNotFoundException|ParameterNotFound|SecretNotFound|code = NotFound`)
	noSuchProperty = regexp.MustCompile(`(key|property) .+ does not exist in |cannot find secret data for key`)
	notJSON        = regexp.MustCompile(
		`(?is)\.extract.*unmarshal|unable to unmarshal secret|error unmarshalling json data|failed to unmarshall JSON`)
	noRole        = regexp.MustCompile(`IAM role must be associated|missing clientID`)
	noCredentials = regexp.MustCompile(
		`(?i)NoCredentialProviders|no EC2 IMDS role found|failed to refresh cached credentials.*IMDS|could not find default credentials`)
	denied = regexp.MustCompile(
		`(?i)Access ?Denied|Permission ?Denied|not authorized|Unauthorized|Unauthenticated|Forbidden|(Code|StatusCode|RESPONSE)[:= ]+40[13]\b|` +
			`UnrecognizedClient|InvalidClientTokenId|InvalidSignature|SignatureDoesNotMatch|ExpiredToken|InvalidIdentityToken`)
	cannotWrite = regexp.MustCompile(`cannot (create|update|patch) resource "secrets"`)
	noRoute     = regexp.MustCompile(`(?i)dial tcp|no such host|i/o timeout|no route to host|network is unreachable|` +
		`connection refused|deadline exceeded|TLS handshake timeout|proxyconnect`)
	noName = regexp.MustCompile(`lookup \S+.*(:53|no such host|i/o timeout)`)
	// quotedKey is the controller's mention of the remote key, whose name must not pass for the provider's answer.
	quotedKey = regexp.MustCompile(`\(key[:=][^)]*\)`)
)

func (c *esoCase) answer() string { return quotedKey.ReplaceAllString(c.said, "") }

func (c *esoCase) checkRemoteRefs() *Finding {
	switch answer := c.answer(); {
	case noSuchProperty.MatchString(answer):
		return c.found(ESORemoteProperty, "the remote value has no such property, or is not JSON",
			"Correct remoteRef.property; its case counts.", c.es.asks()...)
	case noSuchKey.MatchString(answer):
		return c.found(ESORemoteKey, "the provider has no such key", "Correct the key, or the store's region, project or path.", c.es.asks()...)
	case notJSON.MatchString(answer):
		return c.found(ESOExtractNotJSON, "dataFrom.extract needs a JSON object, and the remote value is not one",
			"Read it with an entry of spec.data, or store it as JSON.", c.es.asks()...)
	}
	return nil
}

// storeSaid returns a failing store's own last error, or nothing.
func (c *esoCase) storeSaid(s *Store) string {
	if !s.Status.failing() {
		return ""
	}
	if event := c.Objects.lastEvent(s.kind(), s.Name); event != nil {
		return event.Message
	}
	return cmp.Or(loggedError(c.controllers, s.kind(), s.Name), s.Status.condition("Ready").Message)
}

// heard returns the error, of the store or else of the ExternalSecret, that matches. ofStore tells which.
func (c *esoCase) heard(s *Store, pattern *regexp.Regexp) (message string, ofStore bool) {
	if said := c.storeSaid(s); pattern.MatchString(said) {
		return said, true
	}
	if pattern.MatchString(c.answer()) && !cannotWrite.MatchString(c.said) {
		return c.said, false
	}
	return "", false
}

// storeFinding is a fault of a store, which all the ExternalSecrets that use it share.
func storeFinding(code Code, s *Store, cause, remedy string, evidence ...string) Finding {
	return Finding{
		Code: code, Subject: s.String(), Cause: cause, Evidence: evidence, Remedy: remedy,
		Next: kubectl(s.Namespace, "describe", strings.ToLower(s.kind()), s.Name.Name),
	}
}

func (c *esoCase) checkRoles() *Finding {
	for _, s := range pick.Where(c.stores, func(s *Store) bool { return s.RoleAnnotation != "" }) {
		name := Name{cmp.Or(s.Namespace, s.Account.Namespace, c.es.Namespace), s.Account.Name}
		told, _ := c.heard(s, noRole)
		keyless, _ := c.heard(s, noCredentials)
		refused, _ := c.heard(s, denied)
		message := cmp.Or(told, keyless, refused)
		// Only AWS cannot do without the annotation on a named account. The controller's own may have the node's role, which a denial shows.
		if s.Account.Name == "" {
			if len(c.controllers) == 0 || cmp.Or(told, keyless) == "" {
				continue
			}
			name = Name{c.controllers[0].Namespace, c.controllers[0].Account}
		} else if message == "" && (s.Provider != "aws" || c.es.Status.ready()) {
			continue
		}
		account := pick.First(c.Objects.Accounts, func(a *Account) bool { return a.Name == name })
		if account != nil && slices.Contains(account.Annotations, s.RoleAnnotation) {
			continue
		}
		f := storeFinding(ESONoRoleAnnotation, s, fmt.Sprintf("it logs in as the ServiceAccount %s, which names no role at the provider", name),
			"Annotate the ServiceAccount with the role, in place of ROLE.", "the ServiceAccount has no annotation "+s.RoleAnnotation, message)
		f.Next = kubectl(name.Namespace, "annotate", "serviceaccount", name.Name, s.RoleAnnotation+"=ROLE")
		if account == nil {
			f.Evidence[0], f.Remedy = "the ServiceAccount does not exist", "Create it, and annotate it with "+s.RoleAnnotation+"."
			f.Next = kubectl(name.Namespace, "create", "serviceaccount", name.Name)
		}
		return c.add(f)
	}
	return nil
}

func (c *esoCase) checkDenial() *Finding {
	for _, s := range c.stores {
		const remedy = "Check the store's credentials, and what the provider's policy lets them read."
		for _, pattern := range []*regexp.Regexp{denied, noCredentials} {
			switch message, ofStore := c.heard(s, pattern); {
			case ofStore:
				return c.add(storeFinding(ESOAccessDenied, s, "the provider refuses its login", remedy, message))
			case message != "" && !strings.Contains(message, "exceeded quota"):
				f := c.found(ESOAccessDenied, "the provider denies its store's identity that key", remedy, c.es.asks()...)
				f.Next = storeFinding(ESOAccessDenied, s, "", "").Next
				return f
			}
		}
	}
	return nil
}

func (c *esoCase) checkRoute() *Finding {
	for _, s := range c.stores {
		message, _ := c.heard(s, noRoute)
		if message == "" {
			continue
		}
		if c.dns != nil && noName.MatchString(message) {
			return c.dns
		}
		f := storeFinding(ESONoRoute, s, "the controller cannot reach "+cmp.Or(s.Server, "the provider"),
			"Check the address, and DNS, NetworkPolicies, the proxy and the firewall on the controller's way out.", message)
		for _, w := range c.controllers {
			for _, policy := range pick.Where(c.Objects.EgressPolicies, func(p Name) bool { return p.Namespace == w.Namespace }) {
				f.Evidence = append(f.Evidence, "the NetworkPolicy "+policy.String()+" limits egress in the controller's namespace")
				f.Next = kubectl(policy.Namespace, "describe", "networkpolicies")
			}
		}
		return c.add(f)
	}
	return nil
}

func (c *esoCase) checkStoreStatus() *Finding {
	if s := pick.First(c.stores, func(s *Store) bool { return s.Status.failing() }); s != nil {
		said := strings.TrimPrefix(c.storeSaid(s), s.Status.condition("Ready").Message)
		return c.add(storeFinding(ESOStoreNotReady, s, "the controller cannot use this store", "Correct the store.",
			"status: "+s.Status.condition("Ready").String(), said))
	}
	return nil
}
