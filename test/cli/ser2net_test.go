//go:build linux && interop

package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

// behindSer2net returns the host and port at which ser2net serves a simulated device.
func behindSer2net(t *testing.T, protocol string) string {
	dir := scratch(t)
	sim(t, "--proto", protocol, dir+"/tty")
	at := unusedPort(t) // ser2net does not tell which port it got
	require.NoError(t, os.WriteFile(dir+"/ser2net.yaml", fmt.Appendf(nil,
		"connection: &line\n  accepter: telnet(rfc2217),tcp,%s\n  connector: serialdev,%s/tty,9600n81,local\n",
		strings.Replace(at, ":", ",", 1), dir), 0o600))
	// It looks for an mDNS daemon on the system bus, and carries on without one.
	start(t, "env", "DBUS_SYSTEM_BUS_ADDRESS=unix:path="+dir+"/none", "/usr/sbin/ser2net", "-n", "-u", "-c", dir+"/ser2net.yaml") // whose name tells its format
	return at
}

// onceListening runs a command again until its connection is not refused, and returns
// its output. To try the port first would keep ser2net's one line busy.
func onceListening(t *testing.T, args ...string) string {
	var p *process
	testrig.Until(t, "the server listens", func() bool {
		p = start(t, binary, args...)
		_ = p.Wait() // its status is checked below
		return !strings.Contains(p.stderr.String(), "refused")
	})
	return p.exits(0).stdout.String()
}

func TestSerialServerIsSpokenToInRTUByDefault(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"rfc2217", "telnet"} {
		require.Regexp(t, `\b255\n$`, onceListening(t, "read", scheme+"://"+behindSer2net(t, "modbus-rtu"), "40256", "--timeout", "20s"))
	}
}
