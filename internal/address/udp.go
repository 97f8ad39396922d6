package address

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

func parseUDP(s string) (Address, error) {
	hostPort, query, _ := strings.Cut(s, "?")
	a, err := parseTCP(hostPort)
	if err != nil {
		return Address{}, err
	}
	a.Kind = UDP
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		key, value := cutKey(pair, map[string]string{"localport": "local"})
		port, err := parseNumber(key, value, 1, math.MaxUint16)
		switch {
		case key != "local":
			return Address{}, fmt.Errorf("unknown key %q; the only key is local", key)
		case err != nil:
			return Address{}, err
		case a.LocalPort != 0 && int(a.LocalPort) != port:
			return Address{}, errors.New("local is given twice, with different values")
		}
		a.LocalPort = uint16(port)
	}
	return a, nil
}

func (a Address) udpString() string {
	if a.LocalPort == 0 {
		return "udp://" + a.HostPort()
	}
	return "udp://" + a.HostPort() + "?local=" + strconv.Itoa(int(a.LocalPort))
}
