//go:build linux

package loopback_test

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/mbus"
	"github.com/devsdk/devsdk/proto/modbus"
)

// parrot repeats each byte, and claims to have used this many.
type parrot int

func (p parrot) Next(in []byte, r *loopback.Request) (int, bool) {
	r.Payload = in[:1]
	return int(p), true
}

func (parrot) Answer(dst []byte, r loopback.Request, _ []byte) []byte {
	return append(dst, r.Payload...)
}

func (p parrot) responder() loopback.Responder { return p }

func TestTraitsDecideWhetherAReplyMayOvertake(t *testing.T) {
	for _, c := range []struct {
		protocol proto.Protocol
		delay    time.Duration
		want     string
	}{
		{frame.Protocol{}, time.Hour, "b"},
		{modbus.RTU{}, time.Hour, "b"},
		{mbus.Protocol{}, 20 * time.Millisecond, "ab"},
		{optical{}, 20 * time.Millisecond, "ab"},
	} {
		d := start(t, loopback.Options{Protocol: c.protocol, NewResponder: parrot(1).responder, Handler: func(r loopback.Request) loopback.Response {
			if r.Payload[0] == 'a' {
				return loopback.Response{Delay: c.delay}
			}
			return loopback.Response{}
		}})
		dial(t, d).ask("ab", c.want)
	}
}

func TestAReplyWithAnIDIsDuplicatedAtAnySize(t *testing.T) {
	long := bytes.Repeat([]byte("x"), 2000)
	d := start(t, loopback.Options{
		Protocol: frame.Protocol{}, NewResponder: func() loopback.Responder { return scale{} },
		Faults:  loopback.Faults{Duplicate: 1},
		Handler: func(loopback.Request) loopback.Response { return loopback.Response{Payload: long} },
	})
	dial(t, d).ask(";", string(long)+";"+string(long)+";")
}

func TestEachConnectionHasItsOwnResponder(t *testing.T) {
	d := start(t, loopback.Options{Protocol: optical{}, NewResponder: newOptical})
	first, second := dial(t, d), dial(t, d)
	first.ask(signOn+"\r\n", identity+"\r\n")
	second.ask(askReadout+"\r\n"+signOn+"\r\n", identity+"\r\n")

	require.NoError(t, d.Push(t.Context(), []byte("\x00raw")))
	first.expect("\x00raw")
}

func TestCloseReportsAResponderThatMiscounts(t *testing.T) {
	for _, p := range []parrot{-1, 0, 2} {
		d, err := loopback.Start(loopback.Options{Protocol: optical{}, NewResponder: p.responder})
		require.NoError(t, err)
		c := dial(t, d)
		c.send("a")
		c.expectHangUp()
		err = d.Close()
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorContains(t, err, "parrot.Next returned")
	}
}

// rowdyScale is a scale that damages and forges its replies.
type rowdyScale struct{ scale }

func (rowdyScale) Corrupt(reply []byte, _ *rand.Rand)       { reply[0] = '?' }
func (rowdyScale) Forge(dst, _ []byte, _ *rand.Rand) []byte { return append(dst, "!;"...) }

func TestResponderCorruptsAndForges(t *testing.T) {
	d := start(t, loopback.Options{
		Protocol: optical{}, NewResponder: func() loopback.Responder { return rowdyScale{} },
		Faults: loopback.Faults{Corrupt: 1, Stale: 1},
	})
	dial(t, d).ask(";", "!;?2.5 kg;")
}
