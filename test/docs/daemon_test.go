//go:build linux

package docs

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// These tests run the daemon page's examples, and check what it says of control loops.

func TestTheDaemonPageShowsTheExamplesThatRun(t *testing.T) {
	blocks := readPage(t, "docs/embedding/daemon.md").blocks
	for _, name := range []string{"func control(", "func TestDeadMeter("} {
		i := slices.IndexFunc(blocks, func(b block) bool { return strings.Contains(b.code, name) })
		require.GreaterOrEqual(t, i, 0, name)
		require.True(t, strings.Contains(read(t, "test/docs/daemon_test.go"), blocks[i].code), "the block at line %d differs", blocks[i].line)
	}
}

func TestDeadMeter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim, err := loopback.Start(loopback.Options{Protocol: modbus.RTU{}, Units: []uint8{1}})
		if err != nil {
			t.Fatal(err)
		}
		defer sim.Close()
		bus, err := linux.Open(t.Context(), sim.Address(), linux.Options{Protocol: modbus.RTU{}})
		if err != nil {
			t.Fatal(err)
		}
		defer bus.Close()

		for range 75 {
			for unit := range uint8(2) {
				_ = modbus.NewClient(bus, unit+1).ReadHolding(t.Context(), 0, make([]uint16, 1))
			}
			time.Sleep(time.Second)
		}
		if units := bus.Snapshot().Units; units[0].Dead || !units[1].Dead {
			t.Fatal(units)
		}
	})
}

// control sets a drive's speed until ctx ends, and then stops the drive.
func control(ctx context.Context, drive modbus.Client, speed func() uint16, failed func(error)) (err error) {
	const period = 100 * time.Millisecond
	for tick := time.Tick(period); ctx.Err() == nil; <-tick {
		step, cancel := context.WithTimeout(ctx, period)
		if err := drive.WriteRegister(step, 0, speed()); err != nil {
			failed(err)
		}
		cancel()
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	for range 3 {
		if err = drive.Urgent().WriteRegister(last, 0, 0); err == nil {
			break
		}
	}
	return err
}

const replyTimeout = 50 * time.Millisecond

// drive is a device that records what is written to it, and its link.
type drive struct {
	*loopback.Device
	link   *linux.Device
	client modbus.Client

	mu      sync.Mutex
	written []byte
	ignore  int // so many of the next writes
}

func newDrive(t *testing.T, o linux.Options) *drive {
	d := new(drive)
	o.Protocol = modbus.RTU{}
	o.ReplyTimeout = replyTimeout
	d.Device = testrig.Serve(t, loopback.Options{Protocol: o.Protocol, Link: loopback.PTY, Handler: d.handle})
	d.link = testrig.Open(t, d.Address(), o)
	d.client = modbus.NewClient(d.link, 1)
	require.NoError(t, d.client.ReadHolding(t.Context(), 0, make([]uint16, 1))) // which shows that nothing echoes
	time.Sleep(time.Second)                                                     // for the line to fall idle
	return d
}

func (d *drive) handle(r loopback.Request) loopback.Response {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case r.Payload[0] != 6:
	case d.ignore > 0:
		d.ignore--
		return loopback.Response{Silent: true}
	default:
		d.written = append(d.written, r.Payload[4])
	}
	return loopback.Response{}
}

func (d *drive) ignoreWrites(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ignore = n
}

// settled returns the values that were written, once no more can come.
func (d *drive) settled() []byte {
	time.Sleep(time.Minute)
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.written)
}

// submit returns the ticket of a write that the owner has seen, and where its ending comes.
func (d *drive) submit(t *testing.T, value byte, urgent bool) (core.Ticket, <-chan core.Event) {
	ending := make(chan core.Event, 1)
	ticket, err := d.link.Submit(core.Command{
		Unit: 1, Payload: []byte{6, 0, 0, 0, value}, Urgent: urgent,
		Receiver: core.LastOnly(core.ReceiverFunc(func(e core.Event) { ending <- e })),
	})
	require.NoError(t, err)
	synctest.Wait()
	return ticket, ending
}

func TestControlEndsInTheSafeStateOrSaysThatItDidNot(t *testing.T) {
	for name, c := range map[string]struct {
		trouble func(*drive)
		want    error
	}{
		"all is well":             {func(*drive) {}, nil},
		"a set-point is lost":     {func(d *drive) { d.ignoreWrites(1) }, nil},
		"so is the safe one":      {func(d *drive) { d.ignoreWrites(2) }, nil},
		"the link is down awhile": {func(d *drive) { d.Vanish(); time.AfterFunc(time.Second, func() { _ = d.Return() }) }, nil},
		"the link stays down":     {func(d *drive) { d.Vanish() }, core.ErrLinkDown},
	} {
		t.Run(name, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				d := newDrive(t, linux.Options{})
				time.AfterFunc(950*time.Millisecond, func() { c.trouble(d) })
				ctx, cancel := context.WithTimeout(t.Context(), 1020*time.Millisecond)
				defer cancel()
				err := control(ctx, d.client, func() uint16 { return 7 }, func(error) {})
				require.ErrorIs(t, err, c.want)
				require.NoError(t, d.link.Close())
				written := d.settled()
				require.Equal(t, slices.Repeat([]byte{7}, 10), written[:10])
				require.Equal(t, c.want == nil, written[len(written)-1] == 0, "%v", written)
			})
		})
	}
}

func TestAStopCancelsAnUrgentWriteUnsent(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d := newDrive(t, linux.Options{})
		_, onTheWire := d.submit(t, 7, false)
		_, waiting := d.submit(t, 0, true)
		require.NoError(t, d.link.Close())
		first, second := <-onTheWire, <-waiting
		require.Equal(t, []core.Kind{core.Cancelled, core.Cancelled}, []core.Kind{first.Kind, second.Kind})
		require.Equal(t, []bool{true, false}, []bool{first.MaybeSent, second.MaybeSent})
		require.Equal(t, []byte{7}, d.settled())
	})
}

func TestAQueuedSetPointLandsAfterAnUrgentOne(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d := newDrive(t, linux.Options{})
		d.submit(t, 7, false)
		d.submit(t, 8, false)
		d.submit(t, 0, true)
		require.Equal(t, []byte{7, 0, 8}, d.settled())
	})
}

func TestAnUrgentWriteWaitsForTheWindowAndTheHold(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d := newDrive(t, linux.Options{})
		d.ignoreWrites(1)
		start := time.Now()
		lost, _ := d.submit(t, 7, false)
		require.NoError(t, d.link.Cancel(lost))
		_, ending := d.submit(t, 0, true)
		<-ending
		require.Equal(t, 2*replyTimeout, time.Since(start).Truncate(replyTimeout))
		require.Equal(t, []byte{0}, d.settled())
	})
}

func TestAnUrgentWriteNeedsRoomInTheQuota(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d := newDrive(t, linux.Options{Quota: 1})
		d.submit(t, 7, false)
		_, ending := d.submit(t, 0, true)
		require.ErrorIs(t, (<-ending).Err, core.ErrFull)
	})
}

func TestAWriteThatExpiresOnALinkThatIsDownIsNeverSent(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		d := newDrive(t, linux.Options{})
		d.Vanish()
		synctest.Wait()
		require.ErrorIs(t, d.client.Urgent().WriteRegister(t.Context(), 0, 0), core.ErrExpired)
		require.NoError(t, d.Return())
		require.Empty(t, d.settled())
	})
}
