package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/drover-rke2/drover/e2e/lab"
)

// The account and the bucket of the lab's S3 server.
const (
	S3AccessKey = "lab-access-key"
	S3SecretKey = "lab/secret+key"
	S3Bucket    = "backups"
)

// S3 is a SeaweedFS server on the lab's network, with one bucket.
type S3 struct {
	// Endpoint speaks TLS, under the PEM certificate CA. PlainEndpoint speaks HTTP.
	Endpoint, PlainEndpoint, CA string
	// Client reaches it without drover.
	Client *minio.Client
}

// StartS3 runs the server until the test ends. Where it cannot be had, it skips the test, or fails it if CI=true.
func (c *Cluster) StartS3() *S3 {
	c.t.Helper()
	transport := c.Lab().HTTPClient().Transport
	weed, err := lab.SeaweedFS()
	if err != nil && os.Getenv("CI") != "true" {
		c.t.Skip(err)
	}
	c.must(err)
	address, _, _ := strings.Cut(lab.ReleaseAddress, ":")
	dir := c.t.TempDir()
	certificate, key, err := lab.SelfSigned()
	c.must(err)
	account := fmt.Sprintf(`{"identities": [{"name": "lab", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`,
		S3AccessKey, S3SecretKey)
	for name, content := range map[string][]byte{"s3.json": []byte(account), "tls.crt": certificate, "tls.key": key} {
		c.must(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	c.StartProgram(Options{Env: []string{"TMPDIR=" + dir}}, "sh", "-c", `cd "$0" && exec "$@" >log 2>&1`, dir, weed,
		"server", "-dir=.", "-ip=127.0.0.1",
		"-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.port=8090",
		"-volume.max=32", "-volume.minFreeSpace=0",
		"-s3", "-s3.ip.bind="+address, "-s3.port=8333", "-s3.port.https=8334", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
		"-filer.localSocket=filer.sock",
		"-s3.config=s3.json", "-s3.cert.file=tls.crt", "-s3.key.file=tls.key")
	s3 := &S3{Endpoint: address + ":8334", PlainEndpoint: address + ":8333", CA: string(certificate)}
	s3.Client, err = minio.New(s3.PlainEndpoint, &minio.Options{
		Creds: credentials.NewStaticV4(S3AccessKey, S3SecretKey, ""), Region: "us-east-1", Transport: transport, MaxRetries: 1,
	})
	c.must(err)
	c.Eventually("the S3 server makes a bucket", func() error {
		if err := s3.Client.MakeBucket(c.t.Context(), S3Bucket, minio.MakeBucketOptions{}); err != nil {
			log, _ := os.ReadFile(filepath.Join(dir, "log")) // empty until the server has started
			return fmt.Errorf("%w\n%s", err, log[max(0, len(log)-2000):])
		}
		return nil
	})
	return s3
}

// Objects returns the keys in the bucket, sorted.
func (c *Cluster) Objects(s3 *S3) (keys []string) {
	c.t.Helper()
	for object := range s3.Client.ListObjects(c.t.Context(), S3Bucket, minio.ListObjectsOptions{Recursive: true}) {
		c.must(object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}
