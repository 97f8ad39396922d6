//go:build linux

package field

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Each device here defeats a simpler way of fencing. It would shift every reply by one
// for good, or keep the driver sending fences for ever.

var interimExceptions = []modbus.Exception{modbus.Acknowledge, modbus.GatewayPathUnavailable, modbus.GatewayTargetFailed}

func TestUnitMayAnswerAfterItsConverterGaveUp(t *testing.T) {
	each(t, converted, func(b *bench) {
		b.open(linux.Options{Hold: brief})
		for _, code := range interimExceptions {
			first := b.ask(pointA)
			r := b.nextRequest()
			b.send(b.reply(r.id, 1, refusal(r, code)))
			first.gives(refusal(r, code))

			next := b.ask(pointB)
			fence := b.nextRequest()
			b.send(b.reply(fence.id, 1, b.answer(pointA)) + b.fenceReply(fence))
			next.served()
		}
		b.proved()
	})
}

func TestConverterThatGivesUpOnAFenceFailsTheCommandUnsent(t *testing.T) {
	each(t, converted, func(b *bench) {
		b.open(linux.Options{Hold: brief})
		b.overdue(pointA)
		c := b.ask(pointB)
		fence := b.nextRequest()
		b.send(b.reply(fence.id, 1, refusal(fence, modbus.GatewayPathUnavailable)))
		require.False(b, c.ends(core.Failed, modbus.GatewayPathUnavailable).MaybeSent)

		// The exception struck out nothing, so both replies may still come.
		c = b.ask(pointC)
		newest := b.nextRequest()
		b.send(b.reply(newest.id, 1, b.answer(pointA)) + stamped(b.fenceReply(fence), newest) + b.fenceReply(newest))
		c.servedAfterFences()
		b.proved()
	})
}

func TestLateReplyWithItsOwnIDProvesNothingOfTheConverter(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{})
		for n := range uint64(3) { // its id is still the newest
			b.send(b.overdue(pointA))
			b.strays(n + 1)
			b.ask(pointB).served()
		}
		owed := b.overdue(pointA)
		c := b.ask(pointB)
		fence := b.nextRequest()
		b.send(stamped(owed, fence) + b.fenceReply(fence))
		c.served()
	})
}

func TestEachOfSeveralEqualRequestsOwesItsOwnReply(t *testing.T) {
	each(t, []dialect{rtu, mbTCP, scpi, at, withPlainFence(plain)}, func(b *bench) {
		const equal = 4
		b.open(linux.Options{})
		var owed []string
		for range equal {
			r := b.missed(pointA, urgent)
			owed = append(owed, b.properReply(pointA)(r))
		}
		b.send(strings.Join(owed[:equal-1], ""))
		b.strays(equal - 1)

		b.outlives(owed[equal-1])
		b.proved()
	})
}

func TestEveryCommandIsFencedOnceTooMuchIsOwed(t *testing.T) {
	each(t, []dialect{rtu, mbTCP}, func(b *bench) {
		// A unit's list has room for eight kinds of request, and keeps three for fences.
		const crowded, overflowing = 5, 24
		b.open(linux.Options{ReopenAfter: -1})
		var owed []string
		for count := range uint16(overflowing) {
			if count == crowded {
				fence := b.missed(pointB)
				require.NotEqual(b, b.question(pointB), fence.payload, "though no owed reply looks like its own")
				owed = append(owed, b.fenceReply(fence))
			}
			c := b.read(0, 3+count, urgent, within(brief/4))
			owed = append(owed, b.fenceReply(b.nextRequest()))
			c.timesOut()
		}

		// They all come after the next request.
		b.untilServed(pointB, func() core.Event {
			return b.converse(pointB, func(r request) string {
				var backlog strings.Builder
				for _, reply := range owed {
					backlog.WriteString(stamped(reply, r))
				}
				owed = nil
				return backlog.String() + b.properReply(pointB)(r)
			})
		})
		b.proved()
	})
}

