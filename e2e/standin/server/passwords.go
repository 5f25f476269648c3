package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/kube"
)

func passwordSecret(node string) string { return node + ".node-password.rke2" }

// admitNode checks a node's password. Before any API server is up, only this server's own node gets in, and on a
// server that has none, every node.
func (s *server) admitNode(ctx context.Context, name, password string) error {
	if name == "" || password == "" {
		return refusal{http.StatusBadRequest, errors.New("node name or password not set")}
	}
	own, _ := disk.Text(disk.NodePassword)
	switch {
	case s.reachedAPI.Load():
		err := s.ensurePassword(ctx, name, password)
		if !errors.Is(err, errNotRecorded) {
			return err
		}
		// The node may be the one that a webhook's Pods are waiting for.
		logrus.Warnf("Failed to ensure node-password secret for node %s: %v", name, err)
		s.admitted.Store(name, password)
		return nil
	case name == s.Name && password != own:
		return refusal{http.StatusForbidden, errors.New("unable to verify local node password")}
	case name == s.Name || s.Bool("disable-apiserver"):
		s.admitted.Store(name, password)
		return nil
	}
	return errNoAPI
}

var errNotRecorded = errors.New("the API server refuses the Secret")

// ensurePassword records the first password seen under a name, and refuses any other.
func (s *server) ensurePassword(ctx context.Context, name, password string) error {
	// RKE2 uses scrypt, which costs the lab too much.
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(name+":"+password)))
	secret := corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: passwordSecret(name)},
		Type:       "rke2.cattle.io/node-password", Immutable: new(true), Data: map[string][]byte{"hash": []byte(hash)},
	}
	refused := s.api.Create(ctx, kube.Secrets, secret)
	if err := s.api.Get(ctx, kube.Secrets+"/"+secret.Name, &secret); refused != nil && apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", errNotRecorded, refused)
	} else if err != nil {
		return err
	}
	if string(secret.Data["hash"]) != hash {
		return refusal{http.StatusForbidden, fmt.Errorf("unable to verify password for node %s: hash does not match", name)}
	}
	return nil
}

// checkAdmitted catches up on the nodes let in without their Secret. It is too late to refuse one.
func (s *server) checkAdmitted(ctx context.Context) {
	for name, password := range s.admitted.Range {
		err := s.ensurePassword(ctx, name.(string), password.(string))
		if err != nil {
			logrus.Warnf("Deferred node password secret validation failed: %v", err)
		}
		if !errors.Is(err, errNotRecorded) {
			s.admitted.Delete(name)
		}
	}
}

func (s *server) validBootstrapToken(ctx context.Context, token string) bool {
	id, password, _ := strings.Cut(token, ".")
	var secret corev1.Secret
	if err := s.api.Get(ctx, kube.Secrets+"/bootstrap-token-"+id, &secret); err != nil {
		return false
	}
	end, err := time.Parse(time.RFC3339, string(secret.Data["expiration"]))
	return string(secret.Data["token-secret"]) == password && (err != nil || time.Now().Before(end))
}
