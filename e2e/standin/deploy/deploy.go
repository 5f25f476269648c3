// Package deploy stands in for RKE2's manifest controller and Helm controller, and for its packaged charts.
package deploy

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
	"github.com/drover-rke2/drover/e2e/internal/wake"
)

// scanInterval is a third of RKE2's, to keep scenarios short.
const scanInterval = 5 * time.Second

// Options say what a server deploys.
type Options struct {
	// Dir is the manifests folder.
	Dir string
	// Disabled names the files and subfolders whose objects are deleted, those from Unchosen included.
	Disabled []string
}

// Run runs both controllers until ctx ends. It outlasts any failure of the API.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	api, err := connect(config)
	if err != nil {
		return err
	}
	release, err := catalog.Running()
	if err != nil {
		return err
	}
	for err := api.defineKinds(ctx, release); err != nil; err = api.defineKinds(ctx, release) {
		logrus.Infof("Waiting to create CRDs: %v", err)
		if !wake.Sleep(ctx, time.Second) {
			return nil
		}
	}
	go newHelm(api).run(ctx)
	manifests := &scanner{api: api, Options: options, applied: map[string]time.Time{}}
	for force := true; ; {
		if err := manifests.scan(ctx, force); err == nil {
			force = false
		} else if ctx.Err() == nil {
			logrus.Errorf("Failed to process config: %v", err)
		}
		if !wake.Sleep(ctx, scanInterval) {
			return nil
		}
	}
}
