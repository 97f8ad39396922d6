package line_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

func TestATInDoubt(t *testing.T) {
	var at line.AT
	a, b, ok := ask("AT+A"), ask("AT+B"), says("OK")
	isA, isB := says("+A: 1", "OK"), says("+B: 2", "OK")
	// after begins with a command that shows the modem to echo.
	after := func(steps ...any) script { return append(script{ask("AT"), "AT\r" + ok}, steps...) }
	const first, gotA, gotB = "reply:OK", "reply:+A: 1\nOK", "reply:+B: 2\nOK"
	cases := []transcript{
		{"a final line before the echo", at, after(a, "AT+A\r", doubt, b, isA+"AT+B\r"+isB), want(first, "late", gotB)},
		{"a late echo too", at, after(a, doubt, b, "AT+A\r"+isA+"AT+B\r"+isB), want(first, "late", gotB)},
		{"no echo is known", at, script{a, doubt, b, "AT+A\r" + isA + "AT+B\r" + isB}, want(gotA, gotB)},
		{"the same text", at, after(a, doubt, a, "AT+A\r"+isA+"AT+A\r"+isA), want(first, gotA, gotA)},
		{"the same text after a reconnect", at, script{a, doubt, reconnect, a, "AT+A\rAT+A\r" + isA + isA}, want(gotA, gotA)},
		{"the same text, and the first was lost", at, after(a, doubt, a, "AT+A\r"+isA), want(first, gotA)},
		{"an echo while busy", at, after(a, "AT+A\r", doubt, b, "AT+B\r"+isA+isB), want(first, gotA, gotB)},
		{"the echo has stopped", at, after(a, doubt, b, isB, doubt, b, isB), want(first, "late", gotB)},
		{"not in doubt", at, after(b, isB), want(first, gotB)},
		{"an earlier prompt", at, after(withBody{"AT+A", "x"}, "AT+A\r", doubt, withBody{"AT+B", "y"}, "\r\n> "+ok), want(first, "late")},
		{"E1 keeps the echo", at, after(ask("ATE1"), doubt, b, ok), want(first, "late")},
		{"E0 is itself echoed", at, after(a, doubt, ask("ATE0"), isA+"ATE0\r"+ok), want(first, "late", first)},
	}
	for _, command := range []string{"ATE0", "ate", "ATZ", "AT&F", "AT V1 & f0", "AT+CMEE=1;E0"} {
		cases = append(cases,
			transcript{command + " unanswered", at, after(ask(command), doubt, b, isB), want(first, gotB)},
			transcript{command, at, script{ask(command), command + "\r" + ok, a, doubt, b, isB}, want(first, gotB)})
	}
	runTranscripts(t, cases)
}

func TestLinesInDoubt(t *testing.T) {
	a, b := ask("A?"), ask("B?")
	for _, echo := range []proto.Protocol{line.Plain{Echo: true}, line.SCPI{Echo: true}} {
		runTranscripts(t, []transcript{
			{"a reply before the echo", echo, script{a, "A?\n", doubt, b, "1\nB?\n2\n"}, want("late", "reply:2")},
			{"a late echo is no reply", echo, script{a, doubt, b, "A?\n1\nB?\n2\n"}, want("late", "reply:2")},
			{"nor between requests", echo, script{a, doubt, "A?\n1\n"}, want("stray:1")},
			{"the same text", echo, script{a, doubt, a, "A?\nA?\n1\n2\n"}, want("reply:1", "reply:2")},
			{"the same text, and the first was lost", echo, script{a, doubt, a, "A?\n2\n"}, want("reply:2")},
			{"unknown echoes are not counted", echo,
				script{doubt, reconnect, b, "A?\n1\nB?\n2\nA?\n"}, want("reply:2", "broken")},
		})
	}
	finals := line.Plain{Finals: []string{"OK"}}
	runTranscripts(t, []transcript{
		{"several lines count once", finals, script{a, doubt, "1\n2\nOK\n"}, want("stray:OK")},
		{"the rest of a reply", finals, script{a, "1\n", doubt, b, "1\nOK\n2\nOK\n"}, want("late", "reply:2\nOK")},
	})
}

func TestSCPIStringsAndBrokenBlocks(t *testing.T) {
	var scpi line.SCPI
	q := ask("A?")
	runTranscripts(t, []transcript{
		{"a line ending in a string", scpi, script{q, "\"one\n", "two\"\n"}, want("reply:\"one\ntwo\"")},
		{"a pause inside it", scpi, script{q, "'one\nt", silence, "wo'\r\n"}, want("reply:'one\ntwo'")},
		{"an unclosed string", scpi, script{q, "1,\"one\r\n", silence, q, "2\n"}, want("reply:1,\"one", "reply:2")},
		{"its late rest", scpi, script{q, "\"one\n", silence, q, "two\"\n2\n"}, want("reply:\"one", "reply:2")},
		{"an unclosed string and another reply", scpi, script{q, "\"one\n2\n", silence}, want("broken")},
		{"closed by another reply", scpi, script{q, "\"one\n0,\"No error\"\n"}, want("broken")},

		{"a block over its length", scpi, script{q, "#12abc\nd\n", silence, "e\n", silence, doubt, q, "1\n"}, want("broken", "reply:1")},
		{"its rest outlasts the hold", scpi, script{q, "#12abc\n", doubt, q, "d\ne\n"}, want("broken")},
		{"a short block takes the next reply", scpi, script{q, "#16a\nb\n", silence, doubt, q, "1234\n"}, want("broken")},
		{"one byte short", scpi, script{q, "#13ab\n", silence, doubt, silence, q, "1\n"}, want("broken", "reply:1")},
		{"one byte short of CR LF", line.SCPI{Terminator: "\r\n"}, script{q, "#13ab\r\n", silence}, want("broken")},
		{"the CR taken for data", scpi, script{q, "1\r\n", q, "#13ab\r\n"}, want("reply:1", "broken")},
		{"blocks are known to end in LF", scpi, script{q, "1\r\n", q, "#11a\n", q, "#11\r\n"}, want("reply:1", "reply:#11a", "reply:#11\r")},
		{"blocks are known to have no terminator", scpi, script{q, "#11a", silence, q, "#11\n", silence}, want("reply:#11a", "reply:#11\n")},
		{"the terminator was only late", scpi, script{q, "#11a", silence, "\n", q, "#11\n", silence}, want("reply:#11a", "broken")},
		{"the length is trusted", line.SCPI{TrustBlockLength: true}, script{q, "#11\n", silence}, want("reply:#11\n")},
	})
}

