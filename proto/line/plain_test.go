package line_test

import (
	"strings"
	"testing"

	"github.com/devsdk/devsdk/proto/line"
)

func TestPlain(t *testing.T) {
	var plain line.Plain
	finals := line.Plain{Finals: []string{"OK", "ERR"}, Unsolicited: []string{"!"}, MaxReply: 20}
	echo := line.Plain{Echo: true}
	runTranscripts(t, []transcript{
		{"a CR before LF is trimmed", plain, script{ask("a"), "1\r\n", ask("b"), "2\n"}, want("reply:1", "reply:2")},
		{"CR as terminator", line.Plain{Terminator: "\r"},
			script{ask("a"), "1\r\n", ask("b"), "2\r", ask("c"), "\n3\r"}, want("reply:1", "reply:2", "reply:3")},
		{"a long terminator", line.Plain{Terminator: "\r\n>"},
			script{"\r\n>", ask("a"), "1\r\n2\r\n>"}, want("reply:1\r\n2")},
		{"NUL as terminator", line.Plain{Terminator: "\x00"}, script{ask("a"), "1\x00"}, want("reply:1")},
		{"stray bytes do not age the reply", plain, script{"\x00\r \t", ask("a"), "\r\n\x001\n"}, want("reply:1")},
		{"half a terminator does not age the reply", line.Plain{Terminator: "\r\n"},
			script{"\r", ask("a"), "1\r\n"}, want("reply:1")},
		{"a reply keeps its padding", plain, script{ask("a"), "  \n  1.5 g \n"}, want("reply:  1.5 g ")},
		{"an empty reply", line.Plain{EmptyReplies: true}, script{"\n", ask("a"), "\r\n"}, want("reply")},
		{"a line begun before the request", plain, script{"ol", ask("a"), "d\nnew\n"}, want("stray:old", "reply:new")},
		{"a duplicate", plain, script{ask("a"), "1\n1\n"}, want("reply:1", "stray:1")},
		{"unprompted", line.Plain{Unprompted: true},
			script{"4006381\n", ask("a"), "1\n2\n"}, want("unsolicited:4006381", "reply:1", "unsolicited:2")},

		{"several lines", finals, script{ask("a"), "1\n!x\n\nOKAY\n!y\nERR 5\nOK\n"},
			want("unsolicited:!x", "unsolicited:!y", "reply:1\nOKAY\nERR 5", "stray:OK")},
		{"a reply that outlasts its hold", finals,
			script{ask("a"), "1\n", holdEnds, ask("b"), "1\nOK\n2\nOK\n"}, want("reply:2\nOK")},
		{"a hold that ends inside the first line", finals,
			script{ask("a"), "1", holdEnds, ask("b"), "1\nOK\n2\nOK\n"}, want("reply:2\nOK")},
		{"a reply that ends between requests", finals,
			script{ask("a"), "1\n", holdEnds, "OK\n", ask("b"), "2\nOK\n"}, want("stray:OK", "reply:2\nOK")},
		{"a lost final line costs one command", finals,
			script{ask("a"), "1\n", holdEnds, ask("b"), "2\nOK\n", holdEnds, ask("c"), "3\nOK\n"}, want("reply:3\nOK")},

		{"echo", echo, script{ask("a"), "late\na\r\na\n"}, want("reply:a")},
		{"earlier echoes", echo, script{tell("x"), tell("y"), "x\n", ask("a"), "y\na\n1\n"}, want("reply:1")},
		{"an earlier echo of the same text", echo,
			script{tell("a"), tell("y"), ask("a"), "a\ny\na\n1\n"}, want("reply:1")},
		{"a command encoded twice has one echo", echo, script{tell("a"), ask("a"), "a\na\n1\n"}, want("reply:1")},
		{"a lost echo", echo, script{tell("x"), ask("a"), "a\nx\n"}, want("reply:x")},
		{"a blank command's echo", echo, script{tell("x"), ask(""), "x\n\n1\n"}, want("reply:1")},
		{"an echo over MaxReply", line.Plain{Echo: true, MaxReply: 5}, script{ask(long), long + "\n1\n"}, want("reply:1")},

		{"at the limit", line.Plain{MaxReply: 500}, script{ask("a"), long + "\r\n", ask("b"), long + "x\n"},
			want("reply:"+long, "bad")},
		{"a long line", line.Plain{MaxReply: 20, Terminator: "END"},
			script{ask("a"), long + "END", ask("b"), "2END"}, want("bad", "reply:2")},
		{"a long line begun before the request", line.Plain{MaxReply: 20},
			script{ask("a"), long, holdEnds, ask("b"), long + "\n2\n"}, want("reply:2")},
		{"a long unsolicited line", finals, script{ask("a"), "!" + long + "\nOK\n"}, want("reply:OK")},
		{"a long final line", finals, script{ask("a"), "1\nERR " + long + "\n"}, want("bad")},
		{"too many lines", finals,
			script{ask("a"), strings.Repeat("1\n", 10) + "OK\n", ask("b"), "2\nOK\n"}, want("bad", "reply:2\nOK")},
	})
}

func TestAnUndeclaredEcho(t *testing.T) {
	a, b, p := ask("a?"), ask("b?"), line.Plain{Unsolicited: []string{"!"}}
	runTranscripts(t, []transcript{
		{"is learnt", p, script{a, "a?\r\n\r\n1\r\n", b, "b?\r\n", silence, "2\r\n"}, want("reply:1", "reply:2")},
		{"in capitals", p, script{a, "A?\n1\n", b, "B?\n2\n"}, want("reply:1", "reply:2")},
		{"in capitals, in SCPI", line.SCPI{}, script{a, "A?\n1\n", b, "B?\n2\n"}, want("reply:1", "reply:2")},
		{"alone it is the reply, and only the first waits", p, script{a, "a?\n", silence, b, "b?\n"}, want("reply:a?", "reply:b?")},
		{"a prompt is no answer", p, script{a, "a?\n> ", silence, b, "2\n"}, want("reply:a?", "reply:2")},
		{"nor is an unsolicited line", p, script{a, "a?\n!x\n", silence}, want("reply:a?", "unsolicited:!x")},
		{"nor is a duplicate", p, script{a, "a?\na?\n", silence}, want("reply:a?", "stray:a?")},
	})
}
