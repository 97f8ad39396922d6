//go:build linux

package bench

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	peer "github.com/simonvetter/modbus"
	"github.com/stretchr/testify/require"
)

// Neither library can pipeline. More callers on a connection would only queue
// for it, so each gets one caller for each device, whatever the depth.

func simonvetter(tb testing.TB, address string, s shape) func(int) (result, error) {
	return inParallel(simonvetterCalls(tb, address, s.devices))
}

func simonvetterCalls(tb testing.TB, address string, devices int) (calls []call) {
	for range devices {
		c, err := peer.NewClient(&peer.ClientConfiguration{URL: "tcp://" + address, Timeout: timeout})
		require.NoError(tb, err)
		require.NoError(tb, c.Open())
		tb.Cleanup(func() { _ = c.Close() })
		calls = append(calls, func() error { return checked(c.ReadRegisters(0, registers, peer.HOLDING_REGISTER)) })
	}
	return calls
}

// libmodbus runs in a child, which measures its own time.
func libmodbus(tb testing.TB, address string, s shape) func(int) (result, error) {
	program := compile(tb, "testdata/libmodbus.c")
	host, port, err := net.SplitHostPort(address)
	require.NoError(tb, err)
	cmd := exec.Command(program, host, port, strconv.Itoa(s.devices))
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(tb, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(tb, err)
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() { _ = stdin.Close(); require.NoError(tb, cmd.Wait()) })

	lines := bufio.NewReader(stdout)
	_, err = fmt.Fscanf(lines, "connected\n")
	require.NoError(tb, err)
	return func(n int) (r result, err error) {
		fmt.Fprintln(stdin, n)
		_, err = fmt.Fscanln(lines, &r.childCPU, &r.p50, &r.p99)
		return r, err
	}
}

func compile(tb testing.TB, source string) (program string) {
	program = filepath.Join(tb.TempDir(), "program")
	out, err := exec.Command("cc", "-O2", "-pthread", "-o", program, source, "-lmodbus").CombinedOutput()
	require.NoError(tb, err, "%s needs libmodbus-dev:\n%s", source, out)
	return program
}
