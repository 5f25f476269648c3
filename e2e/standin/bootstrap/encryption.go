package bootstrap

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"

	"github.com/drover-rke2/drover/e2e/standin/disk"
)

// EncryptionKey encrypts Secrets.
type EncryptionKey struct {
	// Provider is aescbc or secretbox.
	Provider string `json:"-"`
	Name     string `json:"name"`
	Secret   []byte `json:"secret"`
}

// NewEncryptionKey makes a key, named after its provider and a suffix.
func NewEncryptionKey(provider, suffix string) EncryptionKey {
	key := EncryptionKey{provider, provider + "key" + suffix, make([]byte, 32)}
	rand.Read(key.Secret)
	return key
}

type encryptionConfig struct {
	Kind       string                `json:"kind"`
	APIVersion string                `json:"apiVersion"`
	Resources  []encryptionResources `json:"resources"`
}

type encryptionResources struct {
	Resources []string             `json:"resources"`
	Providers []map[string]keyList `json:"providers"`
}

type keyList struct {
	Keys []EncryptionKey `json:"keys,omitempty"`
}

// WriteEncryptionKeys writes the API server's file. The first key encrypts, and all decrypt.
func WriteEncryptionKeys(data disk.Data, keys ...EncryptionKey) error {
	var providers []map[string]keyList
	for _, key := range keys {
		providers = append(providers, map[string]keyList{key.Provider: {[]EncryptionKey{key}}})
	}
	content, err := json.Marshal(encryptionConfig{"EncryptionConfiguration", "apiserver.config.k8s.io/v1",
		[]encryptionResources{{[]string{"secrets"}, append(providers, map[string]keyList{"identity": {}})}}})
	if err != nil {
		return err
	}
	return disk.Write(data.Server(EncryptionFile), content, 0o600)
}

// EncryptionKeys reads what WriteEncryptionKeys wrote.
func EncryptionKeys(data disk.Data) ([]EncryptionKey, error) {
	content, err := os.ReadFile(data.Server(EncryptionFile))
	if err != nil {
		return nil, err
	}
	var config encryptionConfig
	err = json.Unmarshal(content, &config)
	var keys []EncryptionKey
	for _, resources := range config.Resources {
		for _, provider := range resources.Providers {
			for name, list := range provider {
				for _, key := range list.Keys {
					keys = append(keys, EncryptionKey{name, key.Name, key.Secret})
				}
			}
		}
	}
	return keys, err
}

// EncryptionMark joins a stage of key rotation and the hash of the keys on disk, as a Node's annotation does.
func EncryptionMark(data disk.Data, stage string) (string, error) {
	content, err := os.ReadFile(data.Server(EncryptionFile))
	return fmt.Sprintf("%s-%x", stage, sha256.Sum256(content)), err
}

// RecordEncryptionStage stores the mark that a server announces at its start.
func RecordEncryptionStage(data disk.Data, stage string) error {
	mark, err := EncryptionMark(data, stage)
	if err != nil {
		return err
	}
	return disk.Write(data.Server(EncryptionState), []byte(mark), 0o600)
}
