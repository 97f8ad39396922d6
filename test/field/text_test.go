//go:build linux

package field

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// long is for a silence or a greeting that a loaded machine must not cut short.
const long = time.Second

// exchange runs one command, whose bytes on the wire the caller gives.
func (b *bench) exchange(command, request, reply, want string) {
	b.Helper()
	c := b.submit(0, command)
	b.expect(request)
	b.send(reply)
	c.gives(want)
}

func TestGreetingBelongsToNoReply(t *testing.T) {
	t.Parallel()
	for name, device := range map[string]struct{ greeting, prompt string }{
		"prompt":       {"Welcome\r\n>>", ">>"},
		"telnet":       {"\xff\xfb\x03\xff\xfd\x18", ""},
		"unterminated": {"Welcome", ""},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, scpiTCP, func(b *bench) {
				b.start(linux.Options{Protocol: line.SCPI{Greeting: long}})
				time.Sleep(20 * time.Millisecond) // the device's own delay
				b.send(device.greeting)
				b.ready(1)
				b.exchange("*IDN?", "*IDN?\n", "ACME,4\r\n"+device.prompt, "ACME,4")
				b.exchange("FREQ?", "FREQ?\n", "1000\r\n"+device.prompt, "1000")
			})
		})
	}
}

func TestPromptIsLearntWithoutAGreeting(t *testing.T) {
	each(t, []dialect{scpi, scpiTCP}, func(b *bench) {
		b.open(linux.Options{Protocol: line.SCPI{Silence: long}})
		first, second, third := b.submit(0, "*IDN?"), b.submit(0, "FREQ?"), b.submit(0, "VOLT?")
		b.expect("*IDN?\n")
		b.send("ACME,4\r\n")
		first.gives("ACME,4")
		time.Sleep(20 * time.Millisecond) // the device's own delay
		b.send(">>")
		b.expect("FREQ?\n")
		b.send("1000\r\n")
		second.gives("1000")
		b.expect("VOLT?\n")
		b.send(">>5\r\n>>")
		third.gives("5")
	})
}

func TestAcknowledgementOfAWriteIsNoReply(t *testing.T) {
	on(t, scpi, func(b *bench) {
		b.open(linux.Options{Protocol: line.SCPI{Silence: long}})
		b.submit(0, "VOLT 5")
		query := b.submit(0, "VOLT?")
		b.expect("VOLT 5\n")
		time.Sleep(20 * time.Millisecond) // the device's own delay
		b.send("OK\n")
		b.expect("VOLT?\n")
		b.send("5\n")
		query.gives("5")
	})
}

func TestDevicesThatBendTheRulesOfLines(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		protocol                      proto.Protocol
		command, request, reply, want string
	}{
		"no terminator":    {line.SCPI{Terminator: line.None}, "VOUT1?", "VOUT1?", "12.00", "12.00"},
		"two terminators":  {line.Plain{Terminator: "\r", ReplyTerminator: "\x03"}, "a", "a\r", "1\x03", "1"},
		"CR LF to a modem": {line.AT{Terminator: "\r\n"}, "AT", "AT\r\n", "AT\r\n" + modem("OK"), "OK"},
		"CR from a modem":  {line.AT{}, "AT", "AT\r", "OK\r", "OK"},
		"an empty reply":   {line.SCPI{EmptyReplies: true}, "A?", "A?\n", "\n", ""},
		"a shell":          {line.Plain{Prompt: "ch> ", Echo: true}, "a", "a\n", "a\r\n1\r\n2\r\nch> ", "1\n2"},
		"a query's echo":   {line.SCPI{}, "A?", "A?\n", "A?\r\n1\r\n", "1"},
		"inches":           {line.SCPI{}, "A?", "A?\n", "7\" panel\n", `7" panel`},
		"an open string":   {line.SCPI{}, "A?", "A?\n", "\"one\n", `"one`},
		"an HP block":      {line.SCPI{}, "A?", "A?\n", "#A\x00\x0a\n12345678\n\n", "#A\x00\x0a\n12345678\n"},
		"Huawei's error":   {line.AT{}, "AT+X", "AT+X\r", modem("COMMAND NOT SUPPORT"), "COMMAND NOT SUPPORT"},
		"no final line":    {line.AT{}, "AT+CIFSR", "AT+CIFSR\r", modem("10.0.0.1"), "10.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, []dialect{scpi, scpiTCP}, func(b *bench) {
				b.open(linux.Options{Protocol: c.protocol})
				for range 2 {
					b.exchange(c.command, c.request, c.reply, c.want)
				}
			})
		})
	}
}

func TestStringWithALineEndingInTwoPieces(t *testing.T) {
	on(t, scpiTCP, func(b *bench) {
		b.open(linux.Options{Protocol: line.SCPI{Silence: ample, Prompt: line.None}})
		c := b.submit(0, "A?")
		b.expect("A?\n")
		b.trickle("\"one\ntwo\"\n", 5, 20*time.Millisecond)
		c.gives("\"one\ntwo\"")
		b.ask(pointA).served()
	})
}

func TestBlockOfTheWrongLengthFailsOnlyItsQuery(t *testing.T) {
	t.Parallel()
	for name, block := range map[string]string{"short": "#18a\nb\n\n", "one short": "#15a\nbc\n", "long": "#12a\nb\nc\n"} {
		t.Run(name, func(t *testing.T) {
			on(t, scpiTCP, func(b *bench) {
				b.open(linux.Options{ReplyTimeout: long})
				c := b.submit(0, "CURV?")
				b.expect("CURV?\n")
				b.send(block)
				c.unanswered()
				b.ask(pointA, within(ample)).servedAfterFences()
				b.ask(pointB).served()
			})
		})
	}
}

// A reply with no terminator fails in doubt, which must not keep the unit there.
func TestDoubtEndsWithoutATerminator(t *testing.T) {
	on(t, scpi, func(b *bench) {
		b.open(linux.Options{Protocol: line.SCPI{Terminator: line.None}, ReplyTimeout: long, Fence: linux.NoFence})
		lost := b.submit(0, "A?", within(brief))
		b.expect("A?")
		lost.timesOut()
		joined := b.submit(0, "B?")
		b.expect("B?")
		b.send("12.005.00")
		joined.ends(core.Failed, core.ErrBadReply)
		b.exchange("B?", "B?", "5.00", "5.00")
	})
}

// A pty has no parity errors, so the device sends the NUL that one is read as.
func TestParityErrorFailsItsCommand(t *testing.T) {
	on(t, scpi, func(b *bench) {
		b.address += "&parity=even"
		b.open(linux.Options{ReplyTimeout: long})
		c := b.ask(pointA)
		c.heard()
		b.send("\x001.50\r\n")
		require.ErrorContains(b, c.ends(core.Failed, core.ErrBadReply).Err, "parity")
		b.ask(pointB, within(ample)).servedAfterFences()
	})
}

func TestCheckedWrite(t *testing.T) {
	on(t, scpiTCP, func(b *bench) {
		b.open(linux.Options{})
		done := make(chan error, 1)
		ctx := testrig.Context(b.T)
		go func() { done <- line.NewClient(b.dev).WriteChecked(ctx, "VOLTS 5") }()
		b.expect("VOLTS 5\nSYST:ERR?\n")
		b.send("-113,\"Undefined header\"\n")
		b.expect("SYST:ERR?\n")
		b.send("+0,\"No error\"\n")
		entry, _ := errors.AsType[*line.SCPIError](testrig.Next(b, done))
		require.Equal(b, &line.SCPIError{Code: -113, Text: "Undefined header"}, entry)
	})
}
