//go:build linux

package linux_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
)

func frameSize(payload int) int {
	encoded, _ := frame.Protocol{}.NewCodec().Encode(nil, &proto.Request{Payload: make([]byte, payload)})
	return len(encoded)
}

func TestPeerThatNeverReads(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		// On a loaded machine the deadline can pass before the first write.
		for budget := time.Second; overfill(t, b, budget) == 0; budget *= 2 {
			require.Less(t, budget, testrig.Patience/4, "no byte is ever written")
		}
	})
}

// overfill submits more than a socket holds, and checks each ending against the
// bytes that the kernel took, which a Unix socket keeps. It returns their number.
func overfill(t *testing.T, b linux.Backend, budget time.Duration) (taken int64) {
	const commands, size = 400, 4000
	path := filepath.Join(t.TempDir(), "s")
	l, err := net.Listen("unix", path)
	require.NoError(t, err)
	defer l.Close()
	dev := testrig.Open(t, "unix://"+path, linux.Options{Backend: b, Ingress: commands, Quota: commands, Window: commands, ReplyTimeout: long})

	in, deadline := newInbox(), time.Now().Add(budget)
	for tag := range uint64(commands) {
		submit(t, dev, core.Command{Payload: make([]byte, size), Deadline: deadline, Tag: tag, Receiver: in})
	}
	var endings [commands]core.Event
	for range commands {
		e := in.last(t)
		endings[e.Tag] = e
	}
	require.NoError(t, dev.StopWait(testrig.Context(t)), "a stop does not wait out the half-written frame")

	conn, err := l.Accept()
	require.NoError(t, err)
	defer conn.Close()
	taken, err = io.Copy(io.Discard, conn)
	require.NoError(t, err)
	require.Less(t, taken, int64(commands*size/2))
	for i, e := range endings {
		require.Equal(t, core.TimedOut, e.Kind)
		require.Equal(t, int64(i*frameSize(size)) < taken, e.MaybeSent, "command %d, of %d bytes taken", i, taken)
	}
	return taken
}

func TestBackpressureLosesAndDoublesNothing(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		for _, link := range testrig.Links {
			const commands = 500
			peer, seen := witness(t, link)
			dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, Ingress: commands, Quota: commands, Window: commands, ReplyTimeout: long})
			in := newInbox()
			payload := func(i int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%04d", i), 1000) }
			for i := range commands {
				submit(t, dev, core.Command{Payload: payload(i), Receiver: in})
			}
			for i := range commands {
				require.Equal(t, payload(i), in.last(t).Payload)
				require.Equal(t, string(payload(i)), testrig.Next(t, seen))
			}
			require.Empty(t, seen)
		}
	})
}

func TestWhatIsOverBeforeItsTurnIsNeverWritten(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		peer, seen := witness(t, loopback.Unix)
		dev, in := testrig.Open(t, peer.Address(), linux.Options{Backend: b, ReplyTimeout: long}), newInbox()
		release := stall(t, dev)
		submit(t, dev, core.Command{Payload: []byte("expired"), Deadline: time.Now(), Receiver: in})
		require.NoError(t, dev.Cancel(submit(t, dev, sayTo(in, "cancelled while queued"))))
		submit(t, dev, sayTo(core.ReceiverFunc(func(e core.Event) {
			_ = dev.Cancel(e.Ticket)
			in.Receive(e)
		}), "cancelled when accepted"))

		buffer := []byte("ordinary")
		submit(t, dev, core.Command{Payload: buffer})
		copy(buffer, "replaced")
		submit(t, dev, core.Command{Payload: []byte("urgent"), Urgent: true})
		release()

		for _, want := range []core.Kind{core.TimedOut, core.Cancelled, core.Cancelled} {
			e := in.last(t)
			require.Equal(t, want, e.Kind)
			require.False(t, e.MaybeSent)
		}
		require.Equal(t, []string{"urgent", "ordinary"}, []string{testrig.Next(t, seen), testrig.Next(t, seen)})
	})
}

// The reply arrives, and the time passes, while the owner is in a callback.
func TestStalledOwnerBlamesTheDeadlineButNotTheDevice(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		const limit = time.Second
		address, accepted := listen(t)
		dev, in := testrig.Open(t, address, linux.Options{Backend: b, ReplyTimeout: long}), newInbox()
		conn := testrig.Next(t, accepted)
		submit(t, dev, core.Command{ReplyTimeout: limit, Receiver: in})
		submit(t, dev, core.Command{Deadline: time.Now().Add(limit), Receiver: in})
		requests := make([]byte, 2*frameSize(0))
		_, err := io.ReadFull(conn, requests)
		require.NoError(t, err)

		release := stall(t, dev)
		_, err = conn.Write(requests)
		require.NoError(t, err)
		time.Sleep(limit + 10*time.Millisecond)
		release()
		require.ElementsMatch(t, []core.Kind{core.Completed, core.TimedOut}, []core.Kind{in.last(t).Kind, in.last(t).Kind})
		testrig.Until(t, "the reply is counted late", func() bool { return dev.Snapshot().Late == 1 })
	})
}

func TestFloodStarvesNobodyAndPutsOffNoTimeout(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		address, accepted := listen(t)
		loop := newLoop(t, b)
		flooded := openReady(t, loop, address, linux.Options{ReplyTimeout: 10 * time.Millisecond, Deadline: long, ReopenAfter: -1})
		quiet := openReady(t, loop, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{ReplyTimeout: long})
		conn := testrig.Next(t, accepted)
		go func() {
			for junk, err := make([]byte, 1<<20), error(nil); err == nil; {
				_, err = conn.Write(junk)
			}
		}()
		for range 50 {
			requireEcho(t, quiet)
		}
		testrig.Until(t, "a command times out in the midst of the flood", func() bool {
			_, err := flooded.Do(testrig.Context(t), say("x"), nil)
			require.ErrorContains(t, err, "no reply: ", "its reply timeout ended it, not its deadline")
			return strings.Contains(err.Error(), "no valid form")
		})
	})
}

func TestEveryFaultOnEveryLink(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		for _, link := range testrig.Links {
			peer := testrig.Serve(t, loopback.Options{Link: link, Seed: 1, LateBy: 14 * time.Millisecond, Faults: loopback.Faults{
				Drop: 0.01, Late: 0.05, Duplicate: 0.02, Corrupt: 0.01, Stale: 0.02, Split: 0.1, Disconnect: 0.02,
			}})
			address := peer.Address()
			if link == loopback.PTY {
				address += "?baud=100000000"
			}
			dev := testrig.Open(t, address, linux.Options{Backend: b, ReplyTimeout: 10 * time.Millisecond, MaxBackoff: 10 * time.Millisecond})
			ctx := testrig.Context(t)
			for i := 0; ; i++ {
				if reply, err := dev.Do(ctx, say(fmt.Sprint(i)), nil); err == nil {
					require.Equal(t, fmt.Sprint(i), string(reply))
				}
				s := dev.Snapshot()
				if min(s.Late, s.Duplicate, s.Stale, s.TimedOut, s.Failed) > 0 {
					break
				}
				require.NoError(t, ctx.Err(), "%s: %+v %+v", link, s.Books, s.Strays)
			}
		}
	})
}
