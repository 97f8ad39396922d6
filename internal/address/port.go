package address

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const securePort = 802

var (
	hostName = regexp.MustCompile(`^[\pL\d_][\pL\d_.-]*$`)

	// notHost is a port, part of an IP address, a scheme, or a serial port without its directory.
	notHost = regexp.MustCompile(`(?i)^([\d.]+|tcp|udp|unix|unixpacket|serial|com\d+|tty[a-z]*\d+)$`)
)

// WithPort adds a port to an address that is only a host, alone or after tcp:// or udp://.
// After tls:// it adds the port of Modbus/TCP Security. It returns any other address
// as it is.
func WithPort(s string, port int) string {
	host := strings.TrimSpace(s)
	scheme, rest, found := strings.Cut(host, "://")
	if port, ok := map[string]int{"tls": securePort, "udp": port}[strings.ToLower(scheme)]; ok && found {
		host, _, _ = strings.Cut(rest, "?")
		return strings.ToLower(scheme) + "://" + WithPort(strings.TrimSuffix(host, "/"), port) + rest[len(host):]
	}
	if found && strings.EqualFold(scheme, "tcp") {
		host = strings.TrimSuffix(rest, "/")
	}
	switch inner := strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"); {
	case host == "["+inner+"]" && isIP(inner):
		host = inner
	case isIP(host):
		if i := strings.LastIndex(host, ":"); i > 0 && isIP(host[:i]) {
			return s // ::1:502 may already have its port
		}
	case !hostName.MatchString(host) || notHost.MatchString(host):
		return s
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func isIP(s string) bool {
	_, err := netip.ParseAddr(s)
	return err == nil
}
