//go:build linux && interop

package interop

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Both servers have one unit, whose tables start out as these functions say.
const unit, tableSize = 7, 4096

func coil(i int) bool      { return i%5 == 0 }
func discrete(i int) bool  { return i%3 == 0 }
func holding(i int) uint16 { return uint16(0x1000 + i) }
func input(i int) uint16   { return uint16(0x8000 + i) }

var protocols = map[string]proto.Protocol{"tcp": modbus.TCP{}, "rtu": modbus.RTU{}, "ascii": modbus.ASCII{}}

// libmodbus has neither ASCII nor function 43.
func TestLibmodbus(t *testing.T) {
	t.Parallel()
	server := filepath.Join(t.TempDir(), "server")
	flags := strings.Fields(output(t, "pkg-config", "--cflags", "--libs", "libmodbus"))
	output(t, "cc", append([]string{"-Wall", "-o", server, "testdata/server.c"}, flags...)...)
	for _, framing := range []string{"tcp", "rtu"} {
		t.Run(framing, func(t *testing.T) {
			testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
				c := connect(t, linux.Options{Protocol: protocols[framing], Backend: b}, framing == "rtu", server, framing)
				checkTables(t, c)
				if framing == "rtu" {
					checkBroadcast(t, c)
				}
			})
		})
	}
}

func TestPymodbus(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"tcp", "rtu", "ascii", "rtu-pty", "ascii-pty"} {
		framing, serial := strings.CutSuffix(name, "-pty")
		t.Run(name, func(t *testing.T) {
			testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
				o := linux.Options{Protocol: protocols[framing], Backend: b}
				c := connect(t, o, serial, "/usr/bin/python3", "testdata/server.py", framing)
				checkTables(t, c)
				checkIdentification(t, c)
			})
		})
	}
}

func TestPymodbusOverUDP(t *testing.T) {
	t.Parallel()
	for _, framing := range []string{"tcp", "rtu"} {
		t.Run(framing, func(t *testing.T) {
			testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
				port := serve(t, "/usr/bin/python3", "testdata/server.py", framing, "udp")
				o := linux.Options{Protocol: protocols[framing], Backend: b, ReplyTimeout: testrig.Patience}
				c := modbus.NewClient(testrig.Open(t, "udp://localhost:"+port, o), unit)
				checkTables(t, c)
				checkIdentification(t, c)
			})
		})
	}
}

// checkTables reads first. With the reads proved, they can vouch for the writes.
func checkTables(t *testing.T, c modbus.Client) {
	for _, n := range []int{1, 7, 8, 9, 2000} {
		reads(t, c.ReadCoils, 301, span(coil, 301, n))
		reads(t, c.ReadDiscrete, 301, span(discrete, 301, n))
	}
	for _, n := range []int{1, 2, 125} {
		reads(t, c.ReadHolding, 301, span(holding, 301, n))
		reads(t, c.ReadInput, 301, span(input, 301, n))
	}
	checkBitWrites(t, c)
	checkRegisterWrites(t, c)
	checkReadWrite(t, c)

	ctx := testrig.Context(t)
	require.ErrorIs(t, c.ReadHolding(ctx, tableSize-1, make([]uint16, 2)), modbus.IllegalDataAddress)
	require.ErrorIs(t, c.WriteCoil(ctx, tableSize, true), modbus.IllegalDataAddress)

	// Report Server ID is not typed, so on RTU a silence ends its reply.
	reply, err := c.Raw(ctx, []byte{17}, nil)
	require.NoError(t, err)
	require.Equal(t, []byte{17, byte(len(reply) - 2)}, reply[:2])
}

func checkBitWrites(t *testing.T, c modbus.Client) {
	ctx := testrig.Context(t)
	require.NoError(t, c.WriteCoil(ctx, 10, false))
	require.NoError(t, c.WriteCoil(ctx, 11, true))
	reads(t, c.ReadCoils, 9, []bool{false, false, true, false})
	for _, n := range []int{1, 8, 9, 1968} {
		values := span(discrete, 3*n, n)
		require.NoError(t, c.WriteCoils(ctx, 301, values))
		reads(t, c.ReadCoils, 300, slices.Concat([]bool{coil(300)}, values, span(coil, 301+n, 8)))
	}
}

func checkRegisterWrites(t *testing.T, c modbus.Client) {
	ctx := testrig.Context(t)
	require.NoError(t, c.WriteRegister(ctx, 10, 0xAB12))
	reads(t, c.ReadHolding, 9, []uint16{holding(9), 0xAB12, holding(11)})
	require.NoError(t, c.MaskWrite(ctx, 10, 0x0FF2, 0x5025))
	reads(t, c.ReadHolding, 10, []uint16{0x5B17})
	for _, n := range []int{1, 123} {
		values := span(input, n, n)
		require.NoError(t, c.WriteRegisters(ctx, 301, values))
		reads(t, c.ReadHolding, 300, slices.Concat([]uint16{holding(300)}, values, []uint16{holding(301 + n)}))
	}
}

func checkReadWrite(t *testing.T, c modbus.Client) {
	values, got := span(input, 0, 121), make([]uint16, 125)
	require.NoError(t, c.ReadWrite(testrig.Context(t), 1000, got, 1001, values))
	require.Equal(t, slices.Concat(span(holding, 1000, 1), values, span(holding, 1122, 3)), got)
}

func checkBroadcast(t *testing.T, c modbus.Client) {
	require.NoError(t, c.WithUnit(0).WriteRegister(testrig.Context(t), 20, 77))
	reads(t, c.ReadHolding, 20, []uint16{77})
}

func checkIdentification(t *testing.T, c modbus.Client) {
	read := func(level modbus.IDLevel, first uint8) (objects []string) {
		require.NoError(t, c.ReadDeviceID(testrig.Context(t), level, first, func(object uint8, value []byte) {
			objects = append(objects, fmt.Sprintf("%d=%s", object, value))
		}))
		return objects
	}
	long := func(s string) string { return strings.Repeat(s, 100) }
	all := []string{"0=Acme", "1=M-1", "2=1.0", "3=" + long("u"), "4=" + long("p"), "5=" + long("m")}
	require.Equal(t, all[:3], read(modbus.BasicID, 0))
	require.Equal(t, all, read(modbus.RegularID, 0))
	require.Equal(t, all[1:2], read(modbus.SingleID, 1))
}

func span[T any](value func(int) T, from, n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value(from + i)
	}
	return values
}

func reads[T any](t *testing.T, read func(context.Context, uint16, []T) error, address uint16, want []T) {
	t.Helper()
	got := make([]T, len(want))
	require.NoError(t, read(testrig.Context(t), address, got))
	require.Equal(t, want, got)
}
