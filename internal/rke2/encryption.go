package rke2

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// KeysFromDatastoreSince is when a server began to give a restarting peer the datastore's keys, not those on its own disk.
const KeysFromDatastoreSince Since = "v1.32.3"

// Encryption is a server's view of the keys that encrypt Secrets.
type Encryption struct {
	Enabled   bool   `json:"enable"`
	Stage     string `json:"stage"`
	ActiveKey string `json:"activekey"`
	// Agreed says that all servers have the same keys; Disagreement says how they differ.
	Agreed       bool   `json:"hashmatch"`
	Disagreement string `json:"hasherror"`
}

// ParseEncryption reads what rke2 secrets-encrypt status --output json prints.
func ParseEncryption(output []byte) (Encryption, error) {
	var status Encryption
	if err := json.Unmarshal(output, &status); err != nil {
		return status, fmt.Errorf("the status of the encryption is not JSON: %.200q", bytes.TrimSpace(output))
	}
	return status, nil
}

// AtRest reports whether no rotation is under way on that server.
func (e Encryption) AtRest() bool { return e.Stage == "start" || e.Stage == "reencrypt_finished" }
