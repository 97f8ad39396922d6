//go:build linux

package linux_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

func goDo(ctx context.Context, dev *linux.Device, c core.Command) <-chan error {
	result := make(chan error, 1)
	go func() { _, err := dev.Do(ctx, c, nil); result <- err }()
	return result
}

func requireEnding(t *testing.T, err error, ending core.Kind, maybeSent bool, causes ...error) {
	t.Helper()
	var e *core.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, ending, e.Ending, err)
	require.Equal(t, maybeSent, e.MaybeSent, err)
	for _, cause := range causes {
		require.ErrorIs(t, err, cause)
	}
}

func TestDoAppendsAndManyCallersShareASmallDevice(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{Backend: b, Ingress: 1, Quota: 3, ReplyTimeout: long})
		var wg sync.WaitGroup
		for caller := range 40 {
			wg.Go(func() {
				for i := range 25 {
					text := fmt.Sprint(caller, i)
					reply, err := dev.Do(testrig.Context(t), say(text), []byte("> "))
					assert.NoError(t, err)
					assert.Equal(t, "> "+text, string(reply))
				}
			})
		}
		wg.Wait()
		require.EqualValues(t, 1000, dev.Snapshot().Completed)
	})
}

func TestWaitingCallersGoInOrderUrgentFirst(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		peer, seen := witness(t, loopback.Unix)
		dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, Quota: 2, ReplyTimeout: long})
		submit(t, dev, say("mute"))
		testrig.Next(t, seen)
		release := stall(t, dev)
		submit(t, dev, say("first"))

		impatient, giveUp := context.WithCancel(t.Context())
		gaveUp := goDo(impatient, dev, say("never"))
		var results []<-chan error
		for i, text := range []string{"a", "b", "URGENT 1", "c", "URGENT 2"} {
			testrig.Until(t, "the previous caller waits", func() bool { return dev.Waiting() == i+1 })
			results = append(results, goDo(t.Context(), dev, core.Command{Payload: []byte(text), Urgent: len(text) > 1}))
		}
		testrig.Until(t, "all wait", func() bool { return dev.Waiting() == 6 })
		giveUp()
		requireEnding(t, testrig.Next(t, gaveUp), core.Cancelled, false, context.Canceled)
		release()

		for _, want := range []string{"first", "URGENT 1", "URGENT 2", "a", "b", "c"} {
			require.Equal(t, want, testrig.Next(t, seen))
		}
		for _, result := range results {
			require.NoError(t, testrig.Next(t, result))
		}
	})
}

func TestDoEndings(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		peer, seen := witness(t, loopback.TCP)
		dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, ReplyTimeout: long})
		timeout := []error{context.DeadlineExceeded, os.ErrDeadlineExceeded}

		_, err := dev.Do(t.Context(), core.Command{Payload: []byte("mute"), ReplyTimeout: time.Millisecond}, nil)
		requireEnding(t, err, core.TimedOut, true, append(timeout, core.ErrNoReply)...)
		require.ErrorContains(t, err, "nothing came back")
		testrig.Next(t, seen)

		_, err = dev.Do(t.Context(), core.Command{Deadline: time.Now()}, nil)
		requireEnding(t, err, core.TimedOut, false, append(timeout, core.ErrExpired)...)

		ctx, cancel := context.WithCancel(t.Context())
		result := goDo(ctx, dev, say("mute"))
		testrig.Next(t, seen)
		cancel()
		requireEnding(t, testrig.Next(t, result), core.Cancelled, true, context.Canceled)
		_, err = dev.Do(ctx, say("never"), nil)
		requireEnding(t, err, core.Cancelled, false, context.Canceled)

		result = goDo(t.Context(), dev, say("mute"))
		require.Equal(t, "mute", testrig.Next(t, seen))
		peer.Vanish()
		requireEnding(t, testrig.Next(t, result), core.Failed, true, core.ErrLinkDown)

		ctx, cancel = context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err = dev.Do(ctx, say("never"), nil)
		requireEnding(t, err, core.TimedOut, false, core.ErrExpired, core.ErrLinkDown)

		result = goDo(t.Context(), dev, say("never"))
		testrig.Until(t, "the caller waits", func() bool { return dev.Waiting() == 1 })
		dev.PostStop()
		require.ErrorIs(t, testrig.Next(t, result), core.ErrClosed)
	})
}

func TestContextsDeadlineBecomesTheCommands(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		peer, _ := witness(t, loopback.Unix)
		dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, ReplyTimeout: long})
		for range 20 {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Millisecond)
			_, err := dev.Do(ctx, say("mute"), nil)
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		require.Zero(t, dev.Snapshot().Cancelled)
	})
}

func TestDoTakesANewTicketOnlyIfNothingWasSent(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		peer, seen := witness(t, loopback.Unix)
		dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, Window: 1, ReplyTimeout: long})
		sent := goDo(t.Context(), dev, say("mute"))
		testrig.Next(t, seen)
		unsent := goDo(t.Context(), dev, say("behind"))
		testrig.Until(t, "both are live", func() bool { return dev.Snapshot().Live == 2 })

		require.NoError(t, dev.Recover())
		requireEnding(t, testrig.Next(t, sent), core.Failed, true, core.ErrLinkDown)
		require.NoError(t, testrig.Next(t, unsent))
		require.Equal(t, "behind", testrig.Next(t, seen))
		require.Empty(t, seen)
		require.EqualValues(t, 2, dev.Snapshot().Failed)
	})
}

func TestFailFast(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, err := newLoop(t, b).Open("unix:///no/such/socket", linux.Options{FailFast: true, Deadline: long})
		require.NoError(t, err)
		_, err = dev.Do(testrig.Context(t), say("x"), nil)
		requireEnding(t, err, core.Failed, false, core.ErrLinkDown, os.ErrNotExist)
	})
}
