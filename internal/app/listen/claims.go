//go:build linux

package listen

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/devsdk/devsdk/internal/address"
)

// Claim is the address of a link, or of a port for clients.
type Claim struct {
	Address address.Address
	Serves  bool // it is for clients, and not for a device

	User string // for a message
}

// Resource is what only one user can have, unless they listen on different hosts.
type Resource struct{ Kind, Name string }

// Resource reports false for an address that any number can use, as to connect to.
func (c Claim) Resource() (r Resource, host string, exclusive bool) {
	switch a := c.Address; {
	case a.Kind == address.Serial:
		return Resource{"serial port", realPath(a.Path)}, "", true
	case a.Kind == address.File:
		return Resource{"character device", realPath(a.Path)}, "", true
	case c.Serves || a.Kind == address.Listen:
		return Resource{"TCP port", fmt.Sprint(a.Port)}, a.Host, a.Port != 0
	case a.ReachesSerialLine():
		return Resource{"serial port", strings.ToLower(a.HostPort())}, "", true
	default:
		return Resource{"UDP port", fmt.Sprint(a.LocalPort)}, "", a.LocalPort != 0
	}
}

// realPath follows symbolic links, as from /dev/serial/by-id, if the device is there.
func realPath(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return filepath.Clean(path)
}

// Claims are those that a site has to itself. The zero value has none.
type Claims struct{ of map[Resource][]Claim }

// Add records a claim.
func (cs *Claims) Add(c Claim) {
	if cs.of == nil {
		cs.of = map[Resource][]Claim{}
	}
	if r, _, exclusive := c.Resource(); exclusive {
		cs.of[r] = append(cs.of[r], c)
	}
}

// Rival returns a claim that c cannot be used together with, or nil.
func (cs *Claims) Rival(c Claim) *Claim {
	r, host, _ := c.Resource()
	for _, other := range cs.of[r] {
		if _, otherHost, _ := other.Resource(); overlap(host, otherHost) {
			return &other
		}
	}
	return nil
}

// overlap reports whether listeners on two hosts cannot have the same port. It looks up no
// name, and so knows only that localhost is 127.0.0.1.
func overlap(a, b string) bool { return covers(a, b) || covers(b, a) }

func covers(host, other string) bool {
	ip, otherIP := ipOf(host), ipOf(other)
	switch {
	case host == "" || ip == netip.IPv6Unspecified():
		return true
	case ip == netip.IPv4Unspecified():
		return !otherIP.Is6()
	}
	return strings.EqualFold(host, other) || ip.IsValid() && ip == otherIP
}

// ipOf returns the zero address for a name.
func ipOf(host string) netip.Addr {
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	ip, _ := netip.ParseAddr(host)
	return ip.Unmap()
}
