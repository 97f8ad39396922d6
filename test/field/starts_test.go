//go:build linux

package field

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

// These tests are about what is not yet known of a new link: whether the device greets,
// whether the adapter echoes, and whether the first line is whole.

var fencedSockets = []dialect{scpiTCP, atTCP, withPlainFence(plainTCP)}

func TestGreetingThatFollowsTheFirstRequestIsNoReply(t *testing.T) {
	t.Parallel()
	for name, greeting := range map[string]string{
		"none":             "",
		"one line":         "Welcome\r\n",
		"equal lines":      "***\r\n***\r\n***\r\nWelcome\r\n",
		"reads as replies": "Welcome\r\nOK\r\nOK\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, fencedSockets, func(b *bench) {
				b.mayGreet = true
				b.open(linux.Options{})
				for generation := range uint32(2) {
					if generation > 0 {
						b.hangUp()
					}
					unsent := greeting
					e := b.converse(pointA, func(r request) string {
						replies := unsent + b.properReply(pointA)(r)
						unsent = ""
						return replies
					})
					require.Equal(b, b.answer(pointA), string(e.Payload), "%v", e.Err)
					b.ask(pointB).served()
				}
				b.proved()
			})
		})
	}
}

// Each line of the greeting follows a sending of the fence, as its answer would.
func TestGreetingThatComesLineByLineIsNoReply(t *testing.T) {
	each(t, []dialect{scpiTCP, withPlainFence(plainTCP)}, func(b *bench) {
		b.mayGreet = true
		b.open(linux.Options{})
		owed := []string{"Welcome\r\n", "to the\r\n", "instrument\r\n"}
		requests := 0
		b.untilServed(pointA, func() core.Event {
			return b.converse(pointA, func(r request) string {
				requests++
				owed = append(owed, b.properReply(pointA)(r))
				due := len(owed)
				if requests <= 3 {
					due = 1
				}
				replies := strings.Join(owed[:due], "")
				owed = owed[due:]
				return replies
			})
		})
		b.ask(pointB).served()
		b.proved()
	})
}

// The second line of each answer comes when the wait for the fence is over.
func TestFenceWithAnAnswerOfTwoLinesIsNotSentForEver(t *testing.T) {
	each(t, []dialect{scpiTCP, withPlainFence(plainTCP), scpi}, func(b *bench) {
		b.mayGreet = true
		b.open(linux.Options{})
		if b.serial {
			b.overdue(pointA)
		}
		b.untilServed(pointB, func() core.Event {
			return b.converse(pointB, func(r request) string {
				if r.payload == b.question(pointB) {
					return b.properReply(pointB)(r)
				}
				return b.fenceReply(r) + "build 5\r\n"
			})
		})
	})
}

func TestSerialPortBeginsWithNoFence(t *testing.T) {
	each(t, []dialect{rtu, ascii, scpi, at, plain, withPlainFence(plain), mbTCP, rtuTCP}, func(b *bench) {
		b.mayGreet = true
		b.open(linux.Options{})
		b.ask(pointA).served()
	})
}

func TestPlainSocketHoldsItsFirstReplyForATimeout(t *testing.T) {
	t.Parallel()
	for name, greeting := range map[string]string{"no greeting": "", "a late greeting": "Welcome\r\nto the scale\r\n"} {
		t.Run(name, func(t *testing.T) {
			on(t, plainTCP, func(b *bench) {
				b.mayGreet = true
				b.open(linux.Options{})
				start := time.Now()
				e := b.converse(pointA, func(r request) string { return greeting + b.properReply(pointA)(r) })
				require.Equal(b, b.answer(pointA), string(e.Payload), "%v", e.Err)
				require.GreaterOrEqual(b, time.Since(start), brief)

				// These have timeouts too long to wait for.
				b.ask(pointB).served()
				if greeting == "" {
					b.hangUp()
					b.ask(pointC).served()
				}
			})
		})
	}
}

// echoOf returns what an adapter that echoes sends back for r.
func (b *bench) echoOf(r request) string { return b.request(r.id, r.unit, r.payload) }

// writeOne has a reply that equals its request.
var writeOne = "\x06" + words(7, 1234)

func TestEchoIsFoundByARead(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		for _, size := range []int{100, 1} {
			c := b.ask(pointA)
			r := b.nextRequest()
			b.trickle(b.echoOf(r)+b.properReply(pointA)(r), size, time.Millisecond)
			c.right()
		}
		for _, answer := range []string{"\x86\x02", writeOne} {
			c := b.submit(1, writeOne)
			b.send(b.echoOf(b.nextRequest()) + b.reply("", 1, answer))
			c.gives(answer)
		}
		require.Zero(b, b.fencesSent())
	})
}

func TestFirstWriteFollowsARead(t *testing.T) {
	t.Parallel()
	for name, echoes := range map[string]int{"with an echo": 1, "without": 0} {
		t.Run(name, func(t *testing.T) {
			each(t, buses, func(b *bench) {
				b.open(linux.Options{})
				for i, answer := range []string{"\x86\x02", writeOne} {
					c := b.submit(1, writeOne)
					if i == 0 {
						read := b.nextRequest()
						b.send(strings.Repeat(b.echoOf(read), echoes) + b.fenceReply(read))
					}
					b.hear(1, writeOne)
					b.send(strings.Repeat(b.request("", 1, writeOne), echoes) + b.reply("", 1, answer))
					c.gives(answer)
				}
			})
		})
	}
}

func TestWriteThroughAnEchoingAdapterWithNoDeviceFails(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		for range 4 {
			e := b.converse(pointA, b.echoOf, payload(writeOne))
			require.ErrorIs(b, e.Err, core.ErrNoReply)
		}
	})
}

func TestDeviceThatAnswersOnlyWritesIsWritten(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		e := b.converse(pointA, func(r request) string {
			if r.payload != writeOne {
				return ""
			}
			return b.reply("", 1, writeOne)
		}, payload(writeOne))
		require.Equal(b, writeOne, string(e.Payload), "%v", e.Err)
	})
}

func TestLineThatTheLinkOpenedInIsNotDelivered(t *testing.T) {
	each(t, []dialect{plain, plainTCP}, func(b *bench) {
		b.open(linux.Options{Protocol: line.Plain{Unprompted: true, Silence: ample}})
		b.trickle("34.5\r\n1234.5\r\n1234.6\r\n", 3, time.Millisecond)
		b.unsolicited("1234.5", "1234.6")
	})
}

func TestFirstLineAfterASilenceIsDelivered(t *testing.T) {
	each(t, []dialect{plain, plainTCP}, func(b *bench) {
		b.open(linux.Options{Protocol: line.Plain{Unprompted: true, Silence: brief}})
		time.Sleep(2 * brief) // the device's own silence
		b.send("1234.5\r\n")
		b.unsolicited("1234.5")
	})
}
