package address

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	visaResource = regexp.MustCompile(`(?i)^(TCPIP|USB|GPIB|GPIB-VXI|VXI|PXI|ASRL)(\d*|/[^:]+|COM\d+)::(.+)$`)
	visaSocket   = regexp.MustCompile(`(?i)^(\[.+\]|[^:]+)::([^:]+)::SOCKET$`)
)

// IsVISA reports whether s is written as a VISA resource, and so names an instrument.
func IsVISA(s string) bool { return visaResource.MatchString(strings.TrimSpace(s)) }

// parseVISA reads the VISA resources that are plain byte streams.
func parseVISA(s string) (Address, error) {
	fields := visaResource.FindStringSubmatch(s)
	bus, board, rest := strings.ToUpper(fields[1]), fields[2], fields[3]
	socket := visaSocket.FindStringSubmatch(rest)
	const raw = "use the instrument's raw socket, often TCPIP::host::5025::SOCKET"
	switch {
	case bus == "ASRL" && strings.HasPrefix(board, "/"):
		return parseSerial(board)
	case bus == "ASRL":
		return Address{}, errors.New("name the serial port by its path, such as /dev/ttyUSB0")
	case bus == "USB":
		return Address{}, errors.New("USBTMC is not spoken; " + raw + ", or its serial port")
	case bus != "TCPIP":
		return Address{}, fmt.Errorf("%s is not spoken; %s, or its serial port", bus, raw)
	case socket != nil:
		return parseTCP(socket[1] + ":" + socket[2])
	case strings.HasSuffix(strings.ToUpper(rest), "SOCKET"):
		return Address{}, errors.New("want TCPIP::host::port::SOCKET")
	case strings.Contains(strings.ToLower(rest), "::hislip"):
		return Address{}, errors.New("HiSLIP is not spoken; " + raw)
	}
	return Address{}, errors.New("VXI-11 is not spoken; " + raw)
}
