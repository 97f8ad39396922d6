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
)

// ParseNetwork parses a CIDR prefix or a single address. An IPv4-mapped one
// becomes IPv4, which is how clients' addresses are compared.
func ParseNetwork(s string) (netip.Prefix, error) {
	s = strings.TrimSpace(s)
	p, err := netip.ParsePrefix(s)
	if a, bad := netip.ParseAddr(strings.Trim(s, "[]")); bad == nil {
		p, err = netip.PrefixFrom(a, a.BitLen()), nil
	}
	if err != nil {
		return p, fmt.Errorf("%w: %q is neither an IP address nor a network such as 192.168.1.0/24", core.ErrInvalid, s)
	}
	const mappedBits = 96
	if p.Addr().Is4In6() && p.Bits() >= mappedBits {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappedBits)
	}
	return p.Masked(), nil
}

// Listen listens on HOST:PORT. A bare PORT is on loopback, and :PORT is on every
// interface.
func Listen(address string) (net.Listener, error) {
	network, hostPort, err := parseListen(address)
	if err != nil {
		return nil, err
	}
	return net.Listen(network, hostPort)
}

func parseListen(address string) (network, hostPort string, err error) {
	s := strings.TrimSpace(address)
	if scheme, rest, ok := strings.Cut(s, "://"); ok && (strings.EqualFold(scheme, "tcp") || strings.EqualFold(scheme, "http")) {
		s = strings.TrimSuffix(rest, "/")
	}
	if !strings.Contains(s, ":") {
		s = "127.0.0.1:" + s
	}
	host, port, err := net.SplitHostPort(s)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return "", "", fmt.Errorf("%w: cannot listen on %q: give HOST:PORT, PORT for loopback or :PORT for every interface, with a port up to 65535", core.ErrInvalid, address)
	}
	// As plain "tcp", 0.0.0.0 would open the IPv6 addresses too.
	if a, bad := netip.ParseAddr(host); bad == nil && a.Is4() {
		return "tcp4", s, nil
	}
	return "tcp", s, nil
}
