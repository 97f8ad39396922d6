//go:build linux

package linux_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// farEnd is the device's end of a link with messages.
type farEnd struct {
	net.Conn
	t *testing.T
}

func (f farEnd) receive() []byte {
	buf := make([]byte, 4096)
	n, err := f.Read(buf)
	require.NoError(f.t, err)
	return buf[:n]
}

func (f farEnd) send(messages ...[]byte) {
	for _, m := range messages {
		_, err := f.Write(m)
		require.NoError(f.t, err)
	}
}

// sendBuffer bounds a request on one of the pairs.
const sendBuffer = 64 << 10

// pairs makes a socket pair for each connect, and hands the test its far end.
type pairs chan net.Conn

func (p pairs) openFile(context.Context, string) (*os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_SNDBUF, sendBuffer)
	far, err := asConn(os.NewFile(uintptr(fds[1]), "far"))
	p <- far
	return os.NewFile(uintptr(fds[0]), "near"), err
}

func (p pairs) dial(ctx context.Context, _, path string) (net.Conn, error) {
	near, err := p.openFile(ctx, path)
	if err != nil {
		return nil, err
	}
	return asConn(near)
}

func (p pairs) next(t *testing.T) farEnd {
	far := testrig.Next(t, p)
	t.Cleanup(func() { _ = far.Close() })
	require.NoError(t, far.SetDeadline(time.Now().Add(testrig.Patience)))
	return farEnd{far, t}
}

func asConn(f *os.File) (net.Conn, error) {
	defer f.Close()
	return net.FileConn(f)
}

func openPair(t *testing.T, o linux.Options) (*linux.Device, farEnd) {
	p := make(pairs, 1)
	o.OpenFile, o.NoReconnect = p.openFile, true
	dev := testrig.Open(t, "file://pair", o)
	return dev, p.next(t)
}

// replyTo returns the frame that a loopback device gives to a request.
func replyTo(t *testing.T, requests ...[]byte) (replies [][]byte) {
	conn, err := net.Dial("unixpacket", strings.TrimPrefix(testrig.Serve(t, loopback.Options{Link: loopback.UnixPacket}).Address(), "unixpacket://"))
	require.NoError(t, err)
	defer conn.Close()
	for _, request := range requests {
		farEnd{conn, t}.send(request)
		replies = append(replies, farEnd{conn, t}.receive())
	}
	return replies
}

func TestEachCommandIsOneMessageAndAllArePipelined(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		p := make(pairs, 1)
		wrapped := func(ctx context.Context, network, path string) (net.Conn, error) {
			conn, err := p.dial(ctx, network, path)
			return struct{ net.Conn }{conn}, err
		}
		for address, o := range map[string]linux.Options{
			"file://pair":          {OpenFile: p.openFile},
			"unixpacket://pair":    {Dial: p.dial},
			"unixpacket://wrapped": {Dial: wrapped},
		} {
			o.Backend, o.ReplyTimeout, o.NoReconnect = b, long, true
			dev, in := testrig.Open(t, address, o), newInbox()
			far := p.next(t)
			release := stall(t, dev)
			for i := range 20 {
				submit(t, dev, sayTo(in, fmt.Sprintf("<command %02d>", i)))
			}
			release()
			var requests [][]byte
			for i := range 20 {
				requests = append(requests, far.receive())
				require.Equal(t, 1, bytes.Count(requests[i], []byte("<command")), address)
			}
			far.send(bytes.Join(replyTo(t, requests...), nil)) // but a message may hold several replies
			for i := range 20 {
				require.Equal(t, fmt.Sprintf("<command %02d>", i), string(in.last(t).Payload))
			}
		}
	})
}

func TestACutMessageIsNotJoinedToTheNext(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, far := openPair(t, linux.Options{Backend: b, Protocol: modbus.TCP{}, ReplyTimeout: long})
		in := newInbox()
		submit(t, dev, core.Command{Unit: 1, Payload: []byte{3, 0, 0, 0, 1}, Receiver: in})
		reply := slices.Concat(far.receive()[:4], []byte{0, 5, 1, 3, 2, 0xAB, 0xCD})
		far.send(reply[:len(reply)-2], nil, reply) // joined, the id would be read as the value
		require.Equal(t, []byte{3, 2, 0xAB, 0xCD}, in.last(t).Payload)
	})
}

