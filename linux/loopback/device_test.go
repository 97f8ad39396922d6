//go:build linux

package loopback_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestEveryProtocolOnEveryLink(t *testing.T) {
	for name, e := range exchanges {
		for _, link := range links {
			t.Run(name+"/"+string(link), func(t *testing.T) {
				d := start(t, loopback.Options{Protocol: e.protocol, Link: link})
				for range 2 {
					c := dial(t, d)
					c.ask(e.request+e.request, e.reply+e.reply)
					require.NoError(t, c.Close())
				}
			})
		}
	}
}

func TestGivenAddresses(t *testing.T) {
	dir := t.TempDir()
	for typed, prefix := range map[string]string{
		":0":                    "tcp://127.0.0.1:",
		"TCP://127.0.0.1:0":     "tcp://127.0.0.1:",
		"unix:" + dir + "/s":    "unix://" + dir + "/s",
		dir + "/tty?baud=19200": "serial://" + dir + "/tty?baud=19200",
	} {
		d := start(t, loopback.Options{Address: typed})
		require.True(t, strings.HasPrefix(d.Address(), prefix), d.Address())
		dial(t, d).ask(framed(1, "a"), framed(1, "a"))
	}
}

func TestATakenPathIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "taken")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err := loopback.Start(loopback.Options{Address: path})
	require.ErrorIs(t, err, fs.ErrExist)
	_, err = loopback.Start(loopback.Options{Address: "unix://" + path})
	require.ErrorContains(t, err, "in use")
	require.FileExists(t, path)
}

func TestBadOptions(t *testing.T) {
	type other struct{ proto.Protocol }
	for message, o := range map[string]loopback.Options{
		"not unix, unixpacket, tcp":        {Link: "usb"},
		"not on a pty link":                {Link: loopback.PTY, Address: ":0"},
		"unknown scheme":                   {Address: "sctp://127.0.0.1:1"},
		"late=2 is not":                    {Faults: loopback.Faults{Late: 2}},
		"negative":                         {LateBy: -1},
		"not loopback_test.":               {Protocol: other{}},
		"needs a Protocol":                 {NewResponder: newOptical},
		"commands that have no terminator": {Protocol: line.SCPI{Terminator: line.None}},
		"a modem that has no terminator":   {Protocol: line.AT{ReplyTerminator: line.None}},
		"counted data":                     {Protocol: line.AT{Counted: []string{"AT+SEND=<len>"}}},
	} {
		_, err := loopback.Start(o)
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorContains(t, err, message)
	}
}

