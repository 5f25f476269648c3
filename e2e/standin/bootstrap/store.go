package bootstrap

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/drover-rke2/drover/e2e/standin/disk"
)

const keyPrefix = "/bootstrap/"

// ErrOtherToken means that the datastore belongs to another token.
var ErrOtherToken = errors.New("bootstrap data already found and encrypted with different token")

// Key is where the datastore keeps the bundle of a token's password.
func Key(password string) string {
	sum := sha256.Sum256([]byte(password))
	return fmt.Sprintf("%s%x", keyPrefix, sum[:6])
}

func newCipher(password, salt string) (cipher.AEAD, error) {
	key, err := pbkdf2.Key(sha1.New, password, []byte(salt), 4096, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal encrypts the bundle.
func (b Bundle) Seal(password string) (string, error) {
	plain, err := json.Marshal(b)
	if err != nil {
		return "", err
	}
	salt := disk.RandomHex(16)
	aead, err := newCipher(password, salt)
	if err != nil {
		return "", err
	}
	return salt + ":" + base64.StdEncoding.EncodeToString(aead.Seal(nil, nil, plain, nil)), nil
}

// Records are the datastore's values below /bootstrap.
type Records map[string]string

// Open decrypts the bundle of a password. It is nil if none was stored yet.
func (r Records) Open(password string) (Bundle, error) {
	sealed, ok := r[Key(password)]
	if !ok && len(r) > 0 {
		return nil, ErrOtherToken
	}
	if sealed == "" {
		return nil, nil
	}
	salt, encoded, _ := strings.Cut(sealed, ":")
	aead, cipherErr := newCipher(password, salt)
	encrypted, err := base64.StdEncoding.DecodeString(encoded)
	if err := errors.Join(err, cipherErr); err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, encrypted, nil)
	if err != nil {
		return nil, err
	}
	var bundle Bundle
	err = json.Unmarshal(plain, &bundle)
	return bundle, err
}

// Fetch reads the records from a running etcd.
func Fetch(ctx context.Context, etcd clientv3.KV, options ...clientv3.OpOption) (Records, error) {
	response, err := etcd.Get(ctx, keyPrefix, append(options, clientv3.WithPrefix())...)
	if err != nil {
		return nil, err
	}
	records := Records{}
	for _, pair := range response.Kvs {
		records[string(pair.Key)] = string(pair.Value)
	}
	return records, nil
}

// Extract reads the records from the database file of an etcd that is not running.
func Extract(path string) (Records, error) {
	db, err := bbolt.Open(path, 0o400, &bbolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	records := Records{}
	err = db.View(func(tx *bbolt.Tx) error {
		revisions := tx.Bucket([]byte("key"))
		if revisions == nil {
			return nil
		}
		return revisions.ForEach(func(revision, value []byte) error {
			var pair mvccpb.KeyValue
			if err := pair.Unmarshal(value); err != nil || !strings.HasPrefix(string(pair.Key), keyPrefix) {
				return err
			}
			records[string(pair.Key)] = string(pair.Value)
			// A revision takes 17 bytes, and a deletion adds a mark.
			if len(revision) > 17 {
				delete(records, string(pair.Key))
			}
			return nil
		})
	})
	return records, err
}

// Store replaces the datastore's records with the bundle.
func (b Bundle) Store(ctx context.Context, etcd clientv3.KV, password string) error {
	sealed, sealErr := b.Seal(password)
	records, err := Fetch(ctx, etcd)
	if err := errors.Join(err, sealErr); err != nil {
		return err
	}
	changes := []clientv3.Op{clientv3.OpPut(Key(password), sealed)}
	for key := range records {
		if key != Key(password) {
			changes = append(changes, clientv3.OpDelete(key))
		}
	}
	_, err = etcd.Txn(ctx).Then(changes...).Commit()
	return err
}

// Claim reports whether the caller is the first to use an external datastore, and marks it as taken for a minute.
func Claim(ctx context.Context, etcd *clientv3.Client, password string) (bool, error) {
	lease, err := etcd.Grant(ctx, 60)
	if err != nil {
		return false, err
	}
	key := Key(password)
	response, err := etcd.Txn(ctx).
		If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).
		Then(clientv3.OpPut(key, "", clientv3.WithLease(lease.ID))).Commit()
	return err == nil && response.Succeeded, err
}
