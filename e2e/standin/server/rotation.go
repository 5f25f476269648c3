package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drover-rke2/drover/e2e/standin/access"
	"github.com/drover-rke2/drover/e2e/standin/bootstrap"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/kube"
)

// TokenRotation is the body of PUT /v1-rke2/token.
type TokenRotation struct {
	NewToken string `json:"newToken,omitempty"`
}

// rotateToken changes the files and the datastore. This supervisor goes on accepting only the old token until it restarts.
func (s *server) rotateToken(r *http.Request) (any, error) {
	var rotation TokenRotation
	if err := json.NewDecoder(r.Body).Decode(&rotation); err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	password, err := access.Password(cmp.Or(rotation.NewToken, disk.RandomHex(32)))
	if err != nil {
		return nil, hidden(err)
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	logins, err := s.readLogins()
	if err != nil {
		return nil, hidden(err)
	}
	old := logins["server"]
	if logins["node"] == logins["server"] && !s.IsSet("agent-token") && !s.IsSet("agent-token-file") {
		logins["node"] = password
	}
	logins["server"] = password
	// The files come first, so a datastore that is down leaves them ahead of it.
	if err := s.writeLogins(logins); err != nil {
		return nil, hidden(err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 10*time.Second)
	defer cancel()
	records, err := bootstrap.Fetch(ctx, s.etcd)
	if err != nil {
		return nil, hidden(err)
	}
	s.password = password
	// Only what the password file named is moved to the new token.
	if _, err := records.Open(old); err != nil {
		if _, err := records.Open(password); err != nil {
			return nil, hidden(err)
		}
	}
	return []byte{}, hidden(s.saveBundle(ctx))
}

// rotateCA stores new CAs in the datastore only. Each server takes them up at its next start.
func (s *server) rotateCA(r *http.Request) (any, error) {
	var update bootstrap.Bundle
	if err := json.NewDecoder(r.Body).Decode(&update); err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	// What the update lacks comes from this server's disk, whatever the datastore has by now.
	bundle, err := bootstrap.Read(s.data.Server())
	if err != nil {
		return nil, hidden(err)
	}
	if err := bundle.ReplaceAuthorities(update, r.FormValue("force") == "true"); err != nil {
		return nil, hidden(err)
	}
	return []byte{}, hidden(bundle.Store(r.Context(), s.etcd, s.password))
}

// EncryptionStatus is the answer of /v1-rke2/encrypt/status.
type EncryptionStatus struct {
	Stage        string   `json:"stage"`
	ActiveKey    string   `json:"activekey"`
	Enable       bool     `json:"enable"`
	HashMatch    bool     `json:"hashmatch,omitempty"`
	HashError    string   `json:"hasherror,omitempty"`
	InactiveKeys []string `json:"inactivekeys,omitempty"`
}

func (s *server) encryptionStatus(ctx context.Context) (EncryptionStatus, error) {
	var nodes corev1.NodeList
	keys, err := bootstrap.EncryptionKeys(s.data)
	if err := errors.Join(err, s.api.Get(ctx, kube.Nodes, &nodes)); err != nil {
		return EncryptionStatus{}, err
	}
	at := slices.IndexFunc(nodes.Items, func(node corev1.Node) bool { return node.Name == s.Name })
	if at < 0 || nodes.Items[at].Labels[controlPlaneLabel] == "" {
		return EncryptionStatus{}, fmt.Errorf("cannot manage secrets encryption on non control-plane node %s", s.Name)
	}
	own := nodes.Items[at].Annotations[encryptionAnnotation]
	status := EncryptionStatus{Enable: true}
	status.Stage, _, _ = strings.Cut(own, "-")
	for _, node := range nodes.Items {
		if node.Labels[controlPlaneLabel] != "" && node.Annotations[encryptionAnnotation] != own {
			status.HashError = fmt.Sprintf("hash does not match between %s and %s", s.Name, node.Name)
		}
	}
	status.HashMatch = status.HashError == ""
	for _, key := range keys {
		label := map[string]string{"aescbc": "AES-CBC ", "secretbox": "XSalsa20-POLY1305 "}[key.Provider] + key.Name
		if status.ActiveKey == "" {
			status.ActiveKey = label
		} else {
			status.InactiveKeys = append(status.InactiveKeys, label)
		}
	}
	return status, nil
}

func (s *server) serveEncryptionStatus(r *http.Request) (any, error) {
	status, err := s.encryptionStatus(r.Context())
	return status, hidden(err)
}

// rotateKeys goes on if the caller hangs up. Other servers cannot read the rewritten Secrets until they restart.
func (s *server) rotateKeys(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 5*time.Minute)
	defer cancel()
	switch status, err := s.encryptionStatus(ctx); {
	case err != nil:
		return nil, hidden(err)
	case !status.HashMatch:
		return nil, hidden(errors.New(status.HashError))
	case status.Stage != "start" && status.Stage != "reencrypt_finished":
		return nil, hidden(fmt.Errorf("incorrect stage: %s found on node %s", status.Stage, s.Name))
	}
	return []byte{}, hidden(s.reencrypt(ctx))
}

func (s *server) reencrypt(ctx context.Context) error {
	old, err := bootstrap.EncryptionKeys(s.data)
	if err := errors.Join(err, s.announceStage(ctx, "reencrypt_active")); err != nil {
		return err
	}
	key := bootstrap.NewEncryptionKey(s.cluster.EncryptProvider, "-"+time.Now().Format(time.RFC3339))
	if err := bootstrap.WriteEncryptionKeys(s.data, append([]bootstrap.EncryptionKey{key}, old...)...); err != nil {
		return err
	}
	// RKE2 waits for the API server to notice the file, which takes up to a minute. A restart is quicker.
	if err := errors.Join(s.startAPIServer(), s.awaitAPI(ctx, func() {})); err != nil {
		return err
	}
	var secrets corev1.SecretList
	if err := s.api.Get(ctx, "/api/v1/secrets", &secrets); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		err := s.api.Replace(ctx, "/api/v1/namespaces/"+secret.Namespace+"/secrets/"+secret.Name, secret)
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("failed to update secret: %w", err)
		}
	}
	logrus.Infof("Reencrypted %d secrets", len(secrets.Items))
	s.changing.Lock()
	defer s.changing.Unlock()
	err = errors.Join(bootstrap.WriteEncryptionKeys(s.data, key), bootstrap.RecordEncryptionStage(s.data, "reencrypt_finished"))
	if err := errors.Join(err, s.announceStage(ctx, "reencrypt_finished")); err != nil {
		return err
	}
	return s.saveBundle(ctx)
}

func (s *server) announceStage(ctx context.Context, stage string) error {
	mark, err := bootstrap.EncryptionMark(s.data, stage)
	if err != nil {
		return err
	}
	return s.api.PatchNode(ctx, s.Name, kube.Object{"annotations": kube.Object{encryptionAnnotation: mark}})
}
