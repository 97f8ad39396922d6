//go:build linux

package linux_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Virtual time is exact, so these tests compare it for equality.

// transit is how long a request takes to reach a loopback device in a bubble.
const transit = time.Millisecond

func eachVirtualLink(t *testing.T, test func(*testing.T, loopback.Link)) {
	for _, link := range testrig.Links {
		t.Run(string(link), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) { test(t, link) })
		})
	}
}

func timedDo(ctx context.Context, dev *linux.Device, c core.Command) (time.Duration, error) {
	start := time.Now()
	_, err := dev.Do(ctx, c, nil)
	return time.Since(start), err
}

// Pooled calls have channels and timers, which must neither enter nor leave a bubble.
func TestDoWorksInBubblesAndOutsideThemInTurn(t *testing.T) {
	use := func(t *testing.T) {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{Quota: 1})
		var callers sync.WaitGroup
		for range 8 { // most of which must wait
			callers.Go(func() {
				_, err := dev.Do(t.Context(), say("echo"), nil)
				assert.NoError(t, err)
			})
		}
		callers.Wait()
	}
	for range 3 {
		use(t)
		synctest.Test(t, use)
		synctest.Test(t, use)
	}
}

func TestDelaysTimeoutsAndDeadlinesAreOnTheBubblesClock(t *testing.T) {
	eachVirtualLink(t, func(t *testing.T, link loopback.Link) {
		peer := testrig.Serve(t, loopback.Options{Link: link, Handler: func(r loopback.Request) loopback.Response {
			return loopback.Response{Delay: time.Minute, Silent: string(r.Payload) == "mute"}
		}})
		dev := testrig.Open(t, peer.Address(), linux.Options{ReplyTimeout: time.Hour})
		require.Equal(t, linux.Virtual, dev.Capabilities().Backend)
		require.Equal(t, link == loopback.PTY, dev.Medium().Baud == 9600)

		took, err := timedDo(t.Context(), dev, say("slow"))
		require.NoError(t, err)
		require.Equal(t, transit+time.Minute, took)

		took, err = timedDo(t.Context(), dev, say("mute"))
		require.ErrorIs(t, err, core.ErrNoReply)
		require.Equal(t, time.Hour, took.Truncate(time.Second)) // a serial line adds the request's time on it

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		took, err = timedDo(ctx, dev, say("mute"))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, time.Second, took)

		events, start := newInbox(), time.Now()
		submit(t, dev, core.Command{Payload: []byte("mute"), Deadline: start.Add(7 * time.Second), Receiver: events})
		require.Equal(t, core.TimedOut, events.last(t).Kind)
		require.Equal(t, 7*time.Second, time.Since(start))
	})
}

func TestAnOutageAndAHangUpOnVirtualTime(t *testing.T) {
	eachVirtualLink(t, func(t *testing.T, link loopback.Link) {
		peer := testrig.Serve(t, loopback.Options{Link: link, Handler: func(r loopback.Request) loopback.Response {
			return loopback.Response{HangUp: string(r.Payload) == "bye"}
		}})
		loop := newLoop(t, linux.Auto)
		dev := openReady(t, loop, peer.Address(), linux.Options{Deadline: time.Minute})
		_, err := dev.Do(t.Context(), say("bye"), nil)
		require.ErrorIs(t, err, core.ErrLinkDown)
		requireEcho(t, dev)

		peer.Vanish()
		time.Sleep(time.Hour)
		require.NoError(t, loop.Ping(t.Context()))
		took, err := timedDo(t.Context(), dev, say("echo"))
		require.ErrorIs(t, err, core.ErrExpired)
		require.Equal(t, time.Minute, took)

		require.NoError(t, peer.Return())
		took, err = timedDo(t.Context(), dev, say("echo"))
		require.NoError(t, err)
		require.LessOrEqual(t, took, 5*time.Second+transit, "the longest back-off")
	})
}

func TestACallerThatNeverPausesLetsVirtualTimePass(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{})
		start := time.Now()
		for range 100 {
			requireEcho(t, dev)
		}
		require.Equal(t, 100*transit, time.Since(start))
	})
}

// Each of these waits for a lock whose holder waits for the clock.
func TestNoLockStopsVirtualTime(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		peer := testrig.Serve(t, loopback.Options{Faults: loopback.Faults{Split: 1}, Handler: func(loopback.Request) loopback.Response {
			return loopback.Response{Delay: time.Millisecond}
		}})
		dev := testrig.Open(t, peer.Address(), linux.Options{})
		twiceAtOnce := func(doer core.Doer) error {
			var callers sync.WaitGroup
			for range 2 {
				callers.Go(func() {
					_, err := doer.Do(t.Context(), say("echo"), nil)
					assert.NoError(t, err)
				})
			}
			callers.Wait()
			return nil
		}
		require.NoError(t, twiceAtOnce(dev))
		require.NoError(t, dev.Exclusive(t.Context(), twiceAtOnce))
	})
}

func TestACallbackOnVirtualTimeCannotWaitForItsLoop(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		result := make(chan error, 1)
		peer := testrig.Serve(t, loopback.Options{})
		testrig.Open(t, peer.Address(), linux.Options{OnUnsolicited: func(d *linux.Device, _ []byte) { result <- d.Close() }})
		require.NoError(t, peer.Push(t.Context(), []byte("news")))
		require.ErrorIs(t, testrig.Next(t, result), core.ErrOwnerContext)
	})
}

