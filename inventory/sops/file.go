// Package sops recognises the files that SOPS has encrypted, and has its program decrypt them.
package sops

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/textfile"
)

// MetadataKey is the entry that SOPS adds to a YAML or JSON file.
const MetadataKey = "sops"

// Format is the form in which SOPS has stored a file.
type Format string

// The formats, by SOPS's own names. Binary is any other file: all of it is one value, stored in JSON.
const (
	YAML   Format = "yaml"
	JSON   Format = "json"
	Dotenv Format = "dotenv"
	INI    Format = "ini"
	Binary Format = "binary"
)

// File is an encrypted file.
type File struct {
	Format Format
	// Recipients name the keys that it is encrypted for.
	Recipients []string
	text       string
}

var (
	macLine       = regexp.MustCompile(`(?m)^(sops_)?mac *= *ENC\[AES256_GCM,`)
	recipientLine = regexp.MustCompile(`(?m)^\w+__map_(?:` + strings.Join(recipientKeys, "|") + `) *= *(.+)`)
	// recipientKeys name a key of age, PGP, AWS, Google Cloud, Azure, HashiCorp Vault and Huawei Cloud.
	recipientKeys = []string{"recipient", "fp", "arn", "resource_id", "vault_url", "key_name", "key_id"}
)

// Parse returns nil for what SOPS has not encrypted. The content tells the format, so a file that was renamed opens too.
func Parse(name string, content []byte) *File {
	text, err := textfile.Decode(content)
	if err != nil || !strings.Contains(text, "ENC[AES256_GCM,") {
		return nil
	}
	f := &File{text: strings.ReplaceAll(text, "\r\n", "\n")}
	var document map[string]any
	err = yaml.Unmarshal([]byte(f.text), &document)
	metadata, _ := document[MetadataKey].(map[string]any)
	if err != nil || metadata["mac"] == nil {
		return f.asLines()
	}
	_, hasData := document["data"].(string)
	switch f.Recipients = recipientsIn(metadata); {
	case !strings.HasPrefix(strings.TrimSpace(f.text), "{"):
		f.Format = YAML
	case hasData && len(document) == 2 && filepath.Ext(name) != ".json":
		f.Format = Binary
	default:
		f.Format = JSON
	}
	return f
}

// asLines recognises the formats in which the metadata is flattened into lines.
func (f *File) asLines() *File {
	switch mac := macLine.FindStringSubmatch(f.text); {
	case mac != nil && mac[1] != "":
		f.Format = Dotenv
	case mac != nil && strings.Contains(f.text, "[sops]\n"):
		f.Format = INI
	default:
		return nil
	}
	for _, match := range recipientLine.FindAllStringSubmatch(f.text, -1) {
		f.Recipients = pick.Add(f.Recipients, match[1])
	}
	return f
}

func recipientsIn(metadata any) (recipients []string) {
	switch metadata := metadata.(type) {
	case []any:
		for _, item := range metadata {
			recipients = pick.Add(recipients, recipientsIn(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(metadata)) {
			if name, ok := metadata[key].(string); ok && slices.Contains(recipientKeys, key) {
				recipients = pick.Add(recipients, strings.TrimSpace(name))
			}
			recipients = pick.Add(recipients, recipientsIn(metadata[key])...)
		}
	}
	return recipients
}
