//go:build linux

package host

import (
	"context"
	"encoding/binary"
	"math"
	"net"
	"net/netip"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// lookUp passes a host's addresses to then, with the deadline for the rest of the
// open. If it finds none, it ends the open.
func (p *port) lookUp(host string, port uint16, s Settings, deadline core.Time, then func([]sockaddr, core.Time)) {
	if ip, err := netip.ParseAddr(host); err == nil && ip.Zone() == "" {
		then([]sockaddr{ipSockaddr(ip, port, 0)}, deadline)
		return
	}
	allowed := time.Duration(deadline - Now())
	lookupLimit := allowed
	if s.UntimedLookup {
		lookupLimit = math.MaxInt64
	}
	search := func(ctx context.Context) ([]sockaddr, error) { return resolve(ctx, host, port) }
	openOffOwner(p, lookupLimit, search, func(found []sockaddr, err error) {
		switch {
		case p.closing:
			p.opened(backend.ErrInterrupted)
		case err != nil:
			p.opened(err)
		case s.UntimedLookup:
			p.untimed = time.Duration(Now().Add(allowed) - deadline)
			then(found, deadline.Add(p.untimed))
		default:
			then(found, deadline)
		}
	})
}

// resolve returns at least one address, or an error.
func resolve(ctx context.Context, name string, port uint16) ([]sockaddr, error) {
	ips, err := net.DefaultResolver.LookupIPAddr(ctx, name)
	if err != nil {
		return nil, err
	}
	found := make([]sockaddr, len(ips))
	for i, ip := range ips {
		scope, err := scopeOf(ip.Zone)
		if err != nil {
			return nil, err
		}
		addr, _ := netip.AddrFromSlice(ip.IP) // the resolver's are well formed
		found[i] = ipSockaddr(addr, port, scope)
	}
	return found, nil
}

func scopeOf(zone string) (int, error) {
	if index, err := strconv.Atoi(zone); err == nil || zone == "" {
		return index, nil
	}
	link, err := net.InterfaceByName(zone)
	if err != nil {
		return 0, err
	}
	return link.Index, nil
}

func ipSockaddr(ip netip.Addr, port uint16, scope int) sockaddr {
	s := make(sockaddr, unix.SizeofSockaddrInet6)
	binary.BigEndian.PutUint16(s[2:], port)
	if ip = ip.Unmap(); ip.Is4() {
		binary.NativeEndian.PutUint16(s, unix.AF_INET)
		copy(s[4:], ip.AsSlice())
		return s[:unix.SizeofSockaddrInet4]
	}
	binary.NativeEndian.PutUint16(s, unix.AF_INET6)
	copy(s[8:], ip.AsSlice())
	binary.NativeEndian.PutUint32(s[24:], uint32(scope))
	return s
}
