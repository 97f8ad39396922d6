package address

import (
	"errors"
	"strings"
)

func parseTelnet(s string) (Address, error) {
	if strings.Contains(s, "?") {
		return Address{}, errors.New("a telnet address takes no keys; rfc2217:// sets a serial server's line")
	}
	a, err := parseTCP(s)
	a.Kind = Telnet
	return a, err
}

func parseRFC2217(s string) (Address, error) {
	hostPort, query, _ := strings.Cut(s, "?")
	a, err := parseTCP(hostPort)
	if err != nil {
		return Address{}, err
	}
	a.Kind = RFC2217
	if a.Line, err = parseLine(query); a.Line.RS485 != Unset {
		err = errors.New("RFC 2217 cannot set rs485; set it on the serial server")
	}
	return a, err
}

// HasLine reports whether the address sets up a serial line, here or on a server.
func (a Address) HasLine() bool { return a.Line != Line{} }

// ReachesSerialLine reports whether the device is known to be on a serial line.
func (a Address) ReachesSerialLine() bool { return a.HasLine() || a.Kind == Telnet }
