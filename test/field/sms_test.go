//go:build linux

package field

import (
	"strings"
	"testing"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
)

const (
	sendSMS = `AT+CMGS="5550100"`
	prompt  = "\r\n> "
	ctrlZ   = "\x1a"
	escape  = "\x1b"
)

func (b *bench) sms(options ...option) *call {
	b.Helper()
	c := b.submit(0, sendSMS, append(options, body("OK"))...)
	b.hear(0, sendSMS)
	return c
}

func TestBodyFollowsThePromptUnderOneTicket(t *testing.T) {
	each(t, []dialect{at, atTCP}, func(b *bench) {
		b.open(linux.Options{})
		for _, echo := range []int{0, 1} {
			c := b.sms()
			next := b.ask(pointA, urgent)
			b.trickle(strings.Repeat(sendSMS+"\r", echo)+modem("RING")+prompt, 1, time.Millisecond)
			b.expect("OK" + ctrlZ)
			b.send(strings.Repeat("OK"+ctrlZ, echo) + modem("+CMGS: 7", "OK"))
			c.gives("+CMGS: 7\nOK")
			next.served()
			b.unsolicited("RING")
		}
	})
}

func TestBodyIsNotSentWithoutAPrompt(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		c := b.sms()
		b.send(modem("+CMS ERROR: 302"))
		c.gives("+CMS ERROR: 302")
		b.ask(pointA).served()
	})
}

func TestBodyWithAControlCharacterIsRefused(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		b.refuses(core.Command{Payload: []byte(sendSMS), Body: []byte("a" + ctrlZ + "ATH\r")})
		b.refuses(core.Command{Payload: []byte(sendSMS), Body: []byte("a" + escape)})
		b.ask(pointA).served()
	})
}

func TestCancelledBodySendsEscapeAndAwaitsTheFinalLine(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		b.sms().cancel()
		b.send(prompt)
		b.expect(escape)
		b.waitsFor(modem("OK"))
	})
}

func TestLostPromptIsFollowedByEscape(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		b.sms(within(brief)).timesOut()
		b.expect(escape)
		b.waitsFor(modem("OK"))
	})
}

func TestStopAbandonsABody(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		c := b.sms()
		b.dev.PostStop()
		c.ends(core.Cancelled, core.ErrClosed)
		b.send(prompt)
		b.expect(escape)
	})
}

// A modem left at its prompt would take the next command for the text.
func TestRecoverAbandonsABody(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		c := b.sms()
		b.recover()
		c.ends(core.Failed, core.ErrLinkDown)
		b.send(prompt)
		b.expect(escape)
		b.waitsAcrossAReconnectFor(modem("OK"))
	})
}

func TestUnexpectedPromptIsEscaped(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		c := b.submit(0, sendSMS)
		b.hear(0, sendSMS)
		b.send(prompt)
		b.expect(escape)
		b.send(modem("OK"))
		c.ends(core.Failed, nil)
		b.ask(pointA).served()
	})
}
