//go:build linux

package listen

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
)

// TCP listens on HOST:PORT. A bare PORT is on loopback, and :PORT is on every
// interface.
func TCP(typed string) (net.Listener, error) {
	network, hostPort, err := parseListen(typed)
	if err != nil {
		return nil, err
	}
	return net.Listen(network, hostPort)
}

// ParseTCP returns the address that [TCP] would listen on.
func ParseTCP(typed string) (address.Address, error) {
	_, hostPort, err := parseListen(typed)
	if err != nil {
		return address.Address{}, err
	}
	return address.ParseListen("tcp://" + hostPort)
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
