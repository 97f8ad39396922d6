//go:build linux

package linux_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

// afterReply runs f in the callback of a completed command.
func afterReply(t *testing.T, dev *linux.Device, f func()) {
	submit(t, dev, sayTo(core.LastOnly(core.ReceiverFunc(func(core.Event) { f() })), "first"))
}

func follow(t *testing.T, dev *linux.Device, c core.Command) {
	_, err := dev.SubmitFromCallback(c)
	assert.NoError(t, err)
}

func TestSubmitFromCallbackIsRefusedElsewhere(t *testing.T) {
	sim, _ := witness(t, loopback.TCP)
	loop := newLoop(t, linux.Auto)
	dev := openReady(t, loop, sim.Address(), linux.Options{})
	require.NoError(t, loop.Ping(testrig.Context(t))) // so that no callback is running
	_, err := dev.SubmitFromCallback(say("x"))
	require.ErrorIs(t, err, core.ErrInvalid)
	require.ErrorContains(t, err, "use Submit")
	require.Zero(t, dev.Snapshot().Queued)
}

func TestCommandsOfACallbackKeepTheirOrderWhicheverWayTheyGo(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		sim, seen := witness(t, loopback.TCP)
		dev, in := testrig.Open(t, sim.Address(), linux.Options{Backend: b, Ingress: 2}), newInbox()
		afterReply(t, dev, func() {
			for i := range 4 { // more than the ingress holds
				follow(t, dev, sayTo(in, fmt.Sprint(i)))
			}
			_, err := dev.Submit(sayTo(in, "4"))
			assert.NoError(t, err)
			follow(t, dev, sayTo(in, "5"))
		})
		require.Equal(t, "first", testrig.Next(t, seen))
		for i := range 6 {
			require.Equal(t, fmt.Sprint(i), testrig.Next(t, seen))
			require.Equal(t, fmt.Sprint(i), string(in.last(t).Payload))
		}
	})
}

func TestFollowUpIsInTheBooksBeforeItIsTold(t *testing.T) {
	sim, _ := witness(t, loopback.TCP)
	dev, snapshots := testrig.Open(t, sim.Address(), linux.Options{}), make(chan linux.Snapshot, 2)
	afterReply(t, dev, func() {
		follow(t, dev, sayTo(core.ReceiverFunc(func(core.Event) { snapshots <- dev.Snapshot() }), "next"))
	})
	accepted := testrig.Next(t, snapshots)
	require.NoError(t, accepted.Check())
	require.Equal(t, []uint64{2, 1, 1}, []uint64{accepted.Accepted, accepted.Completed, accepted.Live})
}

func TestFollowUpDoesNotOvertakeARecover(t *testing.T) {
	sim, _ := witness(t, loopback.TCP)
	dev, in := testrig.Open(t, sim.Address(), linux.Options{}), newInbox()
	afterReply(t, dev, func() {
		assert.NoError(t, dev.Recover())
		follow(t, dev, sayTo(in, "next"))
	})
	require.Equal(t, core.Rejected, testrig.Next(t, in).Kind)
}

func TestFollowUpMayGoToAnotherDeviceOfTheLoop(t *testing.T) {
	sim, _ := witness(t, loopback.TCP)
	loop, in := newLoop(t, linux.Auto), newInbox()
	one, other := openReady(t, loop, sim.Address(), linux.Options{}), openReady(t, loop, sim.Address(), linux.Options{})
	requireEcho(t, other)
	afterReply(t, one, func() { follow(t, other, sayTo(in, "next")) })
	require.Equal(t, "next", string(in.last(t).Payload))
	require.EqualValues(t, 2, other.Snapshot().Completed)
}

// Each command is rejected, and its callback submits it again at once.
func TestFollowUpsThatFindNoRoomDoNotHoldUpTheLoop(t *testing.T) {
	sim, _ := witness(t, loopback.TCP)
	loop := newLoop(t, linux.Auto)
	full, other := openReady(t, loop, sim.Address(), linux.Options{Quota: 1, ReplyTimeout: long}), openReady(t, loop, sim.Address(), linux.Options{})
	var again core.Command
	again = sayTo(core.LastOnly(core.ReceiverFunc(func(core.Event) { _, _ = full.SubmitFromCallback(again) })), "mute")
	submit(t, full, again)
	submit(t, full, again)
	requireEcho(t, other)
	require.NoError(t, full.Close())
}

func TestChainOfFollowUpsAllocatesNothing(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{Backend: b})
		var c core.Command
		left, done := 0, make(chan error, 1)
		c = sayTo(core.LastOnly(core.ReceiverFunc(func(e core.Event) {
			err := e.Err
			left--
			if left > 0 && err == nil {
				_, err = dev.SubmitFromCallback(c)
			}
			if left == 0 || err != nil {
				done <- err
			}
		})), "payload")
		testalloc.None(t, 10, "a chain", func() {
			left = countedCalls / 10
			if _, err := dev.Submit(c); err != nil || <-done != nil {
				t.Fatal("the chain broke")
			}
		})
	})
}
