//go:build linux

package linux_test

import (
	"context"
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

func TestPingFailsOnlyWhileTheOwnerIsHeldUp(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		loop, ctx := newLoop(t, b), testrig.Context(t)
		require.NoError(t, loop.Ping(ctx), "with no device")

		peer, seen := witness(t, loopback.Unix)
		dev := openReady(t, loop, peer.Address(), linux.Options{ReplyTimeout: long})
		submit(t, dev, say("mute"))
		testrig.Next(t, seen)
		require.NoError(t, loop.Ping(ctx), "while a reply is awaited")

		release := stall(t, dev)
		short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, loop.Ping(short), context.DeadlineExceeded)
		release()
		require.NoError(t, loop.Ping(ctx))

		inCallback := make(chan error, 2)
		submit(t, dev, sayTo(core.ReceiverFunc(func(core.Event) { inCallback <- loop.Ping(ctx) }), "x"))
		require.ErrorIs(t, testrig.Next(t, inCallback), core.ErrOwnerContext)

		require.NoError(t, loop.Close())
		require.ErrorIs(t, loop.Ping(ctx), core.ErrClosed)
	})
}

func TestNoPingIsMissed(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		loop, ctx := newLoop(t, b), testrig.Context(t)
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for n := 0; n < 500 && assert.NoError(t, loop.Ping(ctx)); n++ {
				}
			})
		}
		callers.Wait()
	})
}
