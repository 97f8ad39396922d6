//go:build linux && interop

package interop

import (
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestMbpollAgainstTheSimulator(t *testing.T) {
	t.Parallel()
	devsdk := filepath.Join(t.TempDir(), "devsdk")
	output(t, "go", "build", "-buildvcs=false", "-o", devsdk, "../../cmd/devsdk")

	t.Run("tcp", func(t *testing.T) {
		address := serve(t, devsdk, "sim", "--proto", "modbus-tcp", "--link", "tcp")
		host, port, err := net.SplitHostPort(strings.TrimPrefix(address, "tcp://"))
		require.NoError(t, err)
		checkSimulator(t, address, modbus.TCP{}, "-m", "tcp", "-p", port, host)
	})
	t.Run("pty", func(t *testing.T) {
		address := serve(t, devsdk, "sim", "--proto", "modbus-rtu")
		checkSimulator(t, address, modbus.RTU{}, "-m", "rtu", "-P", "none", strings.TrimPrefix(address, "serial://"))
	})
}

var polled = regexp.MustCompile(`(?m)^\[\d+\]:\s+(\S+)`)

func checkSimulator(t *testing.T, address string, p proto.Protocol, link ...string) {
	mbpoll := func(args string) (values []string) {
		t.Helper()
		out := output(t, "mbpoll", slices.Concat(strings.Fields("-a 7 -0 -1 -o 10"), link, strings.Fields(args))...)
		for _, match := range polled.FindAllStringSubmatch(out, -1) {
			values = append(values, match[1])
		}
		return values
	}
	mbpoll("-t 4 -r 11 500")
	mbpoll("-t 4 -r 12 600 700")
	mbpoll("-t 0 -r 1 1")
	mbpoll("-t 0 -r 3 1 1 0 0 0 0 0 0 1")
	for args, want := range map[string]string{
		"-t 4 -r 10 -c 5": "10 500 600 700 14",
		"-t 3 -r 10 -c 3": "10 11 12",
		"-t 0 -r 0 -c 13": "0 1 0 1 1 0 0 0 0 0 0 1 0",
		"-t 1 -r 0 -c 3":  "0 0 0",
	} {
		require.Equal(t, strings.Fields(want), mbpoll(args), args)
	}

	// mbpoll's word orders vouch for the conversions.
	mbpoll("-t 4:float -r 20 230.1")
	mbpoll("-t 4:int -B -r 22 -- -100000")
	var registers [4]uint16
	dev := testrig.Open(t, address, linux.Options{Protocol: p, ReplyTimeout: testrig.Patience})
	require.NoError(t, modbus.NewClient(dev, 7).ReadHolding(testrig.Context(t), 20, registers[:]))
	require.Equal(t, float32(230.1), modbus.Value[float32](registers[:2], modbus.CDAB))
	require.Equal(t, int32(-100000), modbus.Value[int32](registers[2:], modbus.ABCD))
}
