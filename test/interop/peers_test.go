//go:build linux && interop

// Package interop checks Modbus against other people's implementations. It needs
// cc, pkg-config, libmodbus, the system's pymodbus, socat, mbpoll, ser2net and
// openssl, and fails without them.
package interop

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// output runs a program to its end.
func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	require.NoError(t, err, "%s %q:\n%s", name, args, out)
	return string(out)
}

// start runs a program until the test ends, and returns its output's first line
// on a channel.
func start(t *testing.T, name string, args ...string) <-chan string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited with its client
		_ = cmd.Wait()
	})
	first := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		first <- strings.TrimSpace(line)
	}()
	return first
}

// serve starts a server and returns the line by which it says that it is ready.
func serve(t *testing.T, command ...string) string {
	t.Helper()
	line := testrig.Next(t, start(t, command[0], command[1:]...))
	require.NotEmpty(t, line, "%q did not start", command)
	return line
}

// nullModem returns two serial ports that are wired to each other.
func nullModem(t *testing.T) (near, far string) {
	dir := t.TempDir()
	near, far = filepath.Join(dir, "near"), filepath.Join(dir, "far")
	start(t, "socat", "pty,rawer,link="+near, "pty,rawer,link="+far)
	testrig.Until(t, "socat has made its ptys", func() bool {
		_, nearErr := os.Stat(near)
		_, farErr := os.Stat(far)
		return nearErr == nil && farErr == nil
	})
	return near, far
}

// connect starts a server, on a serial port or else on TCP, and opens it.
func connect(t *testing.T, o linux.Options, serial bool, server ...string) modbus.Client {
	var address string
	if serial {
		near, far := nullModem(t)
		serve(t, append(server, far)...)
		address = "serial://" + near + "?baud=115200"
	} else {
		address = "127.0.0.1:" + serve(t, server...)
	}
	o.ReplyTimeout = testrig.Patience
	return modbus.NewClient(testrig.Open(t, address, o), unit)
}
