//go:build linux

package loopback_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/mbus"
)

func spelt(hex string) string { return string(unhex(hex)) }

// tinyMeter has two telegrams, with no records.
func tinyMeter(unit uint8) loopback.Meter {
	return loopback.Meter{Unit: unit, Identity: mbus.Identity{ID: mbus.ID(unit)}, Readout: func() [][]byte { return [][]byte{{0x1F}, {0x0F}} }}
}

// telegram is a frame of a tinyMeter.
func telegram(unit, access, end, sum string) string {
	return spelt("68 10 10 68 08" + unit + "72" + unit + "000000 0000 00 00" + access + "00 0000" + end + sum + "16")
}

func TestMetersFollowTheFrameCountAndTheSelection(t *testing.T) {
	d := start(t, loopback.Options{Protocol: mbus.Protocol{}})
	require.NoError(t, d.SetMeters(tinyMeter(1), tinyMeter(2)))
	c, ack := dial(t, d), "\xe5"

	c.ask("noise"+spelt("10 40 09 49 16  10 40 01 41 16"), ack)
	c.ask(spelt("10 7b 01 7c 16"), telegram("01", "01", "1f", "9c"))
	c.ask(spelt("10 7b 01 7c 16"), telegram("01", "01", "1f", "9c"))
	c.ask(spelt("10 5b 01 5c 16"), telegram("01", "02", "0f", "8d"))
	c.ask(spelt("10 7b 01 7c 16"), telegram("01", "03", "1f", "9e"))
	c.ask(spelt("10 40 ff 3f 16  10 5b 01 5c 16"), telegram("01", "04", "1f", "9f"))

	c.ask(spelt("68 0b 0b 68 53 fd 52 f2ffffff ffff ff ff 8d 16"), ack)
	c.ask(spelt("10 7b fd 78 16"), telegram("02", "01", "1f", "9e"))
	c.ask(spelt("68 0b 0b 68 53 fd 52 ffffffff ffff ff ff 9a 16"), ack)
	c.ask(spelt("10 7b fd 78 16"), telegram("00", "00", "1f", "80")) // both at once
	c.ask(spelt("10 40 fd 3d 16"), ack)
	c.ask(spelt("10 7b fd 78 16  10 40 02 42 16"), ack)

	require.ErrorIs(t, d.SetMeters(tinyMeter(251)), core.ErrInvalid)
	require.ErrorIs(t, d.SetMeters(loopback.Meter{}), core.ErrInvalid)
}

func TestMetersSufferFaults(t *testing.T) {
	read, reply := spelt("10 5b 01 5c 16"), telegram("01", "01", "1f", "9c")
	for _, link := range links {
		d := start(t, loopback.Options{Protocol: mbus.Protocol{}, Link: link, LateBy: time.Millisecond})
		require.NoError(t, d.SetMeters(tinyMeter(1)))
		c := dial(t, d)
		under := func(f loopback.Faults) { require.NoError(t, d.SetFaults(f)) }

		under(loopback.Faults{Duplicate: 1})
		c.ask(read, reply+reply)
		under(loopback.Faults{Late: 1, Split: 1, Duplicate: 1})
		c.ask(read+spelt("10 5a 01 5b 16"), reply+"\xe5\xe5") // in order, and a split reply has no copy
		under(loopback.Faults{Stale: 1, Drop: 1})
		c.ask(read, spelt("68 10 10 68 08 fb 72 feffffff ffff ff ff fe ff ffff e0 47 16"))
		under(loopback.Faults{Corrupt: 1})
		c.send(read)
		require.NotEqual(t, reply, string(c.read(len(reply))))
		under(loopback.Faults{Disconnect: 1})
		c.send(read)
		c.expectHangUp()
	}
}

func TestBuiltInMeterRisesAndOutlastsAnUnplugging(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d := start(t, loopback.Options{Protocol: mbus.Protocol{}, Units: []uint8{17}})
		dev := testrig.Open(t, d.Address(), linux.Options{Protocol: mbus.Protocol{}})
		litres := func() []byte {
			meter := mbus.Reader{Address: mbus.Address{ID: "12345017"}}
			got, err := meter.Read(t.Context(), dev)
			require.NoError(t, err)
			return got[0].Records[0].Data
		}
		require.Equal(t, unhex("00 70 26 00"), litres())
		d.Vanish()
		time.Sleep(time.Minute)
		require.NoError(t, d.Return())
		require.Equal(t, unhex("15 70 26 00"), litres())
	})
}
