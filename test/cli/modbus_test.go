//go:build linux

package cli

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestReadTakesEveryFormOfPoint(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY})
	require.NoError(t, peer.Input(7).Set(0, 555))
	require.NoError(t, peer.Coils(7).Set(1, true))
	require.NoError(t, peer.Discrete(7).Set(4, true))
	out := ok(t, "read", peer.Address(), "--unit=7", "--timeout=20s",
		"40101", "400101:2", " Holding : 0x10 ", "holding:010", "465536", "30001", "00001:2", "10005", "coils:1")
	require.Equal(t, strings.Fields(`holding:100 100  holding:100 100  holding:101 101  holding:16 16  holding:10 10
		holding:65535 65535  input:0 555  coil:0 0  coil:1 1  discrete:4 1  coil:1 1`), strings.Fields(out))
}

func TestValuesReachTheDeviceAndComeBackExactly(t *testing.T) {
	t.Parallel()
	var function atomic.Uint32
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(r loopback.Request) loopback.Response {
		function.Store(uint32(r.Payload[0]))
		return loopback.Response{}
	}})
	for _, c := range []struct {
		point, values, flags string
		function             uint32
		registers            []uint16
		json                 string
	}{
		{"holding:0", "0xbeef", "", 6, []uint16{0xbeef}, `[48879]`},
		{"holding:0", "7 --function 16", "", 16, []uint16{7}, `[7]`},
		{"holding:0:2", "-1 -32768", "--as int16", 16, []uint16{0xffff, 0x8000}, `[-1,-32768]`},
		{"holding:0-1", "0xFFFF 0x8000", "--as int16 --gap 0", 16, []uint16{0xffff, 0x8000}, `[-1,-32768]`},
		{"holding:0:2", "10 0xBEEF", "--as hex", 16, []uint16{0x10, 0xbeef}, `["0x0010","0xbeef"]`},
		{"holding:0..1", "10", "--as float", 16, []uint16{0x4120, 0}, `[10]`},
		{"holding:0", "-- -2", "--as INT32 --order dcba", 16, []uint16{0xfeff, 0xffff}, `[-2]`},
		{"holding:0", "-.1", "--as float32 --order cdab", 16, []uint16{0xcccd, 0xbdcc}, `[-0.1]`},
		{"holding:0:2", "-inf nan", "--as float32", 16, []uint16{0xff80, 0}, `["-Inf","NaN"]`},
		{"holding:0", "18446744073709551615", "--as uint64", 16, []uint16{0xffff, 0xffff, 0xffff, 0xffff}, `[18446744073709551615]`},
		{"holding:0", "-9223372036854775807", "--as int64", 16, []uint16{0x8000, 0, 0, 1}, `[-9223372036854775807]`},
		{"holding:0:3", "a\x1b\u009b", "--as string", 16, []uint16{0x611b, 0xc29b, 0}, `["a\u001b\u009b"]`},
		{"coil:0", "ON", "", 5, nil, `[true]`},
		{"coil:0:3", "off true 1", "", 15, nil, `[false,true,true]`},
	} {
		common := " ADDRESS --timeout 20s " + c.flags + " " + c.point + " "
		ok(t, words("write"+common+c.values, peer.Address())...)
		require.Equal(t, c.function, function.Load(), c.values)
		for i, want := range c.registers {
			require.Equal(t, want, peer.Holding(1).Get(uint16(i)), c.values)
		}
		read := objects(t, ok(t, words("read"+common+"--json", peer.Address())...))
		require.Equal(t, c.json, string(read[0]["values"]))
	}
}

func TestAFailedPointDoesNotStopTheRest(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(r loopback.Request) loopback.Response {
		if r.Payload[2] == 2 {
			return loopback.Response{Payload: []byte{r.Payload[0] | 0x80, 2}}
		}
		return loopback.Response{Silent: r.Payload[2] == 1}
	}})
	lines := objects(t, devsdk(t, 1, "read", peer.Address(), "holding:1", "holding:2", "holding:3", "--json").stdout.String())
	require.Len(t, lines, 3)
	for i, want := range [][3]string{{`"timed_out"`, "error", "nothing came back"}, {`"completed"`, "exception", "2"}, {`"completed"`, "values", "[3]"}} {
		require.Len(t, lines[i], 6)
		require.Equal(t, want[0], string(lines[i]["outcome"]))
		require.Contains(t, string(lines[i][want[1]]), want[2])
		require.Equal(t, `1 "holding"`, string(lines[i]["unit"])+" "+string(lines[i]["table"]))
		require.NoError(t, new(time.Time).UnmarshalJSON(lines[i]["time"]))
	}
	devsdk(t, 1, "write", peer.Address(), "holding:2", "0").says("illegal data address")
}

func TestReadEveryEndsWellAtCtrlC(t *testing.T) {
	t.Parallel()
	address, _ := sim(t, "--proto=modbus-tcp", ":0")
	p := start(t, binary, "read", address, "40006", "--every=5ms", "--timeout=20s", "--trace")
	p.stdout.await(t, "holding:5", 3)
	require.Contains(t, p.interrupt().exits(0).stderr.String(), "level=TRACE")
}

func TestReadEveryReportsAnOutageAtOnce(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	p := start(t, binary, "read", peer.Address(), "40006", "--every=5ms", "--timeout=1h")
	p.stdout.await(t, "holding:5", 1)
	peer.Vanish()
	p.stderr.await(t, "link down", 3)
	p.interrupt().exits(1)
}

func TestReadSuggestsAReferenceWhenAnAddressLooksLikeOne(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(loopback.Request) loopback.Response {
		return loopback.Response{Payload: []byte{0x83, 2}}
	}})
	devsdk(t, 1, "read", peer.Address(), "holding:40101").says("write it as 40101 alone")
	require.NotContains(t, devsdk(t, 1, "read", peer.Address(), "holding:30101").stderr.String(), "alone")
}
