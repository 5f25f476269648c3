// Package sample holds the repository that drover init writes.
package sample

import "embed"

// Files are the sample's inventories, add-ons, Makefile and .gitignore. They are named one by one, so that
// credentials and artifacts of a run in this folder never get into the binary.
//
//go:embed Makefile .gitignore inventory/hosts.yml inventory/group_vars
//go:embed addons environments/*/hosts.yml environments/*/group_vars
var Files embed.FS
