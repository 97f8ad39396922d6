//go:build linux

package field

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

// chat runs one command against a device that replies with the given bytes.
func (b *bench) chat(command, reply, want string) {
	b.Helper()
	c := b.submit(0, command)
	b.hear(0, command)
	b.trickle(reply, 7, time.Millisecond)
	c.gives(want)
}

func (b *bench) unsolicited(lines ...string) {
	b.Helper()
	for _, want := range lines {
		require.Equal(b, want, testrig.Next(b, b.unasked))
	}
	require.Empty(b, b.unasked)
}

func (b *bench) refuses(c core.Command) {
	b.Helper()
	_, err := b.dev.Submit(c)
	require.ErrorIs(b, err, core.ErrInvalid, "%q", c.Payload)
}

// modem puts each line between CR LFs, as verbose result codes are.
func modem(lines ...string) string { return "\r\n" + strings.Join(lines, "\r\n\r\n") + "\r\n" }

func TestPlainTerminatorFinalsAndEcho(t *testing.T) {
	on(t, plainTCP, func(b *bench) {
		b.open(linux.Options{Protocol: line.Plain{Terminator: ";;", Echo: true, Finals: []string{"done"}, Unsolicited: []string{"!"}}})
		b.refuses(core.Command{Payload: []byte("a;;b")})
		b.refuses(core.Command{Payload: []byte("a;")})
		c := b.submit(0, "list")
		b.expect("list;;")
		b.trickle("list;;one;;!alarm;;t;wo;;done;;", 1, time.Millisecond)
		c.gives("one\nt;wo\ndone")
		b.unsolicited("!alarm")
	})
}

func TestPayloadWithTheTerminatorIsRefused(t *testing.T) {
	each(t, []dialect{plainTCP, scpiTCP, atTCP}, func(b *bench) {
		b.open(linux.Options{})
		b.refuses(core.Command{Payload: []byte(b.request("", 0, b.question(pointA)) + b.question(pointB))})
		b.ask(pointC).served()
	})
}

func TestSCPICommandWithoutAQueryHasNoReply(t *testing.T) {
	each(t, []dialect{scpi, scpiTCP}, func(b *bench) {
		b.open(linux.Options{})
		for _, command := range []string{"*RST", `DISP:TEXT "ready?"`, "DATA #14a?\nb"} {
			b.chat(command, "", "")
		}
		b.ask(pointA).served()
	})
}

func TestSCPIBlocksMayHoldTheTerminator(t *testing.T) {
	each(t, []dialect{scpi, scpiTCP}, func(b *bench) {
		b.open(linux.Options{})
		b.chat("CURV?", "#16a\nb\r\n\n\n", "#16a\nb\r\n\n")
		b.chat("CURV?", "#13a\nb", "#13a\nb")
		next := b.ask(pointA)
		b.send("\n" + next.heard()) // the block's terminator, late
		next.right()

		big := "#590000" + strings.Repeat("a\n\x00", 30_000)
		c := b.submit(0, "ECHO? "+big)
		b.hear(0, "ECHO? "+big)
		b.send(big + "\n")
		c.gives(big)
	})
}

func TestLateBlockIsDroppedWhole(t *testing.T) {
	on(t, scpiTCP, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		b.overdue(pointA)
		b.send("#2101.0\n")
		b.waitsFor("2.0\n3\n\n")
	})
}

func TestIndefiniteBlockDropsTheLink(t *testing.T) {
	on(t, scpiTCP, func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		c.heard()
		b.send("#0a\nb\n")
		require.ErrorContains(b, c.ends(core.Failed, nil).Err, "indefinite")
		b.reconnected()
	})
}

func TestATFinalLines(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{Protocol: line.AT{Finals: []string{"SHUT OK"}, Unsolicited: []string{"^BOOT:"}}})
		for _, final := range []string{"OK", "ERROR", "+CME ERROR: 10", "+CMS ERROR: 500", "SHUT OK"} {
			b.chat("ATI", "ATI\r"+modem("OKI modem", "^BOOT: 1", final), "OKI modem\n"+final)
			b.unsolicited("^BOOT: 1")
		}
		for _, result := range []string{"CONNECT", "NO CARRIER", "BUSY", "NO ANSWER", "NO DIALTONE"} {
			b.chat("ATD5550100;", modem(result), result)
			b.chat("ATA", modem(result), result)
			b.chat("AT+CSQ", modem(result, "+CSQ: 1,2", "OK"), "+CSQ: 1,2\nOK")
			b.unsolicited(result)
		}
	})
}

func TestATUnsolicitedLines(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		b.chat("AT+CSQ", modem("+CREG: 1", "+CSQ: 1,2", "+CMT: \"1\",,\"x\"\r\nOK", "ERROR"), "+CSQ: 1,2\nERROR")
		b.unsolicited("+CREG: 1", "+CMT: \"1\",,\"x\"\nOK")
		b.chat("AT+CREG?", modem("+CREG: 0,1", "OK"), "+CREG: 0,1\nOK")
		b.send(modem("RING"))
		b.unsolicited("RING")
	})
}

func TestATMessageTextIsNeverAFinalLine(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{})
		b.chat("AT+CMGR=1", modem("+CMGR: \"REC READ\"\r\nOK", "OK"), "+CMGR: \"REC READ\"\nOK\nOK")
		b.chat("AT+CMGL", modem("+CMGL: 1\r\nERROR\r\n+CMGL: 2\r\nRING", "OK"), "+CMGL: 1\nERROR\n+CMGL: 2\nRING\nOK")
		b.unsolicited()
	})
}

func TestUnsolicitedLineEndsNoHold(t *testing.T) {
	on(t, at, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		owed := b.overdue(pointA)
		b.send(modem("RING", "NO CARRIER"))
		b.unsolicited("RING", "NO CARRIER")
		b.waitsFor(owed)
	})
}
