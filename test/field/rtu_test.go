//go:build linux

package field

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux"
)

func TestFrameInsideAReplyIsData(t *testing.T) {
	each(t, []dialect{rtu, rtuTCP}, func(b *bench) {
		b.open(linux.Options{})
		inner := rtuFrame("", 1, "\x83\x02")
		request, pdu := "\x03"+words(0, 4), "\x03\x08"+inner+"abc"
		c := b.submit(1, request)
		b.hear(1, request)
		b.trickle(rtuFrame("", 1, pdu), 3+len(inner), 100*time.Millisecond)
		c.gives(pdu)
	})
}

func TestFrameInsideALateReplyIsData(t *testing.T) {
	on(t, rtu, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		request := "\x03" + words(0, 5)
		slow := b.submit(2, request, within(brief))
		b.hear(2, request)
		slow.timesOut()

		c := b.ask(pointA)
		reply, inner := c.heard(), rtuFrame("", 1, b.answer(pointB))
		b.trickle(rtuFrame("", 2, "\x03\x0a"+inner+"x"), 3+len(inner), 100*time.Millisecond)
		b.send(reply)
		c.right()
	})
}

func TestSilenceFramesAnUnknownFunction(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		b.readACoil()
		for _, pdu := range []string{"\x41" + strings.Repeat("vendor", 9), "\xc1\x01", "\x41"} {
			c := b.submit(1, "\x41\x01")
			b.hear(1, "\x41\x01")
			b.trickle("\x00"+b.reply("", 1, pdu), 24, 16*time.Millisecond)
			c.gives(pdu)
		}
	})
}

func TestIdentificationIsFramedByItsObjects(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		request, pdu := "\x2b\x0e\x01\x00", "\x2b\x0e\x01\x01\x00\x00\x03"+"\x00\x04Acme"+"\x01\x00"+"\x02\x031.0"
		c := b.submit(1, request)
		b.hear(1, request)
		b.trickle(b.reply("", 1, pdu)+"\x00", 3, time.Millisecond)
		c.gives(pdu)
	})
}

func TestWrongOrDamagedReplyNeverCompletes(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{Hold: time.Millisecond})
		b.readACoil()
		write := "\x06" + words(7, 1)
		good := b.reply("", 1, write)
		for _, reply := range []string{
			b.reply("", 1, "\x06"+words(7, 2)),
			b.reply("", 1, "\x05"+words(7, 1)),
			good[:5] + "3" + good[6:],
			good[:5],
		} {
			c := b.submit(1, write, within(brief))
			b.hear(1, write)
			b.send(reply)
			c.unanswered()
			b.servedAfterALoss(pointA)
		}
	})
}

func TestRTUGapIsKeptBeforeSending(t *testing.T) {
	on(t, rtu, func(b *bench) {
		b.address = strings.Replace(b.address, "115200", "300", 1)
		b.open(linux.Options{})
		require.GreaterOrEqual(b, b.gap(), 35*time.Second/300) // 3.5 characters of 10 bits
	})
}

func TestReplyTimeoutAllowsForTheBaudRate(t *testing.T) {
	on(t, rtu, func(b *bench) {
		b.address = strings.Replace(b.address, "115200", "300", 1)
		b.open(linux.Options{})
		start := time.Now()
		b.overdue(pointA)
		require.GreaterOrEqual(b, time.Since(start), brief+(8+9)*10*time.Second/300)
	})
}
