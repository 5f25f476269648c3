package rke2

import (
	"net"
	"net/url"
	"strconv"
)

// MostAgentJoins is the largest batch that RKE2 recommends.
const MostAgentJoins = 50

// JoinHost returns the host name or address that a config's key server points at, or nothing.
func (c Config) JoinHost() string {
	target, err := url.Parse(c.Text("server"))
	if err != nil {
		return ""
	}
	return target.Hostname()
}

// JoinDropIn renders the drop-in that holds the key server. A running node does not use the key,
// so a change needs no restart.
func JoinDropIn(host string) File {
	file, err := Config{"server": "https://" + net.JoinHostPort(host, strconv.Itoa(SupervisorPort))}.File()
	if err != nil {
		panic(err) // one string always encodes
	}
	file.Path, file.Live = JoinDropInPath, true
	return file
}

// PinDropIn renders the drop-in that gives a node its tokens in the full form, so that it joins only a server with that CA.
// It sorts after any other that names a token. RKE2 keeps a full token whole, as the password, unless it names the right user.
func PinDropIn(role Role, tokens Tokens, caHash string) (File, error) {
	full := func(user, password string) string { return "K10" + caHash + "::" + user + ":" + password }
	config := Config{"token": full("node", tokens.For(role))}
	if role.Server() {
		config["token"] = full("server", tokens.Server)
		// A server that joins asks for the cluster's settings with this one.
		if tokens.Agent != "" {
			config["agent-token"] = full("node", tokens.Agent)
		}
	}
	file, err := config.File()
	file.Path = PinDropInPath
	return file, err
}
