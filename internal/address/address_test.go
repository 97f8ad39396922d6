package address_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
)

var spellings = map[string]string{
	"tcp://plc-7:502":          "tcp://plc-7:502",
	" TCP://plc-7:502/ \n":     "tcp://plc-7:502",
	"plc-7:502":                "tcp://plc-7:502",
	"serial:502":               "tcp://serial:502",
	"[::1]:502":                "tcp://[::1]:502",
	"[fe80::1%eth0]:502":       "tcp://[fe80::1%eth0]:502",
	"unix:/run/a b.sock":       "unix:///run/a b.sock",
	"Unix:///run/A.sock":       "unix:///run/A.sock",
	"UnixPacket:/run/A.sock":   "unixpacket:///run/A.sock",
	"unixpacket://@plc":        "unixpacket://@plc",
	"FILE://dev/hidraw0":       "file:///dev/hidraw0",
	"file:502":                 "tcp://file:502",
	"/dev/ttyUSB0":             "serial:///dev/ttyUSB0",
	"serial://dev/ttyS0":       "serial:///dev/ttyS0",
	"/dev/ttyS0?baud=9600&":    "serial:///dev/ttyS0",
	"/dev/ttyS0?rs485&DTR=no":  "serial:///dev/ttyS0?dtr=off&rs485=on",
	"/dev/by-path/pci-0:1.2-0": "serial:///dev/by-path/pci-0:1.2-0",

	"TLS://plc:802/?Key=/K.pem & CA_file=a,b%26.pem&cert=/C.pem": "tls://plc:802?ca=a,b%26.pem&cert=/C.pem&key=/K.pem",
	"tls://[::1]:802?verify=No&server_name=plc":                  "tls://[::1]:802?servername=plc&verify=off",
	"tls://plc:802?verify=on":                                    "tls://plc:802",
	"tcp+tls://plc:802":                                          "tls://plc:802",
	"Telnet://moxa:23/":                                          "telnet://moxa:23",
	"telnet:23":                                                  "tcp://telnet:23",
	"RFC2217://moxa:4001?Baud=19200,parity=E":                    "rfc2217://moxa:4001?baud=19200&parity=even",

	"Listen://:5020/": "listen://:5020",
	"listen://[::]:1?Allow=10.1.2.3/8, ::1&ID=Sn%261%0d&heartbeat_hex=0xFE 41": "listen://[::]:1?id=Sn%261%0D&heartbeat=%FEA&allow=10.0.0.0/8,::1/128",
	"UDP://plc-7:502/":               "udp://plc-7:502",
	"udp://[::1]:502? Local = 5020&": "udp://[::1]:502?local=5020",

	"TCPIP0::scope::5025::SOCKET": "tcp://scope:5025",
	"tcpip::[::1]::5025::socket":  "tcp://[::1]:5025",
	"ASRL/dev/ttyUSB0::INSTR":     "serial:///dev/ttyUSB0",

	"SERIAL:///dev/ttyS0?Parity=E & baud_rate = 19200,databits=7&stop=2": "serial:///dev/ttyS0?baud=19200&data=7&parity=even&stop=2",
}

func TestSpellings(t *testing.T) {
	for typed, clean := range spellings {
		a, err := address.Parse(typed)
		require.NoError(t, err, typed)
		require.Equal(t, clean, a.String())
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for typed, cause := range map[string]string{
		"":                                    "want tcp://host:port",
		"plc-7":                               "want tcp://host:port",
		"tcp://plc-7":                         "want host:port",
		"::1:502":                             "brackets",
		":502":                                "host is missing",
		"plc:0":                               "port 0",
		"plc:65536":                           "1 to 65535",
		"sctp://plc:502":                      `unknown scheme "sctp"`,
		"tcp://plc:502?baud=1":                "takes no keys",
		"unixpacket://":                       "path is missing",
		"file://":                             "path is missing",
		"file:///dev/rpmsg0?baud=1":           "takes no keys",
		"listen://:0":                         "port 0",
		"listen://:1?id=":                     "from 1 to 256 bytes",
		"listen://:1?id=a&id-hex=62":          "given twice",
		"listen://:1?id-hex=abc":              "pairs of hex digits",
		"listen://:1?heartbeat=5%":            "%25",
		"listen://:1?allow=lan":               "nor a network",
		"listen://:1?baud=1":                  "the keys are id",
		"udp://:502":                          "host is missing",
		"udp://plc:502?baud=1":                "the only key is local",
		"udp://plc:502?local=0":               "from 1 to 65535",
		"udp://plc:502?local=1&local=2":       "given twice",
		"tcp://me@plc:502":                    "not a host name",
		"tls://:802":                          "host is missing",
		"tls://plc:802?key=k.pem":             "key needs cert",
		"tls://plc:802?ca=":                   "ca has no value",
		"tls://plc:802?ca=a&ca=b":             "given twice",
		"tls://plc:802?ca=a&verify=off":       "would ignore ca",
		"tls://plc:802?ca=a%0a":               "control character",
		"tls://plc:802?ca=100%":               "%25",
		"tls://plc:802?baud=1":                "the keys are ca, cert",
		"telnet://moxa:23?baud=1":             "rfc2217://",
		"rfc2217://moxa:1?rs485=on":           "cannot set rs485",
		"TCPIP::scope::INSTR":                 "VXI-11 is not spoken",
		"TCPIP0::scope::hislip0::INSTR":       "HiSLIP is not spoken",
		"USB0::0x1234::0x5678::A1::INSTR":     "USBTMC is not spoken",
		"GPIB0::7::INSTR":                     "GPIB is not spoken",
		"TCPIP::scope::SOCKET":                "host::port::SOCKET",
		"ASRL1::INSTR":                        "by its path",
		"unix://":                             "path is missing",
		"unix:///" + strings.Repeat("a", 107): "at most 107",
		"/dev/tty\x1b[2J":                     "control character",
		"/dev/ttyS0?bauds=1":                  "the keys are baud, data, parity",
		"/dev/ttyS0?baud=0":                   "from 1 to",
		"/dev/ttyS0?stop=1.5":                 "from 1 to 2",
		"/dev/ttyS0?parity=x":                 "none, even, odd",
		"/dev/ttyS0?dtr=maybe":                "on or off",
		"/dev/ttyS0?baud=300&speed=600":       "given twice",
	} {
		_, err := address.Parse(typed)
		require.ErrorIs(t, err, core.ErrInvalid, typed)
		require.ErrorContains(t, err, cause)
	}
}

func TestCharTimeCountsEveryBit(t *testing.T) {
	a, err := address.Parse("/dev/ttyS0?baud=1000&parity=even&stop=2")
	require.NoError(t, err)
	require.Equal(t, 12*time.Millisecond, a.Line.CharTime())
}

func TestTLSHasAUsualPort(t *testing.T) {
	require.Equal(t, "tls://plc:802?ca=x", address.WithPort("TLS://plc/?ca=x", 502))
	require.Equal(t, "tls://plc:1?ca=x", address.WithPort("tls://plc:1?ca=x", 502))
}

func FuzzPathReadsBack(f *testing.F) {
	for _, path := range []string{"/dev/rpmsg0", "dev/hidraw0", "@name", " a b ", "x?y"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		for _, scheme := range []string{"file://", "unixpacket://"} {
			a, err := address.Parse(scheme + path)
			if err != nil {
				require.ErrorIs(t, err, core.ErrInvalid)
				continue
			}
			again, err := address.Parse(a.String())
			require.NoError(t, err)
			require.Equal(t, a, again)
		}
	})
}