func TestTheRestOfACutLineIsNoReply(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, far := openPair(t, linux.Options{Backend: b, Protocol: line.SCPI{Greeting: -1}, ReplyTimeout: 200 * time.Millisecond, Hold: time.Millisecond})
		in := newInbox()
		submit(t, dev, sayTo(in, "VOLT?"))
		far.receive()
		far.send([]byte("23"), []byte("0.1\n"))
		require.Error(t, in.last(t).Err)
	})
}

func TestTheRestOfACutLineIsNotUnsolicitedInput(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		heard := make(chan string, 8)
		_, far := openPair(t, linux.Options{
			Backend: b, Protocol: line.Plain{Unprompted: true, Greeting: -1},
			OnUnsolicited: func(_ *linux.Device, payload []byte) { heard <- string(payload) },
		})
		for _, message := range []string{"40", "06", "381\n1\n40", "06\n", "2\n\x00\x00", "3\n  ", "4\n"} {
			far.send([]byte(message))
		}
		for _, whole := range []string{"1", "2", "3", "4"} {
			require.Equal(t, whole, testrig.Next(t, heard))
		}
	})
}

func TestNoRequestIsWrittenInTheMiddleOfACutLine(t *testing.T) {
	const silence = 200 * time.Millisecond
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, far := openPair(t, linux.Options{Backend: b, Protocol: line.Plain{Silence: silence, Greeting: -1}})
		cutAt := time.Now()
		far.send([]byte("ALARM 2"))
		in := newInbox()
		submit(t, dev, sayTo(in, "VOLT?"))
		far.receive()
		require.GreaterOrEqual(t, time.Since(cutAt), silence, "the rest of the line would pass for the reply")
		far.send([]byte("230\n"))
		require.Equal(t, "230", string(in.last(t).Payload))
	})
}

func TestTheRestOfACutRTUFrameIsNoReply(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, far := openPair(t, linux.Options{Backend: b, Protocol: modbus.RTU{}, ReplyTimeout: 200 * time.Millisecond, Hold: time.Millisecond})
		in := newInbox()
		submit(t, dev, core.Command{Unit: 1, Payload: []byte{3, 0, 0, 0, 3}, Receiver: in})
		far.receive()
		exception := mbwire.AppendRTU(nil, 1, []byte{0x83, 2})
		reply := mbwire.AppendRTU(nil, 1, append([]byte{3, 6, 0}, exception...))
		far.send(reply[:4], reply[4:])
		require.Error(t, in.last(t).Err)
	})
}

func TestRepliesAreReadAfterThePeerHasClosed(t *testing.T) {
	const window = 8
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		// Beyond those that are answered, one command is left unread, and another is written too late.
		for commands := window - 1; commands <= window+1; commands++ {
			dev, far := openPair(t, linux.Options{Backend: b, Window: window, ReplyTimeout: long})
			in := newInbox()
			for i := range commands {
				submit(t, dev, sayTo(in, fmt.Sprint(i)))
			}
			var requests [][]byte
			for range window - 1 {
				requests = append(requests, far.receive())
			}
			replies := replyTo(t, requests...)
			release := stall(t, dev)
			far.send(replies...)
			require.NoError(t, far.Close())
			release()
			for i := range replies {
				require.Equal(t, fmt.Sprint(i), string(in.last(t).Payload), commands)
			}
		}
	})
}

func TestDialOnAUnixAddressJoinsMessagesIntoAStream(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		p, in := make(pairs, 1), newInbox()
		dev := testrig.Open(t, "unix://pair", linux.Options{Backend: b, Dial: p.dial, Protocol: line.SCPI{Greeting: -1}, NoReconnect: true})
		far := p.next(t)
		submit(t, dev, sayTo(in, "VOLT?"))
		far.receive()
		far.send([]byte("23"), []byte("0.1\n"))
		require.Equal(t, "230.1", string(in.last(t).Payload))
	})
}

