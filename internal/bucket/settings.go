// Package bucket lists, reads and deletes the snapshots that RKE2 keeps in S3. It needs no running RKE2.
package bucket

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-rke2/drover/internal/rke2"
)

// ErrNoKeys is a bucket that RKE2 reaches by its machine's role, for which drover has nothing to sign with.
var ErrNoKeys = errors.New("no access key is configured for the bucket\nSet AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY on this machine.")

const (
	amazon = "s3.amazonaws.com"
	// noProxy, in place of a proxy's URL, passes by that of the environment.
	noProxy = "none"
)

type Settings struct {
	Endpoint, Region, Name, Folder string
	// Lookup is dns, path or anything else for RKE2's own choice.
	Lookup, Proxy string
	// CA is PEM text. CAFile is a file on the servers.
	CA, CAFile            string
	PlainHTTP, SkipVerify bool
	Keys                  aws.Credentials
}

// ReadSettings takes RKE2's etcd-s3-* keys. Without an access key among them, it takes this machine's from the environment.
func ReadSettings(config rke2.Config) Settings {
	text := func(key string) string { return config.Text("etcd-s3-" + key) }
	s := Settings{
		Endpoint: cmp.Or(text("endpoint"), amazon), Region: cmp.Or(text("region"), "us-east-1"),
		Name: text("bucket"), Folder: strings.Trim(path.Clean("/"+text("folder")), "/"),
		Lookup: strings.ToLower(text("bucket-lookup-type")), Proxy: text("proxy"),
		PlainHTTP: config.Bool("etcd-s3-insecure"), SkipVerify: config.Bool("etcd-s3-skip-ssl-verify"),
		Keys: aws.Credentials{AccessKeyID: text("access-key"), SecretAccessKey: text("secret-key"), SessionToken: text("session-token")},
	}
	if !s.Keys.HasKeys() {
		s.Keys = aws.Credentials{
			AccessKeyID: os.Getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: os.Getenv("AWS_SECRET_ACCESS_KEY"),
			SessionToken: os.Getenv("AWS_SESSION_TOKEN"),
		}
	}
	const pem = "-----BEGIN"
	ca := text("endpoint-ca")
	switch decoded, _ := base64.StdEncoding.DecodeString(ca); {
	case strings.Contains(ca, pem):
		s.CA = ca
	case strings.Contains(string(decoded), pem):
		s.CA = string(decoded)
	default:
		s.CAFile = ca
	}
	return s
}

// Location is the s3:// address of a file in the folder or, for no name, of the folder.
func (s Settings) Location(name string) string { return "s3://" + path.Join(s.Name, s.Folder, name) }

// address picks between the two forms of an object's URL as RKE2's client does.
func (s Settings) address(key string) *url.URL {
	u := &url.URL{Scheme: "https", Host: s.Endpoint, Path: "/" + s.Name + "/" + key}
	if s.PlainHTTP {
		u.Scheme = "http"
	}
	if s.Endpoint == amazon {
		u.Host = "s3." + s.Region + ".amazonaws.com"
	}
	hosted := strings.HasSuffix(u.Host, ".amazonaws.com") || strings.HasSuffix(u.Host, ".aliyuncs.com") || u.Host == "storage.googleapis.com"
	// A dot in the name would take the host outside the endpoint's wildcard certificate.
	if s.Lookup == "dns" || (s.Lookup != "path" && hosted && !strings.Contains(s.Name, ".")) {
		u.Host, u.Path = s.Name+"."+u.Host, "/"+key
	}
	return u
}
