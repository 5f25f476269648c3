package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/e2e/standin/access"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/pki"
	"github.com/drover-rke2/drover/e2e/standin/server"
)

func rotateToken(ctx context.Context, settings config.Values) error {
	fmt.Println("WARNING: Recommended to keep a record of the old token. " +
		"If restoring from a snapshot, you must use the token associated with that snapshot.")
	call := callFor(settings)
	// This one command overlooks --data-dir.
	call.data = disk.DefaultData
	if err := call.do(ctx, http.MethodPut, "/v1-rke2/token", server.TokenRotation{NewToken: settings.String("new-token")}, nil); err != nil {
		return err
	}
	fmt.Println("Token rotated, restart rke2 nodes with new token")
	return nil
}

// createToken prints a token that lets agents join until it expires.
func createToken(ctx context.Context, settings config.Values) error {
	ttl, err := time.ParseDuration(settings.String("ttl"))
	if err != nil {
		return err
	}
	login := pki.Login{URL: "https://127.0.0.1:6443", CAFile: settings.Data().TLS("server-ca.crt"), Stem: settings.Data().TLS("client-admin")}
	ca, err := os.ReadFile(login.CAFile)
	if err != nil {
		return err
	}
	api, err := kube.New(login)
	if err != nil {
		return err
	}
	id, password := disk.RandomHex(6), disk.RandomHex(16)
	secret := corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-" + id}, Type: corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{"token-id": id, "token-secret": password, "usage-bootstrap-authentication": "true"},
	}
	if ttl > 0 {
		secret.StringData["expiration"] = time.Now().Add(ttl).UTC().Format(time.RFC3339)
	}
	if err := api.Create(ctx, kube.Secrets, secret); err != nil {
		return err
	}
	fmt.Println(access.FullToken(ca, id+"."+password))
	return nil
}