// A HID report has a fixed size.
func TestPaddingAfterAReplyIsDropped(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, far := openPair(t, linux.Options{Backend: b, Protocol: line.SCPI{Greeting: -1}, ReplyTimeout: long})
		in := newInbox()
		for _, value := range []string{"230.1", "229.8", "231"} {
			submit(t, dev, sayTo(in, "VOLT?"))
			require.Equal(t, "VOLT?\n", string(far.receive()))
			report := make([]byte, 64)
			copy(report, value+"\n")
			far.send(report)
			require.Equal(t, value, string(in.last(t).Payload))
		}
	})
}

func TestAMessageThatOverfillsTheBufferFailsTheLink(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, far := openPair(t, linux.Options{Backend: b, Protocol: modbus.TCP{}, ReplyTimeout: long})
		in := newInbox()
		submit(t, dev, core.Command{Unit: 1, Payload: []byte{3, 0, 0, 0, 1}, Receiver: in})
		far.receive()
		far.send(make([]byte, 8<<10))
		require.ErrorContains(t, in.last(t).Err, "more than the protocol allows")
	})
}

func TestARequestThatFitsNoMessageFailsAloneAndUnsent(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, far := openPair(t, linux.Options{Backend: b, Protocol: line.SCPI{Greeting: -1}, ReplyTimeout: long})
		_, err := dev.Do(testrig.Context(t), say("DATA? "+strings.Repeat("7", 4*sendBuffer)), nil)
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorIs(t, err, unix.EMSGSIZE)
		failure, _ := errors.AsType[*core.Error](err)
		require.False(t, failure.MaybeSent)

		in := newInbox()
		submit(t, dev, sayTo(in, "VOLT?"))
		require.Equal(t, "VOLT?\n", string(far.receive()), "no reply is owed, so no fence goes first")
		far.send([]byte("230\n"))
		require.Equal(t, "230", string(in.last(t).Payload))
	})
}

func TestOpenFileIsCalledAgainAfterAHangUp(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		p := make(pairs, 1)
		dev := testrig.Open(t, "file://pair", linux.Options{Backend: b, OpenFile: p.openFile, MinBackoff: time.Millisecond})
		require.NoError(t, p.next(t).Close())
		far := p.next(t)
		require.NoError(t, dev.Close())
		_, err := far.Read(make([]byte, 1))
		require.ErrorContains(t, err, "EOF", "the driver has closed the file")
	})
	require.ErrorContains(t, linux.Check("unix:///plc", linux.Options{OpenFile: pairs(nil).openFile}), "needs a file:// address")
}

func TestEveryProtocolRunsOnMessages(t *testing.T) {
	read := core.Command{Unit: 1, Payload: []byte{3, 0, 0, 0, 1}}
	write := core.Command{Unit: 1, Payload: []byte{6, 0, 0, 0, 1}}
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		for _, c := range []struct {
			protocol proto.Protocol
			commands []core.Command
		}{
			{modbus.TCP{}, []core.Command{write, read}},
			{modbus.RTU{}, []core.Command{write, read}},
			{modbus.ASCII{}, []core.Command{write, read}},
			{line.SCPI{}, []core.Command{say("*IDN?"), say("*OPC?")}},
			{line.AT{}, []core.Command{say("AT"), say("ATI")}},
		} {
			peer := testrig.Serve(t, loopback.Options{Link: loopback.UnixPacket, Protocol: c.protocol})
			dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, Protocol: c.protocol, ReplyTimeout: testrig.Patience})
			for _, command := range c.commands {
				_, err := dev.Do(testrig.Context(t), command, nil)
				require.NoError(t, err, "%T", c.protocol)
			}
		}
	})
}

func TestACommandOnAPacketSocketAllocatesNothing(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{Link: loopback.UnixPacket}).Address(), linux.Options{Backend: b})
		ctx, c, dst := testrig.Context(t), say("payload"), make([]byte, 0, 16)
		testalloc.None(t, countedCalls, "Do", func() {
			if _, err := dev.Do(ctx, c, dst); err != nil {
				t.Fatal(err)
			}
		})
	})
}
