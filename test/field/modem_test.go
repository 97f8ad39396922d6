//go:build linux

package field

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

func TestCountedBytesAreData(t *testing.T) {
	each(t, []dialect{at, atTCP}, func(b *bench) {
		b.open(linux.Options{})
		const data = "\x00\x16\r\n\r\n\x03 \a"
		c := b.submit(0, "AT+QIRD=0,1500")
		b.hear(0, "AT+QIRD=0,1500")
		b.trickle(modem("+QIRD: 9\r\n"+data, "OK"), 3, time.Millisecond)
		lines, err := line.AT{}.Lines(c.ends(core.Completed, nil).Payload)
		require.NoError(b, err)
		require.Equal(b, []string{"+QIRD: 9", data}, lines)

		b.send("\r\n+IPD,5:hello")
		b.unsolicited("+IPD,5:hello")
		b.chat("AT", "AT\r\r\n+IPD,4:OK\r\n"+modem("ERROR"), "ERROR")
		b.unsolicited("+IPD,4:OK\r\n")
	})
}

func TestUSSDTextJoinsNoReply(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		const menu = "+CUSD: 1,\"1 Balance\r\n2 Top up\",15"
		b.exchange("AT+CSQ", "AT+CSQ\r", modem(menu, "+CSQ: 1,2", "OK"), "+CSQ: 1,2\nOK")
		b.unsolicited(menu)
	})
}

const (
	sendPacket = "AT+CIPSEND=5"
	packet     = "a\r\n" + ctrlZ + escape
)

func TestCountedBodyHasNothingAdded(t *testing.T) {
	each(t, []dialect{at, atTCP}, func(b *bench) {
		b.open(linux.Options{})
		c := b.submit(0, sendPacket, body(packet))
		b.hear(0, sendPacket)
		b.trickle(modem("OK")+"> ", 6, time.Millisecond)
		b.expect(packet)
		b.send(modem("Recv 5 bytes", "SEND OK"))
		c.gives("Recv 5 bytes\nSEND OK")
		b.ask(pointA).served()
	})
}

// The modem would take ESC, and the next command, for the data.
func TestCountedBodyFollowsALatePrompt(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		c := b.submit(0, sendPacket, body(packet), within(brief))
		b.hear(0, sendPacket)
		c.timesOut()
		b.send(prompt)
		b.expect(packet)
		b.waitsFor(modem("SEND OK"))
	})
}

func TestNextCommandWaitsForTheLastLineFeed(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{Protocol: line.AT{Silence: ample}})
		c := b.submit(0, "AT")
		b.hear(0, "AT")
		b.send("\r\nOK\r")
		b.blocked(pointA)
		b.send("\n")
		c.gives("OK")
	})
}

func TestEchoShowsWhichReplyIsLate(t *testing.T) {
	each(t, []dialect{at, atTCP}, func(b *bench) {
		b.open(linux.Options{})
		b.chat("AT", "AT\r"+modem("OK"), "OK")
		owed := b.question(pointA) + "\r" + b.overdue(pointA)
		e := b.converse(pointB, func(r request) string {
			reply := owed + r.payload + "\r" + b.properReply(pointB)(r)
			owed = ""
			return reply
		})
		require.Equal(b, b.answer(pointB), string(e.Payload), "%v", e.Err)
	})
}

func TestModemThatStopsEchoingCostsAtMostOneCommand(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		b.chat("AT", "AT\r"+modem("OK"), "OK")
		b.overdue(pointA)
		if e := b.converse(pointB, b.properReply(pointB)); e.Err == nil {
			require.Equal(b, b.answer(pointB), string(e.Payload))
		}
		e := b.converse(pointC, b.properReply(pointC))
		require.Equal(b, b.answer(pointC), string(e.Payload), "%v", e.Err)
	})
}
