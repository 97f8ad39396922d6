//go:build linux

package loopback_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestModbusFunctions(t *testing.T) {
	transcript := [][2]string{
		{"03 fffe 0002", "03 04 fffe ffff"},
		{"04 0100 0001", "04 02 0100"},
		{"05 0001 ff00", "05 0001 ff00"},
		{"0f 0013 000a 02 cd01", "0f 0013 000a"},
		{"01 0013 000a", "01 02 cd01"},
		{"01 0000 0003", "01 01 02"},
		{"02 0000 0009", "02 02 0000"},
		{"06 0004 0012", "06 0004 0012"},
		{"16 0004 00f2 0025", "16 0004 00f2 0025"},
		{"03 0003 0003", "03 06 0003 0017 0005"},
		{"10 00ff 0002 04 000a 0102", "10 00ff 0002"},
		{"17 00fe 0004 0101 0001 02 beef", "17 08 00fe 000a 0102 beef"},
		{"04 0004 0001", "04 02 0004"},
		{"2b 0e 04 02", "2b 0e 04 81 00 00 01 02 03 312e30"},
		{"2b 0e 01 77", "2b 0e 01 81 00 00 03 00 06 64657673646b 01 08 6c6f6f706261636b 02 03 312e30"},

		{"41 01", "c1 01"},
		{"2b 0d 00", "ab 01"},
		{"03 ffff 0002", "83 02"},
		{"0f ffff 0002 01 03", "8f 02"},
		{"2b 0e 04 03", "ab 02"},
		{"03 0000 0000", "83 03"},
		{"03 0000 007e", "83 03"},
		{"01 0000 07d1", "81 03"},
		{"05 0000 0001", "85 03"},
		{"10 0000 0002 02 0000", "90 03"},
		{"0f 0000 0009 01 00", "8f 03"},
		{"2b 0e 05 00", "ab 03"},
		{"17 ffff 0002 0000 0001 02 dead", "97 02"},
		{"03 0000 0001", "03 02 0000"},
	}
	overTCP := dial(t, start(t, loopback.Options{Protocol: modbus.TCP{}}))
	overRTU := dial(t, start(t, loopback.Options{Protocol: modbus.RTU{}}))
	for i, step := range transcript {
		overTCP.ask(mbap(uint16(i), 0, step[0]), mbap(uint16(i), 0, step[1]))
		overRTU.ask(rtu(17, step[0]), rtu(17, step[1]))
	}
	overTCP.ask(mbap(1, 0, "03 00"), mbap(1, 0, "83 03"))
	overTCP.send("GET / HTTP/1.1\r\n")
	overTCP.expectHangUp()
}

func TestTablesUnitsAndBroadcast(t *testing.T) {
	d := start(t, loopback.Options{Protocol: modbus.RTU{}, Units: []uint8{1, 255}})
	require.NoError(t, d.Input(1).Set(65534, 7, 8))
	require.NoError(t, d.Discrete(1).Set(1, true))
	require.ErrorIs(t, d.Input(1).Set(65535, 1, 2), core.ErrInvalid)

	c := dial(t, d)
	c.send(rtu(2, "03 0000 0001") + rtu(0, "06 0005 0063") + rtu(0, "03 0000 0001"))
	c.ask(rtu(1, "04 fffe 0002"), rtu(1, "04 04 0007 0008"))
	c.ask(rtu(255, "04 fffe 0001"), rtu(255, "04 02 fffe"))
	c.ask(rtu(1, "02 0000 0002"), rtu(1, "02 01 02"))
	c.ask(rtu(1, "05 0009 ff00"), rtu(1, "05 0009 ff00"))

	require.True(t, d.Coils(1).Get(9))
	for unit, want := range map[uint8][]uint16{1: {4, 99}, 2: {4, 5}, 255: {4, 99}} {
		got := make([]uint16, 2)
		require.NoError(t, d.Holding(unit).Read(4, got))
		require.Equal(t, want, got)
	}
}

func TestRequestsAreFoundAfterNoise(t *testing.T) {
	cutShort := rtu(1, "10 0000 007b f6"+strings.Repeat("00", 246))[:20]
	for _, name := range []string{"rtu", "ascii"} {
		e := exchanges[name]
		c := dial(t, start(t, loopback.Options{Protocol: e.protocol}))
		for _, noise := range []string{"\x00", "\xff\xff", ":01", cutShort, e.request[:5], strings.Repeat("A", 9000)} {
			c.ask(noise+e.request, e.reply)
		}
	}
}
