package rke2

import (
	"net"
	"net/url"
	"strconv"
)

// MostAgentJoins is the largest batch that RKE2 recommends.
const MostAgentJoins = 50

// joinURL is the value of the key server for a host name or address.
func joinURL(host string) string {
	return "https://" + net.JoinHostPort(host, strconv.Itoa(SupervisorPort))
}

// JoinHost returns the host name or address that a config's key server points at, or nothing.
func (c Config) JoinHost() string {
	target, err := url.Parse(c.Text("server"))
	if err != nil {
		return ""
	}
	return target.Hostname()
}

// JoinDropIn renders the drop-in that holds the key server. A running node does not use the key,
// so a change owes no restart.
func JoinDropIn(host string) File {
	file, err := Config{"server": joinURL(host)}.File()
	if err != nil {
		panic(err) // one string always encodes
	}
	file.Path, file.Live = JoinDropInPath, true
	return file
}
