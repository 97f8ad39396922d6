//go:build linux

package field

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

// waitsFor checks that B waits for a reply that is owed, and is not given it.
func (b *bench) waitsFor(owed string) {
	b.Helper()
	next := b.ask(pointB)
	b.blocked(pointC, urgent)
	b.send(owed)
	next.served()
	b.strays(1)
}

// waitsAcrossAReconnectFor is waitsFor on a new connection. A line that comes there may
// be only a piece of the reply, so on a line protocol the hold goes on.
func (b *bench) waitsAcrossAReconnectFor(owed string) {
	b.Helper()
	if b.units {
		b.waitsFor(owed)
		return
	}
	b.blocked(pointC, urgent)
	b.send(owed)
	b.blocked(pointC, urgent)
}

func TestHoldLastsUntilTheLateReply(t *testing.T) {
	each(t, withoutIDs, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		b.waitsFor(b.overdue(pointA))
	})
}

func TestHoldIsOneMoreReplyTimeoutByDefault(t *testing.T) {
	each(t, withoutIDs, func(b *bench) {
		b.open(linux.Options{})
		start := time.Now()
		b.overdue(pointA)
		b.ask(pointB)
		b.nextRequest()
		require.GreaterOrEqual(b, time.Since(start), 2*brief)
	})
}

func TestCancelledCommandKeepsTheWire(t *testing.T) {
	each(t, withoutIDs, func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		owed := c.heard()
		c.cancel()
		b.blocked(point{2, 1})
		b.waitsFor(owed)
	})
}

// expired returns the reply owed to a command whose deadline passed on the wire.
func (b *bench) expired(p point) string {
	b.Helper()
	for limit := brief; ; limit *= 2 { // a stalled process may miss the write
		c := b.ask(p, deadline(limit))
		if c.ends(core.TimedOut, nil).MaybeSent {
			return c.heard()
		}
	}
}

func TestCommandPastItsDeadlineKeepsTheWire(t *testing.T) {
	each(t, withoutIDs, func(b *bench) {
		b.open(linux.Options{})
		b.waitsFor(b.expired(pointA))
	})
}

func (b *bench) recover() {
	b.Helper()
	require.NoError(b, b.dev.Recover())
	b.reconnected()
}

func (b *bench) hangUp() {
	b.Helper()
	b.far.Close()
	b.reconnected()
}

func keepsTheWireAcross(interruption func(*bench)) func(*bench) {
	return func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		owed := c.heard()
		interruption(b)
		require.True(b, c.ends(core.Failed, core.ErrLinkDown).MaybeSent)
		b.blocked(point{2, 1}, urgent) // a bus may be carrying the reply
		b.send(owed)
		if b.units {
			b.strays(1)
		}
	}
}

func holdsAcross(interruption func(*bench)) func(*bench) {
	return func(b *bench) {
		b.open(linux.Options{Hold: ample})
		owed := b.overdue(pointA)
		interruption(b)
		b.waitsAcrossAReconnectFor(owed)
	}
}

func TestCommandKeepsTheWireAcrossRecover(t *testing.T) {
	each(t, withoutIDs, keepsTheWireAcross((*bench).recover))
}

func TestCommandKeepsTheWireAcrossReconnect(t *testing.T) {
	each(t, servers, keepsTheWireAcross((*bench).hangUp))
}

func TestHoldSurvivesRecover(t *testing.T) { each(t, withoutIDs, holdsAcross((*bench).recover)) }

func TestHoldSurvivesReconnect(t *testing.T) { each(t, servers, holdsAcross((*bench).hangUp)) }

func TestReplyThatComesOnTheNextConnectionReachesNoOtherCommand(t *testing.T) {
	each(t, servers, func(b *bench) {
		b.open(linux.Options{Hold: 5 * brief})
		owed := b.overdue(pointA)
		b.hangUp()
		b.outlives(owed)
	})
}

func replyCutByAReconnect(b *bench) {
	b.open(linux.Options{Hold: ample})
	owed := b.overdue(pointA)
	b.send(owed[:4])
	b.hangUp()
	b.send(owed[4:])
	b.blocked(pointB)
}

func TestRestOfAReplyCutByAReconnectEndsNoHold(t *testing.T) {
	each(t, servers, replyCutByAReconnect)
}

func TestOtherUnitsCarryOnDuringAHold(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		owed := b.overdue(pointA)
		held := b.ask(pointB)
		b.ask(point{2, 1}).served()
		require.True(b, b.unit(1).Held)

		other := b.ask(point{2, 2})
		b.send(owed + other.heard())
		other.right()
		held.served()
	})
}