func TestVanishAndReturn(t *testing.T) {
	for _, link := range links {
		d := start(t, loopback.Options{Protocol: line.SCPI{}, Link: link})
		c, at := dial(t, d), d.Address()
		c.ask("VOLT 5;VOLT?\n", "5\n")
		d.Vanish()
		d.Vanish()
		c.expectHangUp()
		_, err := open(d)
		require.Error(t, err)

		require.NoError(t, d.Return())
		require.NoError(t, d.Return())
		require.Equal(t, at, d.Address())
		dial(t, d).ask("VOLT?\n", "5\n")
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	count := func(dir string) int {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		return len(entries)
	}
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	require.NoError(t, start(t, loopback.Options{}).Close()) // the poller's descriptors now exist
	before := count("/proc/self/fd")
	for _, link := range links {
		for _, e := range exchanges {
			seen := make(chan struct{})
			d := start(t, loopback.Options{Protocol: e.protocol, Link: link, Handler: func(loopback.Request) loopback.Response {
				close(seen)
				return loopback.Response{Delay: time.Hour}
			}})
			c := dial(t, d)
			c.send(e.request)
			<-seen
			require.NoError(t, d.Close())
			require.NoError(t, c.Close())
			require.ErrorIs(t, d.Return(), core.ErrClosed)
		}
	}
	require.Equal(t, before, count("/proc/self/fd"))
	require.Zero(t, count(dir))
}

func TestManyConnections(t *testing.T) {
	d := start(t, loopback.Options{})
	clients := make([]client, 2500)
	for i := range clients {
		clients[i] = dial(t, d)
		clients[i].ask(framed(1, "a"), framed(1, "a"))
	}
	for i, c := range clients {
		c.ask(framed(uint64(i), "b"), framed(uint64(i), "b"))
	}
}

func TestHandler(t *testing.T) {
	c := dial(t, start(t, loopback.Options{Handler: func(r loopback.Request) loopback.Response {
		return map[string]loopback.Response{
			"reply":  {Payload: []byte("scripted")},
			"empty":  {Payload: []byte{}},
			"huge":   {Payload: make([]byte, 4097)},
			"silent": {Silent: true},
			"never":  {Delay: time.Hour},
			"slow":   {Delay: time.Millisecond},
			"bye":    {HangUp: true},
		}[string(r.Payload)]
	}}))
	c.ask(framed(1, "reply")+framed(2, "empty"), framed(1, "scripted")+framed(2, ""))
	for _, payload := range []string{"reply", "echo"} {
		c.send(string(framewire.Append(nil, framewire.NoReply, ticket(3), []byte(payload))))
	}
	c.ask(framed(4, "silent")+framed(5, "huge")+"noise"+framed(6, "never")+framed(7, "slow"), framed(7, "slow"))
	c.ask(framed(8, "echo")+framed(9, "bye")+framed(10, "echo"), framed(8, "echo"))
	c.expectHangUp()
}

func TestPush(t *testing.T) {
	for name, want := range map[string]string{
		"frame": string(framewire.Append(nil, framewire.Unsolicited, core.Ticket{}, []byte("RING"))),
		"line":  "RING\r\n",
		"at":    "\r\nRING\r\n",
	} {
		d := start(t, loopback.Options{Protocol: exchanges[name].protocol})
		pushed := make(chan error)
		go func() { pushed <- d.Push(t.Context(), []byte("RING")) }()
		dial(t, d).expect(want)
		require.NoError(t, <-pushed)
	}
}

func TestPushFails(t *testing.T) {
	briefly := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	require.ErrorIs(t, start(t, loopback.Options{Protocol: modbus.TCP{}}).Push(briefly(), nil), core.ErrInvalid)
	unread := start(t, loopback.Options{Protocol: line.Plain{}, Link: loopback.PTY})
	require.ErrorIs(t, unread.Push(briefly(), make([]byte, 1<<20)), context.DeadlineExceeded)

	d := start(t, loopback.Options{})
	require.ErrorIs(t, d.Push(briefly(), make([]byte, 4097)), core.ErrInvalid)
	require.ErrorIs(t, d.Push(briefly(), nil), context.DeadlineExceeded)
	require.NoError(t, d.Close())
	require.ErrorIs(t, d.Push(t.Context(), nil), core.ErrClosed)
}

// batch returns a function that exchanges depth requests and their replies.
func batch(t testing.TB, name string, depth int) func() {
	e := exchanges[name]
	c := dial(t, start(t, loopback.Options{Protocol: e.protocol}))
	requests, replies := []byte(strings.Repeat(e.request, depth)), make([]byte, depth*len(e.reply))
	return func() {
		if _, err := c.Write(requests); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadFull(c.stream, replies); err != nil {
			t.Fatal(err)
		}
	}
}

var lean = []string{"frame", "tcp", "rtu", "ascii", "line"}

func TestNoAllocation(t *testing.T) {
	for _, name := range lean {
		testalloc.None(t, 200, name, batch(t, name, 64))
	}
}

func TestOneReadIsAnsweredInOneWrite(t *testing.T) {
	c := dial(t, start(t, loopback.Options{}))
	requests := strings.Repeat(framed(1, "ping"), 32)
	c.send(requests)
	n, err := c.Read(make([]byte, 4096))
	require.NoError(t, err)
	require.Len(t, requests, n)
}

func BenchmarkBatchOf64(b *testing.B) {
	for _, name := range lean {
		b.Run(name, func(b *testing.B) {
			for exchange := batch(b, name, 64); b.Loop(); {
				exchange()
			}
		})
	}
}
