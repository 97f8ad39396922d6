//go:build linux

package field

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

var (
	mbUDP, rtuUDP, scpiUDP = overUDP(mbTCP), overUDP(rtuTCP), overUDP(scpiTCP)

	udpWithoutIDs = []dialect{rtuUDP, overUDP(asciiTCP), overUDP(plainTCP), scpiUDP, overUDP(atTCP)}
	allUDP        = append([]dialect{mbUDP}, udpWithoutIDs...)
)

func (b *bench) neverReopened() {
	b.Helper()
	require.EqualValues(b, 1, b.dev.Snapshot().Generation)
}

func TestUDPLate(t *testing.T) { each(t, allUDP, late) }

func TestUDPStalled(t *testing.T) {
	each(t, []dialect{mbUDP, rtuUDP, scpiUDP}, func(b *bench) {
		b.play(linux.Options{ReplyTimeout: patient}, forty(), slowSpell(troubled, 2.5)).askAll()
	})
}

// Joined, the two pieces would be the reply. On a line protocol the second would
// also pass for one by itself.
func TestUDPCutReplyNeverJoinsTheNextDatagram(t *testing.T) {
	each(t, allUDP, func(b *bench) {
		b.open(linux.Options{Hold: brief})
		c := b.ask(pointA, within(5*brief))
		reply := c.heard()
		b.send(reply[:4])
		b.send(reply[4:])
		c.unanswered()
		b.servedAfterALoss(pointB)
		b.neverReopened()
	})
}

// The middle of a reply could be lost or doubled unseen.
func TestUDPReplyOfSeveralLinesMustBeOneDatagram(t *testing.T) {
	on(t, overUDP(atTCP), func(b *bench) {
		b.open(linux.Options{Hold: brief})
		c := b.ask(pointA, within(5*brief))
		first, last, _ := strings.Cut(c.heard(), "\r\nOK")
		b.send(first)
		b.send("\r\nOK" + last)
		c.unanswered()
	})
}

func TestUDPDamageCostsOnlyItsDatagram(t *testing.T) {
	each(t, []dialect{mbUDP, rtuUDP, overUDP(asciiTCP)}, func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		reply := c.heard()
		wrong := b.reply(reply[:b.idSize], 1, b.answer(pointB))
		for _, damaged := range []string{"", wrong[:1], wrong[:len(wrong)-1], "no Modbus header", wrong + strings.Repeat("\x00", 60_000)} {
			b.send(damaged)
		}
		b.send(reply)
		c.right()
		b.neverReopened()
	})
}

func TestUDPDoubledReplyCannotReachTheNextCommand(t *testing.T) {
	each(t, allUDP, func(b *bench) {
		b.open(linux.Options{})
		replies := map[uint16]string{} // the latest to each port
		for _, p := range forty()[:8] {
			c := b.ask(p)
			reply := c.heard()
			for port, again := range replies {
				b.sendTo(port, again)
			}
			b.send(reply)
			c.right()
			replies[b.asker()] = reply
		}
	})
}

func TestUDPRequestsAreSeparateAndRepliesMayBeReordered(t *testing.T) {
	on(t, mbUDP, func(b *bench) {
		const n = 16
		b.open(linux.Options{Window: n, Quirks: linux.Quirks{ConnectPause: 5 * brief}}) // so that all are ready at once
		var calls []*call
		var replies []string
		for _, p := range forty()[:n] {
			calls = append(calls, b.ask(p))
		}
		for _, c := range calls {
			replies = append(replies, c.heard())
			require.Empty(b, b.far.(*datagrams).unread)
		}
		for _, reply := range slices.Backward(replies) {
			b.send(reply)
			b.send(reply)
		}
		for _, c := range calls {
			c.right()
		}
		b.strays(n)
	})
}

// stallOwner blocks the owner in a callback while during runs.
func (b *bench) stallOwner(during func()) {
	stalled, resume := make(chan struct{}), make(chan struct{})
	defer close(resume)
	_, err := b.dev.Submit(core.Command{
		Unit: b.unitOf(pointC), Payload: []byte(b.question(pointC)), Deadline: time.Now(),
		Receiver: core.LastOnly(core.ReceiverFunc(func(core.Event) { close(stalled); <-resume })),
	})
	require.NoError(b, err)
	testrig.Next(b, stalled)
	during()
}

func TestUDPReplyBehindOtherDatagramsIsNotLate(t *testing.T) {
	on(t, mbUDP, func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA, within(patient))
		reply := c.heard()
		b.stallOwner(func() {
			for range 20 {
				b.send("junk")
			}
			b.send(reply)
			time.Sleep(patient)
		})
		c.right()
	})
}

