//go:build linux && interop

package cli

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

func TestSerialServerIsSpokenToInRTUByDefault(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"rfc2217", "telnet"} {
		dir := scratch(t)
		sim(t, "--proto", "modbus-rtu", dir+"/tty")
		free, err := net.Listen("tcp", "127.0.0.1:0") // ser2net does not tell which port it got
		require.NoError(t, err)
		require.NoError(t, free.Close())
		require.NoError(t, os.WriteFile(dir+"/ser2net.yaml", fmt.Appendf(nil,
			"connection: &line\n  accepter: telnet(rfc2217),tcp,127.0.0.1,%d\n  connector: serialdev,%s/tty,9600n81,local\n",
			free.Addr().(*net.TCPAddr).Port, dir), 0o600))
		// It looks for an mDNS daemon on the system bus, and carries on without one.
		start(t, "env", "DBUS_SYSTEM_BUS_ADDRESS=unix:path="+dir+"/none", "/usr/sbin/ser2net", "-n", "-u", "-c", dir+"/ser2net.yaml") // whose name tells its format

		var read *process
		testrig.Until(t, "ser2net listens", func() bool {
			read = start(t, binary, "read", scheme+"://"+free.Addr().String(), "40256", "--timeout", "20s")
			_ = read.Wait() // its status is checked below
			return !strings.Contains(read.stderr.String(), "refused")
		})
		require.Regexp(t, `\b255\n$`, read.exits(0).stdout.String())
	}
}
