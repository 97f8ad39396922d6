package line_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

func TestNoAllocation(t *testing.T) {
	sms := core.Command{Payload: []byte("AT+CMGS=1"), Body: []byte("OK")}
	for _, c := range []struct {
		protocol proto.Protocol
		command  core.Command
		input    string
	}{
		{line.Plain{Echo: true, Finals: []string{"OK"}, Unsolicited: []string{"!"}}, command("a"), "a\n1\n!\nOK\n"},
		{line.Plain{MaxReply: 20}, command("a"), long + "\n"},
		{line.SCPI{}, command("A #11a;B?"), ":B #13a\nb"},
		{line.Plain{Prompt: ">"}, command("a"), "\xff\xfb\x031\n2\n> "},
		{line.Plain{Terminator: line.None}, command("a"), "1"},
		{line.SCPI{}, command("A?"), "#A\x00\x01\n\n"},
		{telit, core.Command{Payload: []byte("AT#SSENDEXT=1,1"), Body: []byte("a")}, "> a+IPD,1:a" + says("0, SEND OK")},
		{telit, command("AT#SRECV=1,1"), says("#SRECV: 1,1\r\n\n", "+X: 1\r\n\x01", "+CUSD: 0,\"a\r\nb\",15", "OK")},
		{line.AT{}, command("AT+CIFSR"), says("10.0.0.1")},
		{line.AT{}, sms, "AT+CMGS=1\r\r\n> OK" + says("+CMT: 1\r\na", "+CMGS: 1", "OK")},
	} {
		codec, w := c.protocol.NewCodec(), &wire{silent: true}
		w.owed = &proto.Request{Payload: c.command.Payload, Body: c.command.Body}
		var buf []byte
		var m proto.Message
		calls, replies := 0, 0
		testalloc.None(t, 1000, fmt.Sprintf("%T", c.protocol), func() {
			calls++
			_, _ = c.protocol.Check(c.command)
			buf, _ = codec.Encode(buf[:0], w.owed)
			buf = append(buf[:0], c.input...)
			for in, n := buf, 1; len(in) > 0 && n > 0; in = in[n:] {
				m = proto.Message{}
				if n = codec.Decode(in, w, &m); m.Kind == proto.Reply {
					replies++
				}
			}
		})
		require.Equal(t, calls, replies)
	}
}

func TestBlocksDoNotAllocate(t *testing.T) {
	var buf, data []byte
	testalloc.None(t, 1000, "a block", func() {
		buf = line.AppendBlock(buf[:0], []byte("hello"))
		data, _, _ = line.ParseBlock(buf)
	})
	require.Equal(t, "hello", string(data))
}

// A terminator planted behind the decoder is found only by one that goes back,
// which would make a line that arrives byte by byte cost quadratic time.
func TestNoByteIsScannedTwice(t *testing.T) {
	for _, p := range []proto.Protocol{line.Plain{}, line.SCPI{}, line.AT{}} {
		codec, in := p.NewCodec(), bytes.Repeat([]byte("x"), 100)
		require.Zero(t, codec.Decode(in[:99], &wire{}, &proto.Message{}))
		in[50] = '\n'
		require.Zero(t, codec.Decode(in, &wire{}, &proto.Message{}), "%T", p)
	}
}

func TestClientDoesNotAllocate(t *testing.T) {
	client, ctx := line.NewClient(&instrument{want("1.5")}), t.Context()
	var reply []byte
	testalloc.None(t, 1000, "a write and a query", func() {
		_ = client.Write(ctx, "VOLT 1.5")
		reply, _ = client.AppendQuery(ctx, reply[:0], "VOLT?")
	})
	require.Equal(t, "1.5", string(reply))
}
