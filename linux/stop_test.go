//go:build linux

package linux_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

func TestVector16StopWithABlockedOwnerAndAFullIngress(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		peer, _ := witness(t, loopback.Unix)
		before := measure(t)
		dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, Ingress: 64})

		in, entered, release := newInbox(), make(chan struct{}), make(chan struct{})
		submit(t, dev, sayTo(core.ReceiverFunc(func(e core.Event) {
			if in.Receive(e); e.Kind == core.Accepted {
				close(entered)
				<-release
			}
		}), "mute"))
		testrig.Next(t, entered)
		for range 64 {
			submit(t, dev, sayTo(in, "queued"))
		}
		_, full := dev.Submit(sayTo(in, "refused"))
		blocked := dev.Snapshot().Books

		dev.PostStop()
		_, closed := dev.Submit(sayTo(in, "refused"))
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer cancel()
		early := dev.StopWait(ctx)
		close(release)
		require.NoError(t, dev.StopWait(testrig.Context(t)))

		require.ErrorIs(t, full, core.ErrFull)
		require.ErrorIs(t, closed, core.ErrClosed)
		require.ErrorIs(t, early, context.DeadlineExceeded)
		require.Equal(t, ledger.Books{Queued: 65, Accepted: 1, Pending: 64, Live: 1}, blocked)
		require.Equal(t, ledger.Books{Queued: 65, Accepted: 1, Rejected: 64, Cancelled: 1}, dev.Snapshot().Books)
		heard := map[core.Kind]int{}
		for len(in) > 0 {
			heard[(<-in).Kind]++
		}
		require.Equal(t, map[core.Kind]int{core.Accepted: 1, core.Rejected: 64, core.Cancelled: 1}, heard)
		requireNothingLeft(t, before)
	})
}

func TestEveryCallAfterCloseSaysSo(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{Backend: b})
		require.NoError(t, dev.Close())
		require.NoError(t, dev.Close())
		_, submitErr := dev.Submit(say("x"))
		_, doErr := dev.Do(t.Context(), say("x"), nil)
		for _, err := range []error{submitErr, doErr, dev.Cancel(core.Ticket{}), dev.Recover(), dev.WaitReady(t.Context())} {
			require.ErrorIs(t, err, core.ErrClosed)
		}
		require.Equal(t, core.StateClosed, dev.Snapshot().State)
	})
}

func TestLoopStopsItsDevicesAndOneDeviceStopsAlone(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		peer, seen := witness(t, loopback.Unix)
		loop, in := newLoop(t, b), newInbox()
		first := openReady(t, loop, peer.Address(), linux.Options{})
		second := openReady(t, loop, peer.Address(), linux.Options{ReplyTimeout: long})
		absent, err := loop.Open("unix:///no/such/socket", linux.Options{})
		require.NoError(t, err)

		require.NoError(t, first.Close())
		submit(t, second, sayTo(in, "mute"))
		testrig.Next(t, seen)
		requireEcho(t, openReady(t, loop, peer.Address(), linux.Options{}))

		require.NoError(t, loop.Close())
		e := in.last(t)
		require.Equal(t, core.Cancelled, e.Kind)
		require.True(t, e.MaybeSent)
		require.ErrorIs(t, e.Err, core.ErrClosed)
		require.Equal(t, core.StateClosed, absent.Snapshot().State)
		_, err = loop.Open(peer.Address(), linux.Options{})
		require.ErrorIs(t, err, core.ErrClosed)
	})
}

// The peer reads nothing until the stop, so most bytes are still in the kernel.
func TestStopDoesNotDiscardCompletedCommands(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		address, accepted := listen(t)
		dev := testrig.Open(t, address, linux.Options{Backend: b, ReplyTimeout: long})
		conn, completed := testrig.Next(t, accepted), 0
		for err := error(nil); err == nil; completed++ {
			_, err = dev.Do(t.Context(), core.Command{
				Payload: make([]byte, 4096), NoReply: true, Deadline: time.Now().Add(500 * time.Millisecond),
			}, nil)
		}
		dev.PostStop()
		testrig.Until(t, "the owner has seen the stop", func() bool { return dev.Snapshot().State >= core.StateStopping })
		n, err := io.Copy(io.Discard, conn)
		require.NoError(t, err)
		require.Greater(t, int(n), (completed-1)*4096)
	})
}

func TestOpensAndClosesLeaveNothing(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		var addresses []string
		for _, link := range testrig.Links {
			addresses = append(addresses, testrig.Serve(t, loopback.Options{Link: link}).Address())
		}
		before := measure(t)
		for i := range 1000 {
			dev, err := linux.Open(t.Context(), addresses[i%len(addresses)], linux.Options{Backend: b, Ingress: 1, Quota: 1, ReplyTimeout: long})
			require.NoError(t, err)
			requireEcho(t, dev)
			require.NoError(t, dev.Close())
		}
		requireNothingLeft(t, before)
		// The Go runtime keeps a few idle threads, and the C library their stacks.
		after := measure(t)
		require.Less(t, after.threads, before.threads+20)
		require.Less(t, after.mappings, before.mappings+150)
	})
}
