package kube

import (
	"context"
	"fmt"
	"net/url"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Read returns the answer at a path of the API, or nil if there is nothing there.
func (c *Client) Read(ctx context.Context, path string, query url.Values) ([]byte, error) {
	return c.read(ctx, path, query, "application/json, */*")
}

// ReadNames is Read for a list of which only each object's metadata is sent.
func (c *Client) ReadNames(ctx context.Context, path string, query url.Values) ([]byte, error) {
	return c.read(ctx, path, query, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
}

func (c *Client) read(ctx context.Context, path string, query url.Values, accept string) ([]byte, error) {
	request := c.typed.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", accept)
	for name := range query {
		request.Param(name, query.Get(name))
	}
	result := request.Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return result.Raw()
}

// MayCreateSecrets asks whether a service account may create Secrets in a namespace. The question is not stored.
func (c *Client) MayCreateSecrets(ctx context.Context, accountNamespace, account, namespace string) (bool, error) {
	review, err := c.typed.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + accountNamespace + ":" + account,
			Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + accountNamespace},
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "secrets"},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("ask whether %s may create Secrets in %s: %w", account, namespace, err)
	}
	return review.Status.Allowed, nil
}
