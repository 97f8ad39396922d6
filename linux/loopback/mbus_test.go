//go:build linux

package loopback_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/prototest"
)

func resetMeter(unit uint8) core.Command { return core.Command{Unit: unit, Payload: []byte{sndNKE}} }

func readMeter(unit uint8) core.Command { return core.Command{Unit: unit, Payload: []byte{reqUD2}} }

func selectMeter(meter uint8) core.Command {
	return core.Command{Unit: mbusSelected, Payload: append([]byte{sndUD, ciSelect}, meterID(meter)...)}
}

const meter2Reply = "68 0b 0b 68 08 02 72 02 56 34 12 e5 2c 01 07 33 16"

var mbusSuite = prototest.Suite{Protocol: mbus{}, Exchanges: []prototest.Exchange{
	{Command: resetMeter(1), Request: unhex("10 40 01 41 16"), Reply: unhex("e5"), Want: unhex("e5")},
	{Command: readMeter(2), Request: unhex("10 5b 02 5d 16"), Reply: unhex("00" + meter2Reply), Want: meterData(2)},
	{Command: resetMeter(0xFF), Request: unhex("10 40 ff 3f 16")},
	{Command: selectMeter(2), Reply: unhex("e5"), Want: unhex("e5")},
	{Command: readMeter(mbusSelected), Reply: unhex(meter2Reply), Want: meterData(2)},
}}

func TestMBusCodec(t *testing.T) { require.NoError(t, mbusSuite.Check()) }

func FuzzMBusCodec(f *testing.F) {
	f.Add(unhex(meter2Reply))
	f.Fuzz(func(t *testing.T, input []byte) { require.NoError(t, mbusSuite.CheckInput(input)) })
}

func startMeters(t *testing.T, o loopback.Options) *loopback.Device {
	o.Protocol, o.NewResponder = mbus{}, newMeters
	return start(t, o)
}

func openMeters(t *testing.T, d *loopback.Device, b linux.Backend) *linux.Device {
	return testrig.Open(t, d.Address(), linux.Options{Protocol: mbus{}, Backend: b, ReplyTimeout: testrig.Patience, Hold: testrig.Patience})
}

func TestResponderSuffersFaults(t *testing.T) {
	read, reply := string(unhex("10 5b 02 5d 16")), string(unhex(meter2Reply))
	for _, link := range links {
		d := startMeters(t, loopback.Options{Link: link, LateBy: time.Millisecond})
		c := dial(t, d)
		under := func(f loopback.Faults) { require.NoError(t, d.SetFaults(f)) }

		c.ask("noise"+string(unhex("10 5b 09 64 16"))+read, reply)
		under(loopback.Faults{Duplicate: 1})
		c.ask(read, reply+reply)
		under(loopback.Faults{Late: 1, Split: 1, Duplicate: 1})
		c.ask(read+string(unhex("10 40 01 41 16")), reply+"\xe5\xe5") // in order, and a split reply has no copy
		under(loopback.Faults{Stale: 1, Drop: 1})
		c.ask(read, string(appendMBus(nil, 99, meterData(99))))
		under(loopback.Faults{Corrupt: 1})
		c.ask(read, reply[:len(reply)-2])
		require.NotEqual(t, reply[len(reply)-2:], string(c.read(2)))
		under(loopback.Faults{Disconnect: 1})
		c.send(read)
		c.expectHangUp()
	}
}

func TestMBusOnTheDriver(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		for _, link := range links {
			d := startMeters(t, loopback.Options{
				Link: link, Faults: loopback.Faults{Duplicate: 0.3, Stale: 0.3, Split: 0.3},
				Handler: func(r loopback.Request) loopback.Response {
					if r.Unit == 3 {
						return loopback.Response{Payload: []byte{rspUD, 0x70, 8}} // too busy
					}
					return loopback.Response{}
				},
			})
			dev := openMeters(t, d, b)
			poll := func() {
				for range 3 {
					for i, want := range [][]byte{meterData(1), meterData(2), {rspUD, 0x70, 8}} {
						got, err := dev.Do(testrig.Context(t), readMeter(uint8(i+1)), nil)
						require.NoError(t, err)
						require.Equal(t, want, got)
					}
				}
			}
			poll()
			generation := dev.Snapshot().Generation
			d.Vanish()
			require.NoError(t, d.Return())
			testrig.Until(t, "the driver has reconnected", func() bool {
				s := dev.Snapshot()
				return s.Generation > generation && s.State == core.StateReady
			})
			poll()
		}
	})
}

// Meter 1 acknowledges after its timeout, when a command for meter 9, which does
// not exist, is waiting. Nothing in the E5 says whose it is.
func TestLateAcknowledgementIsNotAnotherMeters(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		release := make(chan struct{}, 1)
		defer close(release)
		d := startMeters(t, loopback.Options{Link: loopback.PTY, Handler: func(r loopback.Request) loopback.Response {
			if r.Unit == 1 {
				<-release
			}
			return loopback.Response{}
		}})
		dev, ctx := openMeters(t, d, b), testrig.Context(t)

		slow := resetMeter(1)
		slow.ReplyTimeout = 20 * time.Millisecond
		_, err := dev.Do(ctx, slow, nil)
		require.ErrorIs(t, err, core.ErrNoReply)

		absent, ended := resetMeter(9), make(chan error, 1)
		absent.ReplyTimeout = 200 * time.Millisecond
		go func() {
			_, err := dev.Do(ctx, absent, nil)
			ended <- err
		}()
		testrig.Until(t, "the driver has the command", func() bool { return dev.Snapshot().Live > 0 })
		release <- struct{}{}
		require.ErrorIs(t, testrig.Next(t, ended), core.ErrNoReply)
	})
}

func TestSelectThenReadFromTwoGoroutines(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev := openMeters(t, startMeters(t, loopback.Options{Link: loopback.PTY}), b)
		ctx := testrig.Context(t)
		var readers sync.WaitGroup
		for _, meter := range []uint8{1, 2} {
			readers.Go(func() {
				for range 100 {
					var got []byte
					err := dev.Exclusive(ctx, func(bus core.Doer) (err error) {
						if _, err = bus.Do(ctx, selectMeter(meter), nil); err == nil {
							got, err = bus.Do(ctx, readMeter(mbusSelected), nil)
						}
						return err
					})
					if !assert.NoError(t, err) || !assert.Equal(t, meterData(meter), got) {
						return
					}
				}
			})
		}
		readers.Wait()
	})
}
