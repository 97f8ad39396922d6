//go:build linux

package field

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/devsdk/devsdk/internal/testcert"
	"github.com/devsdk/devsdk/linux"
)

// carrier is a way to reach the bench's TCP server. It changes the bench's address,
// and says how the far end takes a connection and how the driver makes one.
type carrier struct {
	name  string
	setUp func(*bench)
}

var (
	viaTLS = carrier{"tls", func(b *bench) {
		ca := testcert.NewCA(b, "site")
		config := ca.Server(b)
		b.address = "tls://" + b.address + ca.Keys(ca.Issue(b))
		b.layer = func(conn net.Conn) (net.Conn, error) {
			server := tls.Server(conn, config)
			return server, server.Handshake()
		}
	}}
	viaTelnet = carrier{"telnet", func(b *bench) {
		b.address, b.layer = "telnet://"+b.address, telnetServer(telnetOffers, telnetAssent)
	}}
	viaRFC2217 = carrier{"rfc2217", func(b *bench) {
		b.address = "rfc2217://" + b.address + "?baud=115200"
		b.layer = telnetServer(telnetOffers+"\xff\xfb\x2c", telnetAssent+"\xff\xfd\x2c", lineAt115200(0), lineAt115200(100))
	}}
	viaDial   = carrier{"dial", func(b *bench) { b.dial = new(net.Dialer).DialContext }}
	viaBridge = carrier{"bridge", func(b *bench) {
		b.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return struct{ net.Conn }{conn}, err
		}
	}}
	viaBridgedTLS = carrier{"bridged-tls", func(b *bench) {
		viaTLS.setUp(b)
		viaBridge.setUp(b)
	}}

	withDescriptor = []carrier{viaTLS, viaTelnet, viaRFC2217, viaDial}
	carriers       = append([]carrier{viaBridge, viaBridgedTLS}, withDescriptor...)
)

// over returns each dialect on each carrier.
func over(carriers []carrier, dialects ...dialect) (all []dialect) {
	for _, c := range carriers {
		for _, d := range dialects {
			all = append(all, d.via(c))
		}
	}
	return all
}

func (d dialect) via(c carrier) dialect {
	d.name, d.carry = d.name+"-"+c.name, c.setUp
	return d
}

// carriage is what a carrier has set up. Either may be nil.
type carriage struct {
	layer func(net.Conn) (net.Conn, error)
	dial  func(ctx context.Context, network, address string) (net.Conn, error)
}

func (c carriage) options(o linux.Options) linux.Options {
	o.Dial = c.dial
	return o
}

// serve returns the device's end of a connection that has been accepted.
func (c carriage) serve(conn net.Conn) (net.Conn, error) {
	if c.layer == nil {
		return conn, nil
	}
	below := &valve{TCPConn: conn.(*net.TCPConn)}
	above, err := c.layer(below)
	if err != nil {
		conn.Close()
	}
	return layered{above, below}, err
}

// layered is a far end that has a layer.
type layered struct {
	net.Conn
	socket *valve
}

func (l layered) SyscallConn() (syscall.RawConn, error) { return l.socket.SyscallConn() }

// valve is a socket whose output can be caught, to be sent in other pieces.
type valve struct {
	*net.TCPConn
	mu     sync.Mutex
	caught *bytes.Buffer
}

func (v *valve) Write(p []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.caught != nil {
		return v.caught.Write(p)
	}
	return v.TCPConn.Write(p)
}

func (v *valve) catch(into *bytes.Buffer) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.caught = into
}

// encoded returns what the layer makes of s, which the test must then send raw.
func (b *bench) encoded(s string) string {
	var out bytes.Buffer
	socket := b.far.(layered).socket
	socket.catch(&out)
	defer socket.catch(nil)
	b.send(s)
	return out.String()
}

// raw returns the bench as it is below the layer.
func (b *bench) raw() *bench { return &bench{T: b.T, far: b.far.(layered).socket} }

// WILL and DO, for binary mode and for doing without go-ahead.
const (
	telnetOffers = "\xff\xfb\x00\xff\xfd\x00\xff\xfb\x03\xff\xfd\x03"
	telnetAssent = "\xff\xfd\x00\xff\xfb\x00\xff\xfd\x03\xff\xfb\x03"
)

func comPort(command byte, value string) string {
	return "\xff\xfa\x2c" + string([]byte{command}) + value + "\xff\xf0"
}

// lineAt115200 is the commands for 8N1 without flow control, or plus 100 their answers.
func lineAt115200(plus byte) string {
	return comPort(plus+1, "\x00\x01\xc2\x00") + comPort(plus+2, "\x08") + comPort(plus+3, "\x01") + comPort(plus+4, "\x01") + comPort(plus+5, "\x01")
}

// telnetServer negotiates by a script of what to hear and what to say in turn.
func telnetServer(script ...string) func(net.Conn) (net.Conn, error) {
	return func(conn net.Conn) (net.Conn, error) {
		for turn := range slices.Chunk(script, 2) {
			heard := make([]byte, len(turn[0]))
			if _, err := io.ReadFull(conn, heard); err != nil {
				return nil, err
			}
			if string(heard) != turn[0] {
				return nil, fmt.Errorf("heard % x, not % x", heard, turn[0])
			}
			if _, err := io.WriteString(conn, turn[1]); err != nil {
				return nil, err
			}
		}
		return &telnetConn{Conn: conn, in: bufio.NewReader(conn)}, nil
	}
}

// telnetConn escapes ff, and expects no command.
type telnetConn struct {
	net.Conn
	in  *bufio.Reader
	out []byte
}

func (c *telnetConn) Read(p []byte) (int, error) {
	var err error
	if p[0], err = c.in.ReadByte(); err != nil {
		return 0, err
	}
	if p[0] == 0xff {
		if second, err := c.in.ReadByte(); err != nil || second != 0xff {
			return 0, errors.Join(errors.New("a lone ff"), err)
		}
	}
	return 1, nil
}

func (c *telnetConn) Write(p []byte) (int, error) {
	c.out = c.out[:0]
	for _, b := range p {
		if c.out = append(c.out, b); b == 0xff {
			c.out = append(c.out, b)
		}
	}
	_, err := c.Conn.Write(c.out)
	return len(p), err
}
