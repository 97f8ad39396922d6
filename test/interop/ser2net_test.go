//go:build linux && interop

package interop

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// ser2net serves a port at 9600 baud, with pymodbus on its line. It returns the host
// and port, and the serial port.
func ser2net(t *testing.T, accepter, framing string) (hostPort, tty string) {
	near, far := nullModem(t)
	serve(t, "/usr/bin/python3", "testdata/server.py", framing, far)
	free, err := net.Listen("tcp", "127.0.0.1:0") // ser2net does not tell which port it got
	require.NoError(t, err)
	require.NoError(t, free.Close())
	config := filepath.Join(t.TempDir(), "ser2net.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"connection: &line\n  accepter: %s,tcp,127.0.0.1,%d\n  connector: serialdev,%s,9600n81,local\n  options:\n    chardelay: false\n",
		accepter, free.Addr().(*net.TCPAddr).Port, near), 0o600))
	// It looks for an mDNS daemon on the system bus, and carries on without one.
	start(t, "env", "DBUS_SYSTEM_BUS_ADDRESS=unix:path="+config+".none", "/usr/sbin/ser2net", "-n", "-u", "-c", config)
	return free.Addr().String(), near
}

// openWhenListening tries again for as long as the connection is refused.
func openWhenListening(t *testing.T, address string, o linux.Options) (dev *linux.Device, err error) {
	o.ReplyTimeout, o.ConnectTimeout, o.NoReconnect = testrig.Patience, testrig.Patience, true
	testrig.Until(t, "ser2net listens", func() bool {
		dev, err = linux.Open(testrig.Context(t), address, o)
		return !errors.Is(err, unix.ECONNREFUSED)
	})
	if err == nil {
		t.Cleanup(func() { require.NoError(t, dev.Close()) })
	}
	return dev, err
}

func TestSer2net(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		scheme, keys, accepter, framing string
		flags                           uint32
	}{
		{"rfc2217", "?baud=115200&stop=2&rtscts=on", "telnet(rfc2217)", "rtu", unix.B115200 | unix.CSTOPB | unix.CRTSCTS},
		{"rfc2217", "?baud=57600", "telnet(rfc2217)", "ascii", unix.B57600},
		{"telnet", "", "telnet", "rtu", unix.B9600},
	} {
		t.Run(c.scheme+"-"+c.framing, func(t *testing.T) {
			testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
				hostPort, tty := ser2net(t, c.accepter, c.framing)
				dev, err := openWhenListening(t, c.scheme+"://"+hostPort+c.keys, linux.Options{Protocol: protocols[c.framing], Backend: b})
				require.NoError(t, err)
				client := modbus.NewClient(dev, unit)
				checkTables(t, client)
				awkward := []uint16{0xffff, 0xfffb, 0x0d00, 0x0d0a, 0x00ff}
				require.NoError(t, client.WriteRegisters(testrig.Context(t), 0xff, awkward))
				reads(t, client.ReadHolding, 0xff, awkward)
				require.Equal(t, c.flags, controlFlags(t, tty)&(unix.CBAUD|unix.CSTOPB|unix.CRTSCTS))
			})
		})
	}
}

func controlFlags(t *testing.T, tty string) uint32 {
	fd, err := unix.Open(tty, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer unix.Close(fd)
	termios, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	require.NoError(t, err)
	return termios.Cflag
}

func TestSer2netWithoutRFC2217(t *testing.T) {
	t.Parallel()
	hostPort, _ := ser2net(t, "telnet", "rtu")
	_, err := openWhenListening(t, "rfc2217://"+hostPort, linux.Options{Protocol: modbus.RTU{}})
	require.ErrorContains(t, err, "does not speak RFC 2217")
}
