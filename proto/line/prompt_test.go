package line_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

func TestLearntPrompts(t *testing.T) {
	q, set := ask("A?"), tell("B 1")
	for _, p := range []proto.Protocol{line.Plain{Unsolicited: []string{"!"}}, line.SCPI{Unsolicited: []string{"!"}}} {
		runTranscripts(t, []transcript{
			{"from a greeting", p, script{"Welcome\r\n>>", silence, q, "1\r\n", q, ">>2\r\n>>"}, want("stray:Welcome", "reply:1", "reply:2")},
			{"from the first reply", p, script{q, "1\r\nSCPI> ", q, "2\r\n", q, "SCPI>  3\r\n"}, want("reply:1", "reply:2", "reply: 3")},
			{"from a command without a reply", p, script{set, ">", set, set, q, ">>1\n"}, want("reply:1")},
			{"from a rejected query", p, script{q, "> ", silence, doubt, silence, q, "1\n"}, want("reply:1")},
			{"another mark", p, script{q, "1\nroot# ", silence, q, "2\n", q, "root# 3\n"}, want("reply:1", "reply:2", "reply:3")},
			{"a reply that begins like it", p, script{q, "1\n>", q, ">5\n", q, ">>6\n"}, want("reply:1", "reply:>5", "reply:>6")},
			{"after an unsolicited line", p, script{q, "1\n>", q, "!a\n>2\n"}, want("reply:1", "unsolicited:!a", "reply:2")},
			{"half an unsolicited line is none", p, script{"!a>", silence, q, "b\n1\n"}, want("unsolicited:!a>b", "reply:1")},
			{"half a time is none", p, script{"12:", silence, q, "30\n1\n"}, want("stray:12:30", "reply:1")},
			{"half a late reply is none", p, script{q, "V:", holdEnds, silence, q, "1\n2\n"}, want("stray:V:1", "reply:2")},
			{"no chance to learn it", p, script{q, doubt, q, "1\n>>2\n>>"}, want("reply:1", "broken")},
		})
	}
}

func TestGivenPrompts(t *testing.T) {
	q := ask("a")
	shell, empty := line.Plain{Prompt: "ch> ", Echo: true}, line.Plain{Prompt: ">", EmptyReplies: true}
	runTranscripts(t, []transcript{
		{"it ends the reply", shell, script{"ch> ", q, "a\r\n1\r\n\r\n2\r\nch>", q, " a\r\n3\r\nch> "}, want("reply:1\n2", "reply:3")},
		{"a late reply", shell, script{q, "a\n1\n", doubt, q, "1\nch> a\n2\nch> "}, want("late", "reply:2")},
		{"alone", empty, script{q, "\r\n>", q, ">"}, want("reply", "reply")},
		{"after a banner", empty, script{"hello\n", q, ">1\n>"}, want("reply:1")},
		{"with final lines", line.Plain{Prompt: "Ready", Finals: []string{"OK"}}, script{q, "Ready1\nOK\n"}, want("reply:1\nOK")},
		{"on a line of its own", line.SCPI{Prompt: "TSP>"}, script{ask("A?"), "TSP>\n1\n"}, want("reply:1")},
		{"none", line.Plain{Prompt: line.None}, script{">", silence, q, "1\n"}, want("stray:>1")},
	})
}

func TestPausesUntilNothingFollowsACommand(t *testing.T) {
	w := newWire(t, line.Plain{})
	pauses := func(noReply bool, answer string) bool {
		w.send(core.Command{Payload: []byte("a"), NoReply: noReply})
		w.receive(answer, pieces(1))
		return w.codec.(proto.Pauser).Pause() > 0
	}
	require.True(t, pauses(false, "1\nOK\n"))
	require.True(t, pauses(false, "1\n"), "a second line followed the last reply")
	require.False(t, pauses(false, "1\n"))
	require.True(t, pauses(true, "OK\n"))
	require.True(t, pauses(true, ""), "the last write was acknowledged")
	require.False(t, pauses(true, ""))
}

func TestBytesBetweenLines(t *testing.T) {
	q := ask("A?")
	const telnet = "\xff\xfb\x03\xff\xfd\x18\xff\xfa\x18\x01\n\xff\xf0\xff\xf9"
	runTranscripts(t, []transcript{
		{"telnet", line.Plain{}, script{q, telnet + "1.2\r\n"}, want("reply:1.2")},
		{"telnet before the command", line.SCPI{}, script{telnet, q, "1.2\r\n"}, want("reply:1.2")},
		{"telnet and a modem", line.AT{}, script{q, telnet + "OK\r\n"}, want("reply:OK")},
		{"not telnet", line.Plain{}, script{q, "\xff\x01\n"}, want("reply:\xff\x01")},
		{"flow control", line.SCPI{}, script{q, "\x13\x111\n"}, want("reply:1")},
		{"flow control is learnt", line.Plain{}, script{q, "\x11\n\x11", q, "\x131\n"}, want("reply:\x11", "reply:1")},
		{"a query's echo", line.SCPI{}, script{q, "A?\r\n1\n", tell("B 1"), q, "B 1\nA?\n2\n"}, want("reply:1", "reply:2")},
	})
}

func TestTerminators(t *testing.T) {
	q, none := ask("A?"), line.Plain{Terminator: line.None}
	runTranscripts(t, []transcript{
		{"none", none, script{q, "12.", "00", silence, q, "\n", silence}, want("reply:12.00", "reply:\n")},
		{"not before the silence", none, script{q, "12.00\n"}, nil},
		{"too long", line.Plain{Terminator: line.None, MaxReply: 20}, script{q, long, silence, q, "1", silence}, want("bad", "reply:1")},
		{"an echo", line.Plain{ReplyTerminator: line.None, Echo: true},
			script{q, "A?\n1", silence, q, "A?\n", silence, "2", silence}, want("reply:1", "reply:2")},
		{"an indefinite block", line.SCPI{ReplyTerminator: line.None}, script{q, "#0a\nb\n", silence}, want("reply:#0a\nb\n")},
		{"a module with none", line.AT{Terminator: line.None}, script{ask("AT+NAME?"), "OK+NAME:x", silence}, want("reply:OK+NAME:x")},
		{"another for replies", line.SCPI{Terminator: "\r", ReplyTerminator: "\x03"}, script{q, "1\r2\x03"}, want("reply:1\r2")},
		{"a message from a modem with CR alone", line.AT{ReplyTerminator: "\r"},
			script{"\r+CMT: 1\rOK\r"}, want("unsolicited:+CMT: 1\nOK")},
	})
}
