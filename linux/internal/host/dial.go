//go:build linux

package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/devsdk/devsdk/core"
)

// DialFunc makes a connection, as [net.Dialer.DialContext] does.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// dialled is the transport for connections that the user's function makes.
type dialled struct {
	network, address string
	settings         Settings
	closer           // of the present connection; the owner's
}

// dialOr returns the transport for s.Dial, or if there is none the usual one.
func (s Settings) dialOr(usual transport, network, address string) transport {
	if s.Dial == nil {
		return usual
	}
	return &dialled{network: network, address: address, settings: s}
}

func (d *dialled) open(p *port, deadline core.Time) {
	openOffOwner(p, time.Duration(deadline-Now()), d.connect, func(c connection, err error) {
		d.closer = c.closer
		p.openedWith(c, err)
	})
}

func (d *dialled) dial(ctx context.Context) (net.Conn, error) {
	switch conn, err := d.settings.Dial(ctx, d.network, d.address); {
	case err != nil:
		return nil, fmt.Errorf("Dial: %w", err) //nolint:staticcheck // the option's name
	case conn == nil:
		return nil, errors.New("the Dial function returned neither a connection nor an error")
	default:
		return conn, nil
	}
}

// connect dials, and takes over the result. It goes by the exact type: one that embeds
// a socket may buffer or encrypt, and its descriptor has other bytes.
func (d *dialled) connect(ctx context.Context) (connection, error) {
	dial := func() (net.Conn, error) { return d.dial(ctx) }
	conn, err := orAbandon(ctx, errConnectTimeout, dial, func(late net.Conn) { _ = late.Close() })
	if err != nil {
		return connection{}, err
	}
	switch c := conn.(type) {
	case *net.TCPConn:
		fd, err := detach(c)
		return connection{fd: fd, closer: tcp{Settings: d.settings}, isSocket: true}, err
	case *net.UnixConn:
		// The other addresses are for a stream, which the bridge makes of packets.
		if c.LocalAddr().Network() == "unix" || d.network == "unixpacket" {
			fd, err := detach(c)
			if err != nil {
				return connection{}, err
			}
			return connection{fd: fd, closer: unixSocket{}, isSocket: true, framing: framingOfSocket(fd)}, nil
		}
	}
	if d.network == "unixpacket" {
		return newBridge(conn, packets)
	}
	return newBridge(conn, stream)
}

// lostPacket reports whether the present connection was ended for a packet that was too long.
func (d *dialled) lostPacket() bool {
	b, ok := d.closer.(*bridge)
	return ok && b.cutShort.Load()
}

// detach closes conn, and returns another descriptor for its socket or file.
func detach(conn interface {
	io.Closer
	syscall.Conn
}) (fd int, err error) {
	defer conn.Close()
	failed := withFD(conn, func(own int) { fd, err = duplicate(own) })
	return fd, cmp.Or(failed, err)
}

// withFD calls f with conn's descriptor, which stays open meanwhile. It fails if conn is closed.
func withFD(conn syscall.Conn, f func(fd int)) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { f(int(fd)) })
}