// An exception says only which function it refuses, so it may be the lost read's.
func TestRefusedFenceIsFollowedByOneOfAnotherFunction(t *testing.T) {
	each(t, converted, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		c := b.ask(pointB)
		var functions []byte
		for len(functions) < mostFences {
			r := b.nextRequest()
			functions = append(functions, r.payload[0])
			b.send(b.reply(r.id, 1, refusal(r, modbus.IllegalDataAddress)))
			if r.payload == c.payload {
				break
			}
		}
		require.Equal(b, []byte{3, 4, 3}, functions)
		c.gives("\x83\x02")
		b.proved()
	})
}

// This unit answers a fence for one register with two, which looks like a point's reply.
func TestUnitThatIgnoresTheCountShiftsNoReply(t *testing.T) {
	each(t, converted, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		answer := func(r request) string {
			if r.payload == b.question(pointB) {
				return b.answer(pointB)
			}
			return r.payload[:1] + "\x04\xee\xee\xee\xee"
		}

		// For a while it is a reply behind, so each comes while the next request waits.
		const behind = 2
		owed, requests := b.answer(pointA), 0
		b.untilServed(pointB, func() core.Event {
			return b.converse(pointB, func(r request) (replies string) {
				requests++
				if owed != "" {
					replies = b.reply(r.id, 1, owed)
				}
				owed = answer(r)
				if requests > behind {
					replies += b.reply(r.id, 1, owed)
					owed = ""
				}
				return replies
			})
		})
		b.ask(pointC).served()
	})
}

func TestTextFenceIsLearntFromTwoSendings(t *testing.T) {
	each(t, fencedText, func(b *bench) {
		b.open(linux.Options{})
		b.overdue(pointA)
		c := b.ask(pointB)
		first := b.nextRequest()
		b.send(b.fenceReply(first))
		require.Equal(b, first, b.nextRequest(), "one fence is learnt at a time")
		b.send(b.fenceReply(first))
		c.servedAfterFences()
		b.proved()
	})
}

// The two late replies are equal, and each follows a sending of the fence.
func TestEqualLateRepliesAreNotLearntAsTheAnswerToAFence(t *testing.T) {
	each(t, fencedText, func(b *bench) {
		b.open(linux.Options{})
		owed := []string{b.overdue(pointA)}
		owed = append(owed, b.properReply(pointA)(b.missed(pointA, urgent)))
		requests := 0
		b.untilServed(pointB, func() core.Event {
			return b.converse(pointB, func(r request) string {
				requests++
				owed = append(owed, b.properReply(pointB)(r))
				due := len(owed)
				if requests <= 3 { // the device is two replies behind
					due = 1
				}
				replies := strings.Join(owed[:due], "")
				owed = owed[due:]
				return replies
			})
		})
		b.ask(pointA).served()
		b.ask(pointC).served()
	})
}

// The modem echoes a command only as it takes that up, so a late echo of the first
// copy reads like the echo of the second.
func TestEchoOfARepeatedCommandDoesNotProveItsReply(t *testing.T) {
	each(t, []dialect{at, atTCP}, func(b *bench) {
		b.open(linux.Options{})
		b.chat("AT", "AT\r"+modem("OK"), "OK")
		b.overdue(pointA)
		owed := b.question(pointA) + "\r" + modem("+CPBR: stale", "OK")
		b.untilServed(pointA, func() core.Event {
			return b.converse(pointA, func(r request) string {
				reply := owed + r.payload + "\r" + b.properReply(pointA)(r)
				owed = ""
				return reply
			})
		})
		b.proved()
	})
}

func TestUnitThatHasAnsweredTwiceIsFencedFromThenOn(t *testing.T) {
	each(t, []dialect{rtu, ascii, rtuTCP, scpi, withPlainFence(plain)}, func(b *bench) {
		b.open(linux.Options{})
		first := b.ask(pointA)
		b.send(strings.Repeat(first.heard(), 2))
		first.right()
		b.strays(1)

		// Each second copy now comes only once the next request has left.
		var copied string
		for _, p := range forty()[:4] {
			b.untilServed(p, func() core.Event {
				return b.converse(p, func(r request) string {
					replies := copied
					copied = b.properReply(p)(r)
					return replies + copied
				})
			})
		}
		require.NotZero(b, b.fencesSent())
	})
}
