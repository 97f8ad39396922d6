//go:build linux && interop

package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// pymodbusReads prints a line for each FIRST:COUNT after the port.
const pymodbusReads = `
import sys
from pymodbus.client import ModbusTcpClient

client = ModbusTcpClient("127.0.0.1", int(sys.argv[1]), timeout=30)
client.connect()
for asked in sys.argv[2:]:
    reply = client.read_holding_registers(*map(int, asked.split(":")), slave=3)
    print(f"exception {reply.exception_code}" if reply.isError() else reply.registers)
`

func TestMbpollAndPymodbusReadATableAndLoseOnlyTheRowsOfAnAbsentDevice(t *testing.T) {
	t.Parallel()
	s := serveScada(t)
	_, port, _ := strings.Cut(s.address, ":")
	byPymodbus := func(reads ...string) string {
		return start(t, "/usr/bin/python3", append([]string{"-c", pymodbusReads, port}, reads...)...).exits(0).stdout.String()
	}
	runMbpoll := func(flags string) *process {
		return start(t, "mbpoll", words("-1 -0 -B -o 10 -p "+port+" "+flags+" ADDRESS", "127.0.0.1")...)
	}
	byMbpoll := func(flags string) (values []string) {
		for _, line := range regexp.MustCompile(`\[\d+\]:\s+(\S+)`).FindAllStringSubmatch(runMbpoll(flags).exits(0).stdout.String(), -1) {
			values = append(values, line[1])
		}
		return values
	}
	client := gatewayClient(t, s.address)
	awaitRegister(t, client, 3, 0x40bb) // of 5.85, which needs all three
	require.Equal(t, []string{"1200", "300", "4350"}, byMbpoll("-r 0 -c 3"))
	require.Equal(t, []string{"5.85"}, byMbpoll("-r 3 -t 4:float"))
	require.Equal(t, "[1200, 300, 4350, 16571, 13107, 44]\nexception 2\n", byPymodbus("0:6", "0:7"))

	require.NoError(t, s.pv.Close())
	awaitRegister(t, client, 5, 0xffff)
	require.Equal(t, []string{"1200", "300"}, byMbpoll("-r 0 -c 2"))
	require.Contains(t, runMbpoll("-r 0 -c 3").exits(1).stderr.String(), "Target device failed to respond")
	require.Equal(t, "[1200, 300]\nexception 11\nexception 11\n[65535]\n", byPymodbus("0:2", "2:1", "3:2", "5:1"))
	s.stop()
}
