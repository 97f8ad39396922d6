//go:build linux

package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// DialFunc makes a connection, as [net.Dialer.DialContext] does.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// dialled is the transport for connections that the user's function makes.
type dialled struct {
	network, address string
	settings         Settings
	closer           // of the present connection; the owner's
}

// connection is a descriptor that stands for what the user's function made.
type connection struct {
	fd     int
	closer closer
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
		if err == nil {
			d.closer, p.isSocket = c.closer, true
			err = p.adopt(c.fd)
		}
		if t, isTCP := c.closer.(tcp); isTCP && err == nil {
			err = t.connected(p)
		}
		if p.closing {
			err = backend.ErrInterrupted
		}
		p.opened(err)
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
		return connection{fd, tcp{Settings: d.settings}}, err
	case *net.UnixConn:
		if c.LocalAddr().Network() == "unix" { // a stream
			fd, err := detach(c)
			return connection{fd, unixSocket{}}, err
		}
	}
	return newBridge(conn)
}

// lostPacket reports whether the present connection was ended for a packet that was too long.
func (d *dialled) lostPacket() bool {
	b, ok := d.closer.(*bridge)
	return ok && b.cutShort.Load()
}

// detach closes conn, and returns another descriptor for its socket.
func detach(conn interface {
	net.Conn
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
