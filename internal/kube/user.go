package kube

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	// shortestLifetime is the least that the API server lets a request ask for.
	shortestLifetime = 10 * time.Minute
	signingTimeout   = time.Minute
	cleanupTimeout   = 10 * time.Second
)

// User is whom a certificate is issued to, and for how long.
type User struct {
	Name   string
	Groups []string
	TTL    time.Duration
}

// Check refuses what the signer would, and the names of Kubernetes' own components, whose rights nobody can take away.
func (u User) Check() error {
	for _, name := range append([]string{u.Name}, u.Groups...) {
		switch {
		case name == "":
			return errors.New("the name of the user or of a group is empty")
		case name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl):
			return fmt.Errorf("the name %q has a space at an end, or a control character", name)
		case strings.HasPrefix(name, "system:"):
			return fmt.Errorf("%s is refused: names that begin with system: are Kubernetes' own, and a certificate cannot be revoked\n"+
				"Use a name of your own, and bind it to a role, such as cluster-admin. A binding can be deleted again.", name)
		}
	}
	if u.TTL < shortestLifetime {
		return fmt.Errorf("--ttl is %s, and the cluster signs for no less than 10m", u.TTL)
	}
	return nil
}

// Credential is a user's certificate and key.
type Credential struct {
	User      string
	Expires   time.Time
	cert, key []byte
	// Shortened says that the signer gave less time than was asked for.
	Shortened bool
}

// Issue has the cluster sign a certificate for a key that is made here, and goes nowhere. It deletes its request on every way out.
func (c *Client) Issue(ctx context.Context, u User) (*Credential, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	issued := &Credential{User: u.Name}
	if issued.key, err = keyutil.MarshalPrivateKeyToPEM(key); err != nil {
		return nil, err
	}
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: u.Name, Organization: u.Groups}, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("make the signing request: %w", err)
	}
	if issued.cert, err = c.sign(ctx, request, u.TTL); err != nil {
		return nil, fmt.Errorf("have the cluster sign a certificate: %w", err)
	}
	signed := rke2.FirstCertificate(issued.cert)
	if signed == nil || !key.PublicKey.Equal(signed.PublicKey) {
		return nil, errors.New("the cluster's signer returned no certificate for the key")
	}
	issued.Expires, issued.Shortened = signed.NotAfter, signed.NotAfter.Sub(signed.NotBefore) < u.TTL-time.Minute
	return issued, nil
}

func (c *Client) sign(ctx context.Context, request []byte, ttl time.Duration) (signed []byte, err error) {
	requests, name := c.typed.CertificatesV1().CertificateSigningRequests(), "drover-"+strings.ToLower(rand.Text())
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = requests.Delete(ctx, name, metav1.DeleteOptions{}) // else Kubernetes deletes it within a day, and it holds no secret
	}()
	ctx, cancel := context.WithTimeout(ctx, signingTimeout+cleanupTimeout)
	defer cancel()
	_, err = requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientSignerName,
			ExpirationSeconds: new(int32(min(ttl.Seconds(), math.MaxInt32))),
			Usages:            []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) { // a failover repeats the request
		return nil, err
	}
	err = poll.Until(ctx, signingTimeout, func(string) {}, func(ctx context.Context) error {
		signed, err = c.approve(ctx, name)
		return err
	})
	return signed, err
}

// approve returns the certificate once there is one.
func (c *Client) approve(ctx context.Context, name string) ([]byte, error) {
	requests := c.typed.CertificatesV1().CertificateSigningRequests()
	live, err := requests.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	} else if len(live.Status.Certificate) > 0 {
		return live.Status.Certificate, nil
	}
	for _, condition := range live.Status.Conditions {
		if condition.Type == certificatesv1.CertificateDenied || condition.Type == certificatesv1.CertificateFailed {
			return nil, poll.Permanent(fmt.Errorf("the request is marked %s: %s", condition.Type, condition.Message))
		}
	}
	if len(live.Status.Conditions) == 0 {
		live.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
			{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "DroverKubeconfig"},
		}
		if _, err := requests.UpdateApproval(ctx, name, live, metav1.UpdateOptions{}); IsVerdict(err) {
			return nil, poll.Permanent(err)
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("kube-controller-manager has not signed it; see 'drover doctor'")
}

// Grants lists the roles that bindings give the user or one of its groups. One that is missing or empty gives nothing.
func (c *Client) Grants(ctx context.Context, u User) (grants []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, signingTimeout)
	defer cancel()
	rbac := c.typed.RbacV1()
	wide, errWide := rbac.ClusterRoleBindings().List(ctx, metav1.ListOptions{})
	bindings, err := rbac.RoleBindings(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err = errors.Join(errWide, err); err != nil {
		return nil, fmt.Errorf("list the role bindings: %w", err)
	}
	for _, b := range wide.Items {
		bindings.Items = append(bindings.Items, rbacv1.RoleBinding{Subjects: b.Subjects, RoleRef: b.RoleRef})
	}
	for _, b := range bindings.Items {
		if !slices.ContainsFunc(b.Subjects, u.is) {
			continue
		}
		switch rules, err := c.rulesOf(ctx, b); {
		case err != nil && !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("read the role %s: %w", b.RoleRef.Name, err)
		case len(rules) == 0:
		case b.Namespace == "":
			grants = append(grants, b.RoleRef.Name+" everywhere")
		default:
			grants = append(grants, b.RoleRef.Name+" in "+b.Namespace)
		}
	}
	slices.Sort(grants)
	return slices.Compact(grants), nil
}

func (u User) is(s rbacv1.Subject) bool {
	return s.Kind == rbacv1.UserKind && s.Name == u.Name || s.Kind == rbacv1.GroupKind && slices.Contains(u.Groups, s.Name)
}

func (c *Client) rulesOf(ctx context.Context, b rbacv1.RoleBinding) ([]rbacv1.PolicyRule, error) {
	if b.RoleRef.Kind == "Role" {
		role, err := c.typed.RbacV1().Roles(b.Namespace).Get(ctx, b.RoleRef.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return role.Rules, nil
	}
	role, err := c.typed.RbacV1().ClusterRoles().Get(ctx, b.RoleRef.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return role.Rules, nil
}

// Kubeconfig puts the credential in place of the administrator's in an export.
func (c *Credential) Kubeconfig(export []byte) ([]byte, error) {
	config, err := clientcmd.Load(export)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	cluster := config.Contexts[config.CurrentContext].Cluster
	name := c.User + "@" + cluster
	config.AuthInfos = map[string]*api.AuthInfo{name: {ClientCertificateData: c.cert, ClientKeyData: c.key}}
	config.CurrentContext, config.Contexts = name, map[string]*api.Context{name: {Cluster: cluster, AuthInfo: name}}
	return clientcmd.Write(*config)
}

// IsOfUser reports whether a kubeconfig holds nothing but that user's access to the same cluster as an export.
func IsOfUser(earlier, export []byte, user string) bool {
	config, err := clientcmd.Load(earlier)
	return err == nil && len(config.Clusters) == 1 && len(config.AuthInfos) == 1 && len(config.Contexts) == 1 &&
		KubeconfigIdentity(earlier) == KubeconfigIdentity(export) && config.Clusters[strings.TrimPrefix(config.CurrentContext, user+"@")] != nil
}
