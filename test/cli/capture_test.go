//go:build linux && interop

package cli

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// dissected returns what tshark, told nothing, makes of each packet in a capture.
func dissected(t *testing.T, file string, fields ...string) []string {
	args := []string{"-n", "-r", file, "-T", "fields", "-E", "separator=|"}
	for _, field := range fields {
		args = append(args, "-e", field)
	}
	out, err := exec.CommandContext(t.Context(), "tshark", args...).Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

var modbusFields = []string{"mbtcp.unit_id", "modbus.func_code", "modbus.reference_num", "modbus.regnum16", "modbus.regval_uint16", "_ws.malformed"}

// requireCapturedRead reads two registers, and has tshark name them.
func requireCapturedRead(t *testing.T, address, protocol string) {
	file := filepath.Join(scratch(t), "client.pcapng")
	ok(t, "read", address, "holding:100:2", "--unit", "7", "--proto", protocol, "--timeout", "30s", "--capture", file)
	require.Equal(t, []string{"7|3|100|||", "7|3||100,101|100,101|"}, dissected(t, file, modbusFields...))
}

func TestTsharkReadsACaptureOfEachLink(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{"modbus-tcp", "tcp"}, {"modbus-tcp", "unix"}, {"modbus-rtu", "pty"}, {"modbus-rtu", "tcp"}, {"modbus-ascii", "pty"},
	} {
		t.Run(c[0]+" on "+c[1], func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(scratch(t), "sim.pcapng")
			address, device := sim(t, "--proto", c[0], "--link", c[1], "--capture", file)
			requireCapturedRead(t, address, c[0])
			device.interrupt().exits(0)
			require.Contains(t, dissected(t, file, modbusFields...), "7|3||100,101|100,101|")
		})
	}
}

func TestTsharkReadsWhatWasSniffed(t *testing.T) {
	t.Parallel()
	file := filepath.Join(scratch(t), "bus.pcapng")
	sniffed(t, "--capture", file)
	packets := dissected(t, file, "modbus.regnum16", "modbus.exception_code", "frame.comment")
	require.Equal(t, "107,108,109||RTU on the wire: 11 03 06 ae 41 56 52 43 40 49 ad", packets[1])
	require.Equal(t, "|2|RTU on the wire: 0a 81 02 b0 53", packets[7])
	require.Equal(t, "||not a valid frame", packets[10])
}
