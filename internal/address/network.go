package address

import (
	"fmt"
	"net/netip"
	"strings"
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
		return p, fmt.Errorf("%q is neither an IP address nor a network such as 192.168.1.0/24", s)
	}
	const mappedBits = 96
	if p.Addr().Is4In6() && p.Bits() >= mappedBits {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappedBits)
	}
	return p.Masked(), nil
}
