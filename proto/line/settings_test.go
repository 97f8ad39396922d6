package line_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

func command(payload string) core.Command { return core.Command{Payload: []byte(payload)} }

func TestRefusedCommands(t *testing.T) {
	for _, c := range []struct {
		protocol proto.Protocol
		command  core.Command
		why      string
	}{
		{line.Plain{}, command("a\nb"), "two commands"},
		{line.Plain{Terminator: "\r\n"}, command("a\n"), "two commands"},
		{line.Plain{Terminator: ";;"}, command("a;"), "two commands"},
		{line.Plain{MaxCommand: 2}, command("abc"), "MaxCommand, which is 2"},
		{line.Plain{}, core.Command{Body: []byte{}}, "body"},
		{line.SCPI{}, core.Command{Body: []byte{}}, "body"},
		{line.SCPI{MaxCommand: 2}, command("abc"), "MaxCommand, which is 2"},
		{line.SCPI{}, command("*IDN?\n"), "two commands"},
		{line.SCPI{}, command("A \"\n\""), "two commands"},
		{line.SCPI{}, command("A #11a\nB"), "two commands"},
		{line.SCPI{}, command("A #15ab"), "3 bytes before"},
		{line.SCPI{}, command("A #31"), "inside the length"},
		{line.SCPI{}, command("A #0ab"), "indefinite"},
		{line.SCPI{}, command(`A "b;C?`), "no closing"},
		{line.SCPI{}, core.Command{Payload: []byte("A?"), NoReply: true}, "NoReply"},
		{line.AT{}, command("AT\rAT"), "two commands"},
		{line.AT{}, command(" "), "blank"},
		{line.AT{}, core.Command{Payload: []byte("AT"), NoReply: true}, "NoReply"},
		{line.AT{}, core.Command{Payload: []byte("AT"), Body: []byte("a\x1a")}, "at byte 1"},
		{line.AT{}, core.Command{Payload: []byte("AT"), Body: []byte("\x1b")}, "at byte 0"},
		{line.AT{}, core.Command{Payload: []byte("AT+CIPSEND=0,5"), Body: []byte("ab")}, "announces 5 bytes, and its body has 2"},
		{line.AT{Terminator: line.None}, core.Command{Payload: []byte("AT"), Body: []byte("a")}, "body"},
		{line.Plain{Prompt: ">", EmptyReplies: true}, core.Command{NoReply: true}, "NoReply"},
		{line.AT{MaxCommand: 3}, core.Command{Payload: []byte("AT"), Body: []byte("ab")}, "MaxCommand, which is 3"},
	} {
		_, err := c.protocol.Check(c.command)
		require.ErrorIs(t, err, core.ErrInvalid, "%q", c.command.Payload)
		require.ErrorContains(t, err, c.why)
	}
}

func TestRefusedSettings(t *testing.T) {
	for _, p := range []proto.Protocol{
		line.Plain{MaxReply: -1}, line.SCPI{MaxCommand: 1 << 30}, line.Plain{Terminator: long},
		line.Plain{Finals: []string{""}}, line.SCPI{Unsolicited: []string{" a"}},
		line.AT{Failures: []string{"a\n"}}, line.AT{TwoLine: []string{long}},
		line.AT{ReplyTerminator: ";"}, line.SCPI{ReplyTerminator: long}, line.Plain{Silence: -1}, line.Plain{Prompt: " "},
		line.Plain{Terminator: line.None, Finals: []string{"OK"}},
		line.AT{Counted: []string{""}}, line.AT{Counted: []string{"<len>:<data>"}}, line.AT{Counted: []string{"+X: <len>"}},
		line.AT{Counted: []string{"+X: <len><data>"}}, line.AT{Counted: []string{"+X:<data>,<len>"}},
		line.AT{Counted: []string{"AT+X=<len>,<data>"}},
	} {
		_, err := p.Traits(proto.Medium{})
		require.ErrorIs(t, err, core.ErrInvalid, "%+v", p)
	}
}

func TestEncode(t *testing.T) {
	for encoded, p := range map[string]proto.Protocol{
		"-a\n": line.Plain{}, "-a\r\n": line.SCPI{Terminator: "\r\n"}, "-a\r": line.AT{},
		"-a": line.Plain{Terminator: line.None}, "-a\n\r": line.AT{Terminator: "\n\r"},
		"-a;": line.Plain{Terminator: ";", ReplyTerminator: "\n"},
	} {
		out, _ := p.NewCodec().Encode([]byte("-"), &proto.Request{Payload: []byte("a"), Body: []byte("b")})
		require.Equal(t, encoded, string(out))
	}
}
