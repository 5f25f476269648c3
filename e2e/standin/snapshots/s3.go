package snapshots

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/drover-rke2/drover/e2e/standin/config"
)

// S3 says how to reach a bucket.
type S3 struct {
	// ClusterID is the UID of kube-system, which RKE2 notes on each upload.
	ClusterID                                   string `json:"-"`
	AccessKey, SecretKey, SessionToken          string
	Bucket, BucketLookup, Folder, Region, Proxy string
	Endpoint, EndpointCA                        string
	Insecure, SkipSSLVerify                     bool
	Retention                                   int
	Timeout                                     time.Duration
	// ConfigSecret is empty if any other option was given.
	ConfigSecret string
}

// S3Settings is nil unless etcd-s3 is set.
func S3Settings(settings config.Values) *S3 {
	if !settings.Bool("etcd-s3") {
		return nil
	}
	s3 := readS3(settings.String)
	if !settings.IsSet("etcd-s3-retention") {
		s3.Retention = settings.Int("etcd-snapshot-retention")
	}
	if defaults := readS3(func(string) string { return "" }); s3 == defaults {
		s3.ConfigSecret = settings.String("etcd-s3-config-secret")
	}
	return &s3
}

// S3FromSecret reads the data of the Secret that ConfigSecret names.
func S3FromSecret(data map[string][]byte) *S3 {
	return new(readS3(func(key string) string { return string(data[key]) }))
}

func readS3(value func(key string) string) S3 {
	option := func(name, fallback string) string { return cmp.Or(value("etcd-s3-"+name), fallback) }
	// Flags were checked when they were parsed, and in a Secret a bad value counts as zero.
	insecure, _ := strconv.ParseBool(option("insecure", "false"))
	skipVerify, _ := strconv.ParseBool(option("skip-ssl-verify", "false"))
	retention, _ := strconv.Atoi(option("retention", "5"))
	timeout, _ := time.ParseDuration(option("timeout", "5m"))
	return S3{
		AccessKey: option("access-key", ""), SecretKey: option("secret-key", ""), SessionToken: option("session-token", ""),
		Bucket: option("bucket", ""), BucketLookup: option("bucket-lookup-type", ""), Folder: option("folder", ""),
		Region: option("region", "us-east-1"), Proxy: option("proxy", ""),
		Endpoint: option("endpoint", "s3.amazonaws.com"), EndpointCA: option("endpoint-ca", ""),
		Insecure: insecure, SkipSSLVerify: skipVerify, Retention: retention, Timeout: timeout,
	}
}

type bucket struct {
	*S3
	client *minio.Client
}

func (s *S3) transport() (*http.Transport, error) {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{InsecureSkipVerify: s.SkipSSLVerify}, DisableKeepAlives: true,
	}
	if s.Proxy != "" {
		proxy, err := url.Parse(s.Proxy)
		if err != nil {
			return nil, fmt.Errorf("failed to parse etcd-s3-proxy value as URL: %w", err)
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	if s.EndpointCA == "" {
		return transport, nil
	}
	// The CA is PEM as it is or in base64, or else a file.
	ca, err := base64.StdEncoding.DecodeString(s.EndpointCA)
	if strings.Contains(s.EndpointCA, "-----BEGIN") {
		ca, err = []byte(s.EndpointCA), nil
	} else if err != nil || !strings.Contains(string(ca), "-----BEGIN") {
		ca, err = os.ReadFile(s.EndpointCA)
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if err == nil && !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(ca) {
		err = errors.New("no certificates loaded from etcd-s3-endpoint-ca")
	}
	return transport, err
}

func (s *S3) open(ctx context.Context) (*bucket, error) {
	if s.Bucket == "" {
		return nil, errors.New("s3 bucket name was not set")
	}
	transport, err := s.transport()
	if err != nil {
		return nil, err
	}
	// Without keys RKE2 would ask the cloud's metadata service. The lab has none, so requests go unsigned.
	client, err := minio.New(s.Endpoint, &minio.Options{
		Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, s.SessionToken), Secure: !s.Insecure, Region: s.Region,
		BucketLookup: map[string]minio.BucketLookupType{"dns": minio.BucketLookupDNS, "path": minio.BucketLookupPath}[s.BucketLookup],
		Transport:    transport, MaxRetries: 2,
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	switch exists, err := client.BucketExists(ctx, s.Bucket); {
	case err != nil:
		return nil, fmt.Errorf("failed to test for existence of bucket %s: %w", s.Bucket, err)
	case !exists:
		return nil, fmt.Errorf("bucket %s does not exist", s.Bucket)
	}
	return &bucket{s, client}, nil
}

func (b *bucket) key(name string) string { return path.Join(b.Folder, name) }

func (b *bucket) location(name string) string { return "s3://" + b.Bucket + "/" + b.key(name) }

func (b *bucket) upload(ctx context.Context, file string) error {
	ctx, cancel := context.WithTimeout(ctx, b.Timeout)
	defer cancel()
	_, err := b.client.FPutObject(ctx, b.Bucket, b.key(filepath.Base(file)), file, minio.PutObjectOptions{
		UserMetadata: map[string]string{"Rke2-Cluster-Id": b.ClusterID},
	})
	return err
}

func (b *bucket) list(ctx context.Context) (files []File, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.Timeout)
	defer cancel()
	for object := range b.client.ListObjects(ctx, b.Bucket, minio.ListObjectsOptions{Prefix: b.Folder, Recursive: true}) {
		if object.Err != nil {
			return nil, object.Err
		}
		file := newFile(path.Base(object.Key), s3Node, "s3://"+b.Bucket+"/"+object.Key, object.Size, object.LastModified)
		file.Spec.S3 = map[string]string{"endpoint": b.Endpoint, "bucket": b.Bucket, "region": b.Region, "prefix": b.Folder}
		files = append(files, file)
	}
	return files, nil
}

func (b *bucket) remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, b.Timeout)
	defer cancel()
	return b.client.RemoveObject(ctx, b.Bucket, b.key(name), minio.RemoveObjectOptions{})
}

// Locate returns the file to restore from. With a bucket, the name is always an object's, which is downloaded.
func (s *Store) Locate(ctx context.Context, name string) (string, error) {
	file := name
	if s.bucket != nil {
		file = filepath.Join(s.folder.dir, path.Base(name))
		ctx, cancel := context.WithTimeout(ctx, s.bucket.Timeout)
		defer cancel()
		if err := s.bucket.client.FGetObject(ctx, s.bucket.Bucket, s.bucket.key(name), file, minio.GetObjectOptions{}); err != nil {
			return "", fmt.Errorf("failed to download snapshot from S3: %w", err)
		}
	}
	switch info, err := os.Stat(file); {
	case err != nil:
		return "", fmt.Errorf("etcd: snapshot path does not exist: %s", file)
	case info.IsDir():
		return "", fmt.Errorf("etcd: snapshot path must be a file, not a directory: %s", file)
	case strings.HasSuffix(file, ".zip"):
		// Some releases look for the archive below the snapshot folder, however absolute its path.
		return "", fmt.Errorf("open %s: no such file or directory", filepath.Join(s.folder.dir, file))
	}
	return file, nil
}
