//go:build linux

package linux_test

import (
	"bytes"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

func TestCallbacksChainOnOneThreadAndSeeTheirEnding(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{Backend: b, Quota: 1, ReplyTimeout: long})
		threads, done := map[int]bool{}, make(chan struct{})
		var chain core.Receiver
		chain = core.LastOnly(core.ReceiverFunc(func(e core.Event) {
			threads[unix.Gettid()] = true
			s := dev.Snapshot()
			if !assert.Equal(t, [2]uint64{e.Tag, 0}, [2]uint64{s.Completed, s.Live}) || e.Tag == 200 {
				close(done)
				return
			}
			runtime.Gosched()
			_, err := dev.Submit(core.Command{Tag: e.Tag + 1, Receiver: chain})
			assert.NoError(t, err)
		}))
		submit(t, dev, core.Command{Tag: 1, Receiver: chain})
		testrig.Next(t, done)
		require.Len(t, threads, 1)
	})
}

func TestCallbackCannotWaitForItsOwnLoop(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		address, loop, ctx := testrig.Serve(t, loopback.Options{}).Address(), newLoop(t, b), testrig.Context(t)
		dev, sibling := openReady(t, loop, address, linux.Options{}), openReady(t, loop, address, linux.Options{ReplyTimeout: long})
		results := make(chan []error)
		submit(t, dev, sayTo(core.LastOnly(core.ReceiverFunc(func(core.Event) {
			_, err := sibling.Do(ctx, say("x"), nil)
			results <- []error{err, sibling.WaitReady(ctx), sibling.StopWait(ctx), sibling.Close(), loop.StopWait(ctx), loop.Close()}
		})), "x"))
		for _, err := range testrig.Next(t, results) {
			require.ErrorIs(t, err, core.ErrOwnerContext)
		}

		release := stall(t, dev)
		require.NoError(t, sibling.WaitReady(ctx), "another goroutine is not taken for the callback")
		release()
		requireEcho(t, sibling)
	})
}

func TestPanicHarmsNoOtherTicket(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		var log bytes.Buffer
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{
			Backend: b, ReplyTimeout: long, Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		in, release := newInbox(), stall(t, dev)
		submit(t, dev, sayTo(core.ReceiverFunc(func(core.Event) { panic("boom") }), "first"))
		submit(t, dev, sayTo(in, "second"))
		release()
		require.Equal(t, core.Accepted, testrig.Next(t, in).Kind)
		require.Equal(t, "second", string(in.last(t).Payload))
		require.NoError(t, dev.Close())
		require.EqualValues(t, 2, dev.Snapshot().Panics)
		require.EqualValues(t, 2, dev.Snapshot().Completed)
		require.Contains(t, log.String(), "panic=boom")
	})
}

func TestDriverLetsGoOfAReceiver(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{Backend: b})
		in := newInbox()
		receiver := &struct{ inbox }{in}
		watch := weak.Make(receiver)
		submit(t, dev, sayTo(receiver, "x"))
		in.last(t)
		testrig.Until(t, "the receiver is collected", func() bool { runtime.GC(); return watch.Value() == nil })
	})
}

func TestUnsolicitedInputAndTrace(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		var log bytes.Buffer
		peer, heard := testrig.Serve(t, loopback.Options{}), make(chan string, 1)
		dev := testrig.Open(t, peer.Address(), linux.Options{
			Backend: b, ReplyTimeout: time.Minute, OnUnsolicited: func(_ *linux.Device, p []byte) { heard <- string(p) },
			Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: linux.LevelTrace})),
		})
		require.NoError(t, peer.Push(testrig.Context(t), []byte("alarm")))
		require.Equal(t, "alarm", testrig.Next(t, heard))

		in := newInbox()
		ticket := submit(t, dev, sayTo(in, "\x1b[2J"))
		in.last(t)
		require.NoError(t, dev.Close())
		require.Regexp(t, `msg=wrote .*1b 5b 32 4a`, log.String())
		require.Regexp(t, `msg=read .*1b 5b 32 4a`, log.String())
		require.Regexp(t, `msg=completed .*ticket=`+ticket.String(), log.String())
	})
}

func TestGoexitInACallbackEndsTheProgramInsteadOfHangingIt(t *testing.T) {
	const variable = "DEVSDK_TEST_GOEXIT"
	if os.Getenv(variable) != "" {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{Link: loopback.TCP}).Address(), linux.Options{})
		submit(t, dev, sayTo(core.ReceiverFunc(func(core.Event) { runtime.Goexit() }), "x"))
		require.NoError(t, dev.Close())
		return
	}
	child := exec.CommandContext(testrig.Context(t), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1")
	out, err := child.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "a callback ended its goroutine")
}

func TestStateAndUnsolicitedCallbacksAreGivenTheirDevice(t *testing.T) {
	peer, heard := testrig.Serve(t, loopback.Options{}), make(chan *linux.Device, 1)
	in := newInbox()
	dev, err := newLoop(t, linux.Auto).Open(peer.Address(), linux.Options{
		ReplyTimeout:  long,
		OnUnsolicited: func(d *linux.Device, _ []byte) { heard <- d },
		OnState: func(d *linux.Device, s core.State, _ error) {
			if s == core.StateReady {
				_, err := d.Submit(sayTo(in, d.Address()))
				assert.NoError(t, err)
			}
		},
	})
	require.NoError(t, err)
	require.Equal(t, peer.Address(), string(in.last(t).Payload))
	require.NoError(t, peer.Push(testrig.Context(t), []byte("news")))
	require.Same(t, dev, testrig.Next(t, heard))
}
