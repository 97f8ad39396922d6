package modbus_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

func serial(baud int) proto.Medium {
	return proto.Medium{Baud: baud, CharTime: 11 * time.Second / time.Duration(baud)}
}

func TestRTUTimes(t *testing.T) {
	for _, c := range []struct {
		medium       proto.Medium
		gap, silence float64 // ms
	}{
		{proto.Medium{}, 0, 50},
		{serial(1200), 32.08, 146.67},
		{serial(9600), 4.01, 50},
		{serial(19200), 2.01, 50},
		{serial(38400), 1.75, 50},
	} {
		traits, err := modbus.RTU{}.Traits(c.medium)
		require.NoError(t, err)
		assert.InDelta(t, c.gap, 1000*traits.Gap.Seconds(), 0.01, "%+v", c.medium)
		assert.InDelta(t, c.silence, 1000*traits.Silence.Seconds(), 0.01, "%+v", c.medium)
	}
}

func TestTraits(t *testing.T) {
	for p, want := range map[proto.Protocol]proto.Traits{
		modbus.TCP{}:                        {Match: proto.ByID},
		modbus.RTU{}:                        {Turnaround: 100 * time.Millisecond},
		modbus.ASCII{}:                      {Turnaround: 100 * time.Millisecond},
		modbus.RTU{Turnaround: time.Second}: {Turnaround: time.Second},
		modbus.ASCII{Turnaround: 5}:         {Turnaround: 5},
	} {
		got, err := p.Traits(serial(9600))
		require.NoError(t, err)
		assert.Equal(t, want.Match, got.Match)
		assert.Equal(t, want.Turnaround, got.Turnaround)
		assert.Regexp(t, "baud.*parity.*even.*unit.*wiring", got.Hint)

		longest, _ := p.NewCodec().Encode(nil, &proto.Request{Payload: unhex(strings.Repeat("41", got.MaxPayload))})
		assert.Len(t, longest, got.MaxRequest)
	}
	for _, p := range []proto.Protocol{modbus.RTU{Turnaround: -1}, modbus.ASCII{Turnaround: -1}} {
		_, err := p.Traits(proto.Medium{})
		assert.ErrorIs(t, err, core.ErrInvalid)
	}
}

func TestCheckLimits(t *testing.T) {
	zeros := func(n int) string { return strings.Repeat("00", n) }
	for pdu, complaint := range map[string]string{
		"01 0000 07D0":                           "",
		"02 0000 07D1":                           "1 to 2000",
		"03 0000 007D":                           "",
		"04 0000 007E":                           "1 to 125",
		"03 0000 0000":                           "1 to 125",
		"03 FFFF 0001":                           "",
		"03 FFFF 0002":                           "65535",
		"03 0000 00":                             "5 bytes",
		"03 0000 0001 00":                        "5 bytes",
		"05 0000 5500":                           "", // relay boards take this to mean toggle
		"06 0000":                                "5 bytes",
		"0F 0000 07B0 F6" + zeros(246):           "",
		"0F 0000 07B1 F7" + zeros(247):           "1 to 1968",
		"0F 0000 0009 01 00":                     "byte count of 2",
		"10 0000 007B F6" + zeros(246):           "",
		"10 0000 007C 02 0000":                   "1 to 123",
		"10 FFFF 0002 04 0000 0000":              "65535",
		"10 0000 0002 04 0000":                   "10 bytes",
		"10 0000 0001":                           "too short",
		"16 0000 0000":                           "7 bytes",
		"17 0000 007D 0000 0079 F2" + zeros(242): "",
		"17 0000 007E 0000 0001 02 0000":         "1 to 125",
		"17 0000 0001 0000 007A 02 0000":         "1 to 121",
		"17 0000 0001 FFFF 0002 04 0000 0000":    "65535",
		"2B 0E 04 80":                            "",
		"2B 0E 05 00":                            "1 to 4",
		"2B 0E 01":                               "4 bytes",
		"2B 0D":                                  "",
		"41" + zeros(252):                        "",
		"41" + zeros(253):                        "1 to 253",
		"":                                       "1 to 253",
		"00":                                     "1 to 127",
		"80":                                     "1 to 127",
	} {
		for _, f := range framings {
			reply, err := f.protocol.Check(core.Command{Unit: 255, Payload: unhex(pdu)})
			assert.Equal(t, complaint == "", reply, "%s: %v", pdu, err)
			if complaint != "" {
				assert.ErrorIs(t, err, core.ErrInvalid, pdu)
				assert.ErrorContains(t, err, complaint, pdu)
			}
		}
	}
}

func TestOnlyASerialBroadcastHasNoReply(t *testing.T) {
	write := examples[6].request
	for _, f := range framings {
		_, err := f.protocol.Check(core.Command{Unit: 1, Payload: write, NoReply: true})
		assert.ErrorIs(t, err, core.ErrInvalid, f.name)
	}
	_, err := modbus.TCP{}.Check(core.Command{Payload: write, NoReply: true})
	assert.ErrorIs(t, err, core.ErrInvalid)

	for function, e := range examples {
		reply, err := modbus.TCP{}.Check(core.Command{Payload: e.request})
		assert.NoError(t, err)
		assert.True(t, reply, "unit 0 is ordinary on TCP")

		for _, f := range []framing{overRTU, overASCII} {
			reply, err := f.protocol.Check(core.Command{Payload: e.request, NoReply: function == 6})
			assert.False(t, reply)
			if function >= 5 && function <= 22 {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "broadcast")
			}
			_, err = f.protocol.Check(core.Command{Payload: e.request[:3]})
			assert.ErrorContains(t, err, "bytes")
		}
	}
}
