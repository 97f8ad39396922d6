// Package address parses the addresses of links, as people type them.
package address

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/devsdk/devsdk/core"
)

// Kind is the sort of link that an address names.
type Kind uint8

// The kinds of link.
const (
	TCP Kind = iota + 1
	Unix
	Serial
	TLS
	Telnet
	RFC2217
	UDP
	Listen
	UnixPacket
	File
)

// maxUnixPath is what sockaddr_un holds before its closing NUL.
const maxUnixPath = 107

// Address is a parsed address.
type Address struct {
	Kind Kind
	Host string // on a network: a name or an IP address
	Port uint16 // on a network
	Path string // Unix, UnixPacket, Serial and File
	Line Line   // Serial and RFC2217

	Security  Security // TLS
	LocalPort uint16   // UDP: the source port, if it is fixed
	DialIn    DialIn   // Listen
}

// Paths returns the fields that name a file. The name of an abstract socket is none.
func (a *Address) Paths() []*string {
	paths := []*string{&a.Security.CA, &a.Security.Cert, &a.Security.Key}
	isSocket := a.Kind == Unix || a.Kind == UnixPacket
	if abstract := isSocket && strings.HasPrefix(a.Path, "@"); !abstract {
		paths = append(paths, &a.Path)
	}
	return paths
}

const schemes = "tcp, udp, listen, unix, unixpacket, serial, file, tls, telnet and rfc2217"

var errForm = errors.New("want tcp://host:port, unix:///path or serial:///dev/ttyUSB0?baud=9600")

// Parse parses the address of a device. An error wraps [core.ErrInvalid].
func Parse(s string) (Address, error) {
	a, err := ParseListen(s)
	switch {
	case err != nil || a.Path != "":
		return a, err
	case a.Host == "" && a.Kind != Listen:
		return Address{}, invalid(s, errors.New("the host is missing"))
	case a.Port == 0 && a.Kind == Listen:
		return Address{}, invalid(s, errors.New("no device can dial port 0"))
	case a.Port == 0:
		return Address{}, invalid(s, errors.New("no device listens on port 0"))
	}
	return a, nil
}

// ParseListen is Parse for a server, which may leave out the host or give port 0.
func ParseListen(s string) (Address, error) {
	a, err := parse(strings.TrimSpace(s))
	if err != nil {
		return Address{}, invalid(s, err)
	}
	return a, nil
}

func invalid(s string, cause error) error {
	return fmt.Errorf("%w: address %q: %w", core.ErrInvalid, s, cause)
}

func parse(s string) (Address, error) {
	if strings.ContainsFunc(s, unicode.IsControl) {
		return Address{}, errors.New("it contains a control character")
	}
	if strings.HasPrefix(s, "/") || strings.HasPrefix(s, "./") || strings.HasPrefix(s, "../") {
		return parseSerial(s)
	}
	if IsVISA(s) {
		return parseVISA(s)
	}
	scheme, rest, found := strings.Cut(s, ":")
	rest, slashes := strings.CutPrefix(rest, "//")
	if !found {
		return Address{}, errForm
	}
	if _, err := strconv.Atoi(rest); err == nil && !slashes {
		return parseTCP(s) // even if the host is called "serial"
	}
	switch strings.ToLower(scheme) {
	case "tcp":
		return parseTCP(rest)
	case "udp":
		return parseWithKeys(UDP, rest)
	case "listen":
		return parseWithKeys(Listen, rest)
	case "unix":
		return parseUnix(Unix, rest)
	case "unixpacket":
		return parseUnix(UnixPacket, rest)
	case "file":
		return parseFile(rest)
	case "serial":
		return parseSerial(rest)
	case "tls", "tcp+tls":
		return parseWithKeys(TLS, rest)
	case "telnet":
		if strings.Contains(rest, "?") {
			return Address{}, errors.New("a telnet address takes no keys; rfc2217:// sets a serial server's line")
		}
		return parseWithKeys(Telnet, rest)
	case "rfc2217":
		return parseWithKeys(RFC2217, rest)
	}
	if slashes {
		return Address{}, fmt.Errorf("unknown scheme %q: the schemes are %s", scheme, schemes)
	}
	return parseTCP(s)
}

func parseTCP(s string) (Address, error) {
	if strings.Contains(s, "?") {
		return Address{}, errors.New("a TCP address takes no keys")
	}
	host, port, err := net.SplitHostPort(strings.TrimSuffix(s, "/"))
	if err != nil {
		return Address{}, errors.New("want host:port, with an IPv6 host in brackets")
	}
	n, err := strconv.ParseUint(strings.TrimSpace(port), 10, 16)
	if err != nil {
		return Address{}, fmt.Errorf("port %q is not a number from 1 to 65535", port)
	}
	host = strings.TrimSpace(host)
	if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(host, " /@:") {
		return Address{}, fmt.Errorf("%q is not a host name or an IP address", host)
	}
	return Address{Kind: TCP, Host: host, Port: uint16(n)}, nil
}