func TestUDPDrainsEveryDatagramBeforeARequest(t *testing.T) {
	each(t, []dialect{rtuUDP, scpiUDP}, func(b *bench) {
		b.open(linux.Options{Fence: linux.NoFence}) // so that only the draining keeps them apart
		first := b.ask(pointA)
		reply := first.heard()
		next := b.ask(pointB)
		b.stallOwner(func() {
			for range 20 {
				b.send(reply)
			}
		})
		first.right()
		next.served()
	})
}

func TestUDPIDIsNeverUsedTwiceOnAPort(t *testing.T) {
	on(t, mbUDP, func(b *bench) {
		const window = 64
		b.open(linux.Options{Window: window, ReplyTimeout: ample})
		ended := make(chan error, window)
		c := core.Command{Unit: 1, Payload: []byte(b.question(pointA))}
		c.Receiver = core.LastOnly(core.ReceiverFunc(func(e core.Event) { ended <- e.Err }))
		requests := map[uint16]int{} // by port
		for range 1<<15/window + 1 {
			for range window {
				_, err := b.dev.Submit(c)
				require.NoError(b, err)
			}
			for range window {
				b.send(b.reply(b.take(12)[:2], 1, b.answer(pointA)))
				requests[b.asker()]++
			}
			for range window {
				require.NoError(b, testrig.Next(b, ended))
			}
			b.bePatient()
		}
		require.Len(b, requests, 2)
		require.Equal(b, window, requests[b.asker()])
	})
}

func TestUDPLostRepliesNeverUseUpTheIDs(t *testing.T) {
	on(t, mbUDP, func(b *bench) {
		b.open(linux.Options{Window: 64, ReplyTimeout: time.Millisecond, ReopenAfter: -1})
		ended := make(chan error, 64)
		c := core.Command{Unit: 1, Payload: []byte(b.question(pointA))}
		c.Receiver = core.LastOnly(core.ReceiverFunc(func(e core.Event) { ended <- e.Err }))
		for range 70 {
			for range cap(ended) {
				_, err := b.dev.Submit(c)
				require.NoError(b, err)
			}
			for range cap(ended) {
				require.ErrorIs(b, testrig.Next(b, ended), core.ErrNoReply)
			}
		}
		b.neverReopened()
	})
}

func TestUDPPortUnreachableFailsTheCommandAtOnce(t *testing.T) {
	on(t, mbUDP, func(b *bench) {
		// A socket that is connected elsewhere keeps the port, and the kernel refuses for it.
		deaf, err := net.Dial("udp4", b.far.(*datagrams).LocalAddr().String())
		require.NoError(b, err)
		defer deaf.Close()
		b.address = "udp://" + deaf.LocalAddr().String()
		b.open(linux.Options{})
		e := b.ask(pointA).ends(core.Failed, syscall.ECONNREFUSED)
		require.ErrorIs(b, e.Err, core.ErrLinkDown)
		b.ready(2)
	})
}

func TestUDPRequestThatFitsNoDatagramFailsAlone(t *testing.T) {
	on(t, scpiUDP, func(b *bench) {
		b.open(linux.Options{})
		e := b.submit(0, strings.Repeat("A", 65506)+"?").ends(core.Failed, core.ErrInvalid)
		require.False(b, e.MaybeSent)

		largest := strings.Repeat("A", 65505) + "?"
		c := b.submit(0, largest)
		b.hear(0, largest)
		answer := strings.Repeat("7", len(largest))
		b.send(answer + "\n")
		c.gives(answer)
		b.neverReopened()
	})
}

func TestUDPDatagramEndsAReplyThatHasNoTerminator(t *testing.T) {
	on(t, overUDP(plainTCP), func(b *bench) {
		b.open(linux.Options{Protocol: line.Plain{ReplyTerminator: line.None, Silence: ample}})
		c := b.ask(pointA)
		c.heard()
		b.send("12.5")
		c.gives("12.5")
	})
}

func TestUDPSourcePortCanBeFixed(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, backend linux.Backend) {
		b := newBench(t, rtuUDP, backend)
		free, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(local(0)))
		require.NoError(b, err)
		require.NoError(b, free.Close())
		port := free.LocalAddr().(*net.UDPAddr).Port
		b.address += fmt.Sprint("?local=", port)
		b.open(linux.Options{})
		for _, p := range []point{pointA, pointB} {
			b.ask(p).served()
			require.EqualValues(b, port, b.asker())
		}
	})
}