func TestParityErrors(t *testing.T) {
	q := ask("A?")
	for _, p := range []proto.MediumProtocol{line.Plain{}, line.SCPI{}} {
		runTranscripts(t, []transcript{
			{"the sign", withParity{p}, script{q, "\x001.50\n", silence, doubt, q, "2\n"}, want("broken", "reply:2")},
			{"a digit", withParity{p}, script{q, "1.\x000\n"}, want("broken")},
			{"the terminator", withParity{p}, script{q, "1.50\x00", silence, doubt, q, "2\n"}, want("broken", "reply:2")},
			{"a glitch between commands", withParity{p}, script{"\x00", q, "1\n"}, want("reply:1")},
			{"no parity", p, script{q, "\x001.50\n"}, want("reply:1.50")},
		})
	}
	at := withParity{line.AT{}}
	runTranscripts(t, []transcript{
		{"a block's data", withParity{line.SCPI{}}, script{q, "#11\x00\n"}, want("reply:#11\x00")},
		{"an unprompted line", withParity{line.Plain{Unprompted: true}}, script{"\x001\n2\n"}, want("unsolicited:2")},
		{"a modem's line", at, script{q, says("\x001", "OK")}, want("broken", "bad")},
		{"a final line", at, script{q, says("1", "O\x00"), doubt, q, says("OK")}, want("broken", "reply:OK")},
	})
}

func TestFinalLineWaitsForItsLineFeed(t *testing.T) {
	var at line.AT
	q := ask("AT")
	runTranscripts(t, []transcript{
		{"not yet", at, script{q, "\r\nOK\r"}, nil},
		{"it comes", at, script{q, "\r\nOK\r", "\n"}, want("reply:OK")},
		{"it is lost", at, script{q, "\r\nOK\r", silence}, want("reply:OK")},
		{"CR alone", at, script{q, "\rOK\r"}, want("reply:OK")},
		{"CR alone is learnt", at, script{q, "OK\r", silence, q, "OK\r"}, want("reply:OK", "reply:OK")},
	})
}

func TestOnlyTheReplyIsProgress(t *testing.T) {
	for _, p := range []proto.Protocol{line.AT{}, line.Plain{Echo: true, Finals: []string{"OK"}, Unsolicited: []string{"RING"}}} {
		w := newWire(t, p)
		require.True(t, w.traits.LongReplies)
		w.send(command("AT"))
		var gathered []string
		for in := []byte("AT\r\n\r\nRING\r\n1\r\n"); len(in) > 0; {
			var m proto.Message
			n := w.codec.Decode(in, w, &m)
			if m.Gathered {
				gathered = append(gathered, string(in[:1]))
			}
			in = in[n:]
		}
		require.Equal(t, want("1"), gathered)
	}
}

func TestLateInputThatIsNoReply(t *testing.T) {
	var scpi line.SCPI
	a, b := ask("A?"), ask("B?")
	runTranscripts(t, []transcript{
		{"a first echo that is late", scpi, script{a, doubt, b, "A?\n1\nB?\n2\n"}, want("late", "reply:2")},
		{"echoes from the previous connection", scpi,
			script{a, "A?\n1\n", a, doubt, b, reconnect, doubt, ask("C?"), "B?\nC?\n3\n"}, want("reply:1", "reply:3")},
		{"a reply that reads like a setting", scpi, script{ask("V 5"), ask("V?"), "V 5\n"}, want("reply:V 5")},
		{"the start of a block, with a pause after it", scpi,
			script{a, doubt, "#", silence, "11a\n", b, "#11b\n"}, want("stray:#11a", "reply:#11b")},
		{"more prompts than were counted", scpi,
			script{a, "1\nP> ", silence, a, doubt, b, "2\nP> P> 3\n"}, want("reply:1", "reply:2", "reply:3")},
		{"a prompt that was learnt without its space", scpi,
			script{a, "1\nP>", silence, a, "2\nP> ", ask("W"), b, "P> 3\n"}, want("reply:1", "reply:2", "reply:3")},
		{"the end of a reply that began between two waits", line.AT{},
			script{ask("ATS3?"), doubt, "\r\n013\r\n", ask("AT+B"), says("OK"), says("+B: 2", "OK")}, want("unsolicited:013", "late", "reply:+B: 2\nOK")},
	})
}