func TestEachBubbleHasItsOwnAddressesAndTouchesNoFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "taken")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	addresses := []string{"tcp://127.0.0.1:5020", "unix://" + file, file}
	// Both bubbles have every address before either uses one.
	started := []chan struct{}{make(chan struct{}), make(chan struct{})}
	var bubbles sync.WaitGroup
	for n := range uint16(2) {
		bubbles.Go(func() {
			synctest.Test(t, func(t *testing.T) {
				announce := sync.OnceFunc(func() { close(started[n]) })
				defer announce()
				for _, address := range addresses {
					o := loopback.Options{Protocol: modbus.RTU{}, Address: address}
					require.NoError(t, testrig.Serve(t, o).Holding(1).Set(0, 100+n))
					_, err := loopback.Start(o)
					require.ErrorContains(t, err, "already in use")
				}
				announce()
				<-started[1-n]
				for _, address := range addresses {
					got := make([]uint16, 1)
					dev := testrig.Open(t, address, linux.Options{Protocol: modbus.RTU{}})
					require.NoError(t, modbus.NewClient(dev, 1).ReadHolding(t.Context(), 0, got))
					require.Equal(t, 100+n, got[0])
				}
				_, err := linux.Open(t.Context(), file+"?baud=19200", linux.Options{})
				require.ErrorContains(t, err, "already open")
			})
		})
	}
	bubbles.Wait()
	require.FileExists(t, file)
}

func TestWhatCannotRunInABubbleSaysSo(t *testing.T) {
	outside := testrig.Serve(t, loopback.Options{Link: loopback.TCP})
	synctest.Test(t, func(t *testing.T) {
		inside := testrig.Serve(t, loopback.Options{}).Address()
		open := func(address string, o linux.Options) error { return errorOf(linux.Open(t.Context(), address, o)) }
		dial := func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }
		for cause, err := range map[string]error{
			"backend uring":   open(inside, linux.Options{Backend: linux.Uring}),
			"backend epoll":   errorOf(linux.NewLoop(linux.LoopOptions{Backend: linux.Epoll})),
			"the Dial option": open(inside, linux.Options{Dial: dial}),
			"tls://":          open("tls://127.0.0.1:1", linux.Options{}),
			"listen://":       open("listen://127.0.0.1:1", linux.Options{}),
			"udp://":          errorOf(loopback.Start(loopback.Options{Link: loopback.UDP})),
			"a Listener":      errorOf(linux.Listen("127.0.0.1:0", linux.ListenOptions{})),
			"OpenSerial":      errorOf(linux.OpenSerial(t.Context(), "/no/such/port")),
		} {
			assert.ErrorIs(t, err, core.ErrInvalid, cause)
			assert.ErrorContains(t, err, cause)
			assert.ErrorContains(t, err, "synctest bubble", cause)
		}
		require.ErrorContains(t, open(outside.Address(), linux.Options{}), "no loopback device of this synctest bubble")
	})
}

func errorOf[T any](_ T, err error) error { return err }

// useEach returns the errors of the calls that would pass a channel across a bubble's edge.
func useEach(ctx context.Context, peer *loopback.Device, loop *linux.Loop, dev *linux.Device) []error {
	return []error{
		errorOf(dev.Do(ctx, say("echo"), nil)),
		errorOf(dev.Submit(say("echo"))),
		dev.Exclusive(ctx, func(core.Doer) error { return nil }),
		errorOf(loop.Open(peer.Address(), linux.Options{})),
		loop.Ping(ctx),
		peer.Return(),
		peer.Push(ctx, []byte("news")),
	}
}

func TestARealLoopRefusesCallsFromABubble(t *testing.T) {
	peer, loop := testrig.Serve(t, loopback.Options{}), newLoop(t, linux.Auto)
	dev := openReady(t, loop, peer.Address(), linux.Options{})
	synctest.Test(t, func(t *testing.T) {
		for i, err := range useEach(t.Context(), peer, loop, dev) {
			assert.ErrorContains(t, err, "made outside this synctest bubble", "call %d", i)
		}
	})
	requireEcho(t, dev)
}

func TestAVirtualLoopRefusesCallsFromOutsideItsBubble(t *testing.T) {
	// These channels belong to no bubble, so both sides may use them.
	work, done := make(chan func()), make(chan struct{})
	defer close(work)
	go func() {
		for f := range work {
			f()
			done <- struct{}{}
		}
	}()
	ctx := t.Context()
	synctest.Test(t, func(t *testing.T) {
		peer, loop := testrig.Serve(t, loopback.Options{}), newLoop(t, linux.Auto)
		dev := openReady(t, loop, peer.Address(), linux.Options{})
		var errs []error
		var onARealLoop error
		work <- func() {
			errs = useEach(ctx, peer, loop, dev)
			onARealLoop = errorOf(linux.Open(ctx, peer.Address(), linux.Options{}))
		}
		<-done
		for i, err := range errs {
			assert.ErrorContains(t, err, "made in a synctest bubble", "call %d", i)
		}
		require.ErrorContains(t, onARealLoop, "only-in-synctest")
		requireEcho(t, dev)
	})
}
