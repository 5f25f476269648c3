package spec

import "net/netip"

// Facts are what only a host can tell about itself. Templates and unset addresses draw on them.
type Facts struct {
	// Hostname is the kernel's host name; FQDN falls back to it.
	Hostname, FQDN string
	// Machine is what uname -m prints.
	Machine string
	Kernel  string
	// OSID, OSLike, OSVersion and OSCodename come from /etc/os-release.
	OSID, OSLike, OSVersion, OSCodename string
	CPUs                                int
	MemoryMB                            int
	// SELinuxEnforced says that the host has SELinux, and enforces it from boot.
	SELinuxEnforced bool
	// Home is the home folder of the user that commands run as.
	Home string

	// DefaultIPv4 and DefaultIPv6 are the source addresses of the default routes, where there are any.
	DefaultIPv4, DefaultIPv6 Address
	Addresses                []Address
}

// Address is one address on one interface.
type Address struct {
	Interface string
	Prefix    netip.Prefix
	// Gateway is set on a default route's address only.
	Gateway netip.Addr
}