func TestOnlyTheOwedReplyEndsAHold(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		owed := b.overdue(pointA)
		b.send(b.reply("", 2, b.answer(pointA)) + b.reply("", 1, "\x03\x02"+words(7)) + b.reply("", 1, "\x84\x02"))
		b.strays(3)
		b.blocked(pointB)
		b.send(owed)
		b.ask(pointB).served()
	})
}

func TestLateExceptionEndsAHold(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		b.overdue(pointA)
		b.waitsFor(b.reply("", 1, "\x83\x02"))
	})
}

func TestStopCatchesTheReplyThatIsOwed(t *testing.T) {
	each(t, ports, func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		owed := c.heard()
		stopped := time.Now()
		b.dev.PostStop()
		c.ends(core.Cancelled, core.ErrClosed)
		time.Sleep(brief) // in which a stop that did not wait would close the port
		b.send(owed)
		require.NoError(b, b.dev.Close())
		require.True(b, b.dev.Snapshot().Late == 1 || time.Since(stopped) >= 2*time.Second)

		b.open(linux.Options{})
		b.ask(pointB).served()
	})
}

func TestStopGivesUpOnAReplyAfterTwoSeconds(t *testing.T) {
	on(t, rtu, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		b.overdue(pointA)
		start := time.Now()
		require.NoError(b, b.dev.StopWait(testrig.Context(b)))
		require.GreaterOrEqual(b, time.Since(start), 2*time.Second)
	})
}

func TestBytesLeftInThePortAreNoReply(t *testing.T) {
	each(t, ports, func(b *bench) {
		port, err := os.OpenFile(b.far.(*pty.Pair).Path, os.O_RDONLY|unix.O_NOCTTY, 0)
		require.NoError(b, err)
		defer port.Close()
		leaveReplies := func() {
			stale := b.reply("", 1, b.answer(pointA))
			stale = strings.Repeat(stale, 3000/len(stale)) // more than one read takes
			b.send(stale)
			testrig.Until(b, "the port holds them", func() bool {
				n, err := unix.IoctlGetInt(int(port.Fd()), unix.TIOCINQ)
				return err == nil && n == len(stale)
			})
		}

		// What is there before the open is discarded unread.
		leaveReplies()
		b.open(linux.Options{Fence: linux.NoFence}) // stray replies would draw one, and it would hide them
		b.ask(pointB).served()
		require.Zero(b, b.dev.Snapshot().Strays, "bytes from before the open were read")
		require.Empty(b, b.unasked, "bytes from before the open were read")

		// What is there when a command is accepted is all read before it is written.
		left, leave := context.WithCancel(b.Context())
		defer leave()
		c := b.ask(pointC, func(c *core.Command) {
			receiver := c.Receiver
			c.Receiver = core.ReceiverFunc(func(e core.Event) {
				receiver.Receive(e)
				<-left.Done()
			})
		})
		leaveReplies()
		leave()
		c.served()
	})
}

func frameBeganBeforeTheWrite(b *bench) {
	b.open(linux.Options{})
	first := b.ask(pointA)
	reply := first.heard()
	b.send(reply + reply[:len(reply)-3])
	first.right()

	next := b.ask(pointB)
	b.send(reply[len(reply)-3:] + next.heard())
	next.right()
}

func TestFrameThatBeganBeforeTheWriteIsNoReply(t *testing.T) {
	each(t, withoutIDs, frameBeganBeforeTheWrite)
}

func TestDuplicateBeforeTheNextWriteIsDropped(t *testing.T) {
	each(t, withoutIDs, func(b *bench) {
		b.open(linux.Options{Fence: linux.NoFence}) // which would also drop it
		first, next := b.ask(pointA), b.ask(pointB)
		b.send(strings.Repeat(first.heard(), 2))
		first.right()
		next.served()
		b.strays(1)
	})
}

func TestHoldRunsOutAcrossAReconnect(t *testing.T) {
	each(t, servers, func(b *bench) {
		b.open(linux.Options{Hold: 5 * brief})
		start := time.Now()
		b.overdue(pointA)
		b.hangUp()
		b.ask(pointB)
		b.nextRequest()
		require.GreaterOrEqual(b, time.Since(start), 6*brief)
	})
}

func TestStopOutlastsAHoldWithoutAConnection(t *testing.T) {
	on(t, rtuTCP, func(b *bench) {
		const hold = 300 * time.Millisecond
		b.open(linux.Options{Hold: hold, Quirks: linux.Quirks{ConnectionPerCommand: true}})
		start := time.Now()
		b.overdue(pointA)
		b.expectHangUp()
		require.NoError(b, b.dev.Close())
		require.GreaterOrEqual(b, time.Since(start), brief+hold)
	})
}
