package kube

import (
	"context"
	"crypto/sha1"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/internal/rke2"
)

// Reissue returns a chain and a key in PEM to replace that chain, or none to keep it.
type Reissue func(chain []byte) (next, key []byte, err error)

// ReplaceSupervisorCertificate changes the Secret that every supervisor watches, and serves from.
func (c *Client) ReplaceSupervisorCertificate(ctx context.Context, reissue Reissue) error {
	secrets := c.typed.CoreV1().Secrets(metav1.NamespaceSystem)
	secret, err := secrets.Get(ctx, "rke2-serving", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	chain, key, err := reissue(secret.Data[corev1.TLSCertKey])
	if chain == nil || err != nil {
		return err
	}
	secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey] = chain, key
	fingerprint := fmt.Sprintf("SHA1=%X", sha1.Sum(rke2.FirstCertificate(chain).Raw))
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, "listener.cattle.io/fingerprint", fingerprint)
	_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	return err
}
