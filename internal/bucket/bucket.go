package bucket

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	// emptySHA256 is the hash of no bytes: no request has a body.
	emptySHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	// answerLimit bounds a page of a listing, and an error.
	answerLimit = 16 << 20
	mostTries   = 4
)

// Bucket is a folder in S3, and a way there.
type Bucket struct {
	Settings
	Transport http.RoundTripper
}

type Object struct {
	Name     string    `xml:"Key"`
	Size     int64     `xml:"Size"`
	Modified time.Time `xml:"LastModified"`
}

// List returns the files directly in the folder. A folder inside it may be another cluster's.
func (b *Bucket) List(ctx context.Context) ([]Object, error) {
	prefix := strings.TrimPrefix(b.Folder+"/", "/")
	query := url.Values{"list-type": {"2"}, "delimiter": {"/"}, "prefix": {prefix}}
	var objects []Object
	for {
		var page struct {
			XMLName               xml.Name `xml:"ListBucketResult"`
			Contents              []Object
			NextContinuationToken string
		}
		err := b.do(ctx, http.MethodGet, "", query, func(answer *http.Response) error {
			whole, err := io.ReadAll(io.LimitReader(answer.Body, answerLimit))
			if err != nil {
				return err
			}
			return xml.Unmarshal(whole, &page)
		})
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", b.Location(""), err)
		}
		for _, object := range page.Contents {
			if name, inside := strings.CutPrefix(object.Name, prefix); inside && strings.Trim(name, ".") != "" && !strings.Contains(name, "/") {
				objects = append(objects, Object{name, object.Size, object.Modified})
			}
		}
		if page.NextContinuationToken == "" || page.NextContinuationToken == query.Get("continuation-token") {
			return objects, nil
		}
		query.Set("continuation-token", page.NextContinuationToken)
	}
}

func (b *Bucket) Download(ctx context.Context, name string, w io.Writer) error {
	var written int64
	err := b.do(ctx, http.MethodGet, path.Join(b.Folder, name), nil, func(answer *http.Response) error {
		if _, err := io.CopyN(io.Discard, answer.Body, written); err != nil {
			return err
		}
		more, err := io.Copy(w, answer.Body)
		written += more
		return err
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", b.Location(name), err)
	}
	return nil
}

// Datastore returns the UID of kube-system in the cluster that uploaded a file, or nothing if RKE2's note of it is missing.
func (b *Bucket) Datastore(ctx context.Context, name string) (uid string, err error) {
	err = b.do(ctx, http.MethodHead, path.Join(b.Folder, name), nil, func(answer *http.Response) error {
		uid = answer.Header.Get("X-Amz-Meta-Rke2-Cluster-Id")
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("read the metadata of %s: %w", b.Location(name), err)
	}
	return uid, nil
}

// Delete removes a snapshot, and the note that RKE2 may keep with it. One that is gone already is no error.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	object := path.Join(b.Folder, name)
	for _, key := range []string{object, rke2.BucketMetadata(object)} {
		err := b.do(ctx, http.MethodDelete, key, nil, func(*http.Response) error { return nil })
		if refused, is := errors.AsType[*refusal](err); err != nil && (!is || refused.Code != "NoSuchKey") {
			return fmt.Errorf("delete %s: %w", b.Location(name), err)
		}
	}
	return nil
}

// refusal is S3's answer to a request that failed.
type refusal struct {
	Code, Message string
	status        int
}

// passes reports whether a failure may be over a moment later. S3 answers 503 to slow a client down, and other stores 429.
func passes(err error) bool {
	if refused, is := errors.AsType[*refusal](err); is {
		return refused.status == http.StatusTooManyRequests || refused.status/100 == 5 && refused.status != http.StatusNotImplemented
	}
	return errors.Is(err, io.ErrUnexpectedEOF)
}

func (r *refusal) Error() string { return strings.TrimSuffix(r.Code+": "+r.Message, ": ") }

// do asks again after a failure that passes, such as an answer that breaks off, so read may be called more than once.
func (b *Bucket) do(ctx context.Context, method, key string, query url.Values, read func(*http.Response) error) error {
	for try := 1; ; try++ {
		err := b.ask(ctx, method, key, query, read)
		if !passes(err) || ctx.Err() != nil {
			return err
		}
		if try == mostTries {
			return fmt.Errorf("%w, at the last of %d tries", err, try)
		}
		if err := poll.Sleep(ctx, time.Duration(try-1)*2*time.Second); err != nil {
			return err
		}
	}
}

func (b *Bucket) ask(ctx context.Context, method, key string, query url.Values, read func(*http.Response) error) error {
	if !b.Keys.HasKeys() {
		return ErrNoKeys
	}
	address := b.address(key)
	// S3 signs the path in its own escaping, which is stricter than Go's.
	address.RawPath, address.RawQuery = httpbinding.EscapePath(address.Path, false), query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Amz-Content-Sha256", emptySHA256)
	err = signer.NewSigner().SignHTTP(ctx, b.Keys, request, emptySHA256, "s3", b.Region, time.Now(), func(o *signer.SignerOptions) {
		o.DisableURIPathEscaping = true
	})
	if err != nil {
		return err
	}
	response, err := b.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		refused := refusal{status: response.StatusCode}
		_ = xml.NewDecoder(io.LimitReader(response.Body, answerLimit)).Decode(&refused) // a proxy answers in no such form
		refused.Code = cmp.Or(refused.Code, response.Status)
		return &refused
	}
	return read(response)
}
