// Package netaddr reads networks and listening addresses as people type them.
// A mistake in one gives an error that wraps [core.ErrInvalid].
package netaddr

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
)

// ParseNetwork parses a CIDR prefix or a single address.
func ParseNetwork(s string) (netip.Prefix, error) {
	p, err := address.ParseNetwork(s)
	if err != nil {
		return p, fmt.Errorf("%w: %w", core.ErrInvalid, err)
	}
	return p, nil
}

// Listen listens on HOST:PORT. A bare PORT is on loopback, and :PORT is on every
// interface.
func Listen(typed string) (net.Listener, error) {
	network, hostPort, err := parseListen(typed)
	if err != nil {
		return nil, err
	}
	return net.Listen(network, hostPort)
}

// Parse returns the TCP address that [Listen] would listen on.
func Parse(typed string) (address.Address, error) {
	_, hostPort, err := parseListen(typed)
	if err != nil {
		return address.Address{}, err
	}
	return address.ParseListen("tcp://" + hostPort)
}

// Overlap reports whether listeners on two hosts cannot have the same port. It looks up no
// name, and so knows only that localhost is 127.0.0.1.
func Overlap(a, b string) bool { return covers(a, b) || covers(b, a) }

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

func parseListen(typed string) (network, hostPort string, err error) {
	s := strings.TrimSpace(typed)
	if scheme, rest, ok := strings.Cut(s, "://"); ok && (strings.EqualFold(scheme, "tcp") || strings.EqualFold(scheme, "http")) {
		s = strings.TrimSuffix(rest, "/")
	}
	if !strings.Contains(s, ":") {
		s = "127.0.0.1:" + s
	}
	host, port, err := net.SplitHostPort(s)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return "", "", fmt.Errorf("%w: cannot listen on %q: give HOST:PORT, PORT for loopback or :PORT for every interface, with a port up to 65535", core.ErrInvalid, typed)
	}
	// As plain "tcp", 0.0.0.0 would open the IPv6 addresses too.
	if a, bad := netip.ParseAddr(host); bad == nil && a.Is4() {
		return "tcp4", s, nil
	}
	return "tcp", s, nil
}
