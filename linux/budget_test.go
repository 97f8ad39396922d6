//go:build linux

package linux_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

func TestLatencyBudgetHasLimits(t *testing.T) {
	for _, budget := range []time.Duration{-1, 101 * time.Millisecond} {
		_, err := linux.NewLoop(linux.LoopOptions{LatencyBudget: budget})
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorContains(t, err, "LatencyBudget")
	}
}

func TestEveryCommandEndsUnderALatencyBudget(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		loop, err := linux.NewLoop(linux.LoopOptions{Backend: b, LatencyBudget: 5 * time.Millisecond})
		require.NoError(t, err)
		defer loop.Close()
		sim, _ := witness(t, loopback.TCP)
		open := func() *linux.Device { return openReady(t, loop, sim.Address(), linux.Options{ReplyTimeout: long}) }

		in, silent := newInbox(), []*linux.Device{open(), open()}
		submit(t, open(), sayTo(in, "mute"))
		ticket := submit(t, silent[0], sayTo(in, "mute"))
		submit(t, silent[1], core.Command{Payload: []byte("mute"), Receiver: in, ReplyTimeout: 50 * time.Millisecond})
		for dev, i := open(), 0; i < 5; i++ {
			requireEcho(t, dev)
		}
		require.Equal(t, core.TimedOut, in.last(t).Kind)
		require.NoError(t, silent[0].Cancel(ticket))
		require.Equal(t, core.Cancelled, in.last(t).Kind)
	})
}

// Under the budget each command would wait twice: to be seen, and for its reply to be.
func TestUrgentCommandsWaitForNoBudget(t *testing.T) {
	const budget, commands = 100 * time.Millisecond, 50
	loop := newLoop(t, linux.Uring)
	require.ErrorIs(t, loop.SetLatencyBudget(budget+1), core.ErrInvalid)
	require.NoError(t, loop.SetLatencyBudget(budget))
	sim, seen := witness(t, loopback.TCP)
	for range 4 {
		submit(t, openReady(t, loop, sim.Address(), linux.Options{ReplyTimeout: long}), say("mute"))
		testrig.Next(t, seen)
	}
	slow := testrig.Serve(t, loopback.Options{Handler: func(loopback.Request) loopback.Response {
		return loopback.Response{Delay: 2 * time.Millisecond} // so that the owner sleeps for the reply
	}})
	dev := openReady(t, loop, slow.Address(), linux.Options{ReplyTimeout: long})
	start := time.Now()
	for range commands {
		time.Sleep(time.Millisecond) // for the owner to fall asleep; if it has not, this proves less
		_, err := dev.Do(testrig.Context(t), core.Command{Payload: []byte("now"), Urgent: true}, nil)
		require.NoError(t, err)
	}
	require.Less(t, time.Since(start), commands*budget/2)
}

// The place that it needs is freed by the reply to an ordinary command.
func TestAnUrgentDoWaitsForNoBudgetToGetItsPlace(t *testing.T) {
	const budget, commands = 100 * time.Millisecond, 50
	loop := newLoop(t, linux.Uring)
	require.NoError(t, loop.SetLatencyBudget(budget))
	sim, seen := witness(t, loopback.TCP)
	for range 4 {
		submit(t, openReady(t, loop, sim.Address(), linux.Options{ReplyTimeout: long}), say("mute"))
		testrig.Next(t, seen)
	}
	dev := openReady(t, loop, sim.Address(), linux.Options{Quota: 1, Window: 1, ReplyTimeout: long})
	start := time.Now()
	for range commands {
		submit(t, dev, say("first"))
		_, err := dev.Do(testrig.Context(t), core.Command{Payload: []byte("now"), Urgent: true}, nil)
		require.NoError(t, err)
	}
	require.Less(t, time.Since(start), commands*budget/2)
}
