// Package rke2 holds what is true of RKE2 itself: versions, releases, paths, file formats and log lines.
// It does no I/O on hosts.
package rke2