// parseWithKeys parses host:port, and any keys after it, as an address of the given kind.
func parseWithKeys(kind Kind, s string) (Address, error) {
	hostPort, query, _ := strings.Cut(s, "?")
	a, err := parseTCP(hostPort)
	if err != nil {
		return Address{}, err
	}
	a.Kind = kind
	switch kind {
	case UDP:
		a.LocalPort, err = parseLocalPort(query)
	case Listen:
		a.DialIn, err = parseDialIn(query)
	case TLS:
		a.Security, err = parseSecurity(query)
	case RFC2217:
		a.Line, err = parseLine(query)
		if a.Line.RS485 != Unset {
			err = errors.New("RFC 2217 cannot set rs485; set it on the serial server")
		}
	}
	return a, err
}

// parseLocalPort parses the keys of a UDP address.
func parseLocalPort(query string) (local uint16, err error) {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		key, value := cutKey(pair, map[string]string{"localport": "local"})
		port, err := parseNumber(key, value, 1, math.MaxUint16)
		switch {
		case key != "local":
			return 0, fmt.Errorf("unknown key %q; the only key is local", key)
		case err != nil:
			return 0, err
		case local != 0 && int(local) != port:
			return 0, errors.New("local is given twice, with different values")
		}
		local = uint16(port)
	}
	return local, nil
}

func parseUnix(kind Kind, path string) (Address, error) {
	switch {
	case path == "":
		return Address{}, errors.New("the socket's path is missing")
	case strings.Contains(path, "?"):
		return Address{}, errors.New("a Unix address takes no keys")
	case len(path) > maxUnixPath:
		return Address{}, fmt.Errorf("a socket's path has at most %d bytes", maxUnixPath)
	}
	return Address{Kind: kind, Path: path}, nil
}

func parseSerial(s string) (Address, error) {
	path, query, _ := strings.Cut(s, "?")
	path = devicePath(path)
	if path == "" {
		return Address{}, errors.New("the port's path is missing")
	}
	line, err := parseLine(query)
	return Address{Kind: Serial, Path: path, Line: line}, err
}

func parseFile(s string) (Address, error) {
	switch path := devicePath(s); {
	case path == "":
		return Address{}, errors.New("the device's path is missing")
	case strings.Contains(path, "?"):
		return Address{}, errors.New("a file address takes no keys; serial:// sets a port's line")
	default:
		return Address{Kind: File, Path: path}, nil
	}
}

func devicePath(typed string) string {
	path := strings.TrimSpace(typed)
	if strings.HasPrefix(path, "dev/") { // serial://dev/ttyS0 lacks its third slash
		return "/" + path
	}
	return path
}

// HasLine reports whether the address sets up a serial line, here or on a server.
func (a Address) HasLine() bool { return a.Line != Line{} }

// ReachesSerialLine reports whether the device is known to be on a serial line.
func (a Address) ReachesSerialLine() bool { return a.HasLine() || a.Kind == Telnet }

// HasMessages reports whether the link keeps the boundaries of messages, and is not a stream.
func (a Address) HasMessages() bool { return a.Kind == UDP || a.Kind == UnixPacket || a.Kind == File }

// HostPort returns a TCP address in the form that package net takes.
func (a Address) HostPort() string {
	return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
}

// String returns the address in its clean form, which Parse reads back.
func (a Address) String() string {
	switch a.Kind {
	case TCP:
		return "tcp://" + a.HostPort()
	case TLS:
		return "tls://" + a.HostPort() + a.Security.query()
	case Telnet:
		return "telnet://" + a.HostPort()
	case RFC2217:
		return "rfc2217://" + a.HostPort() + a.Line.query()
	case Listen:
		return "listen://" + a.HostPort() + a.DialIn.query()
	case UDP:
		return "udp://" + a.HostPort() + queryOf([]printedKey{{"local", strconv.Itoa(int(a.LocalPort)), "0"}})
	case Unix:
		return "unix://" + a.Path
	case UnixPacket:
		return "unixpacket://" + a.Path
	case File:
		return "file://" + a.Path
	default:
		return "serial://" + a.Path + a.Line.query()
	}
}

// printedKey is a key of an address as String gives it.
type printedKey struct{ name, value, usual string }

// queryOf returns the keys that do not have their usual value, as in ?baud=300&stop=2.
func queryOf(keys []printedKey) string {
	var query strings.Builder
	separator := "?"
	for _, k := range keys {
		if k.value != k.usual {
			query.WriteString(separator + k.name + "=" + k.value)
			separator = "&"
		}
	}
	return query.String()
}
