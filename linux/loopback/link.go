//go:build linux

package loopback

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/linux/internal/virtual"
)

const (
	localhost = "127.0.0.1"

	// acceptPause is the wait after a failed accept, as when descriptors run out.
	acceptPause = 10 * time.Millisecond
)

var kinds = map[Link]address.Kind{Unix: address.Unix, UnixPacket: address.UnixPacket, TCP: address.TCP, UDP: address.UDP, PTY: address.Serial}

// place decides on the device's address.
func (d *Device) place(link Link, typed string) (err error) {
	link = Link(strings.ToLower(strings.TrimSpace(string(link))))
	kind, ok := kinds[cmp.Or(link, Unix)]
	if !ok {
		return invalid("link %q is not unix, unixpacket, tcp, udp or pty", link)
	}
	if typed == "" {
		if typed, err = d.freshAddress(kind); err != nil {
			return err
		}
	}
	d.address, err = address.ParseListen(typed)
	if err != nil {
		return err
	}
	if !slices.Contains(slices.Collect(maps.Values(kinds)), d.address.Kind) {
		return invalid("address %q is not on a unix, unixpacket, tcp, udp or pty link", typed)
	}
	if link != "" && d.address.Kind != kind {
		return invalid("address %q is not on a %s link", typed, link)
	}
	if d.address.Kind == address.TCP || d.address.Kind == address.UDP {
		d.address.Host = cmp.Or(d.address.Host, localhost)
	}
	return nil
}

func (d *Device) freshAddress(kind address.Kind) (s string, err error) {
	switch {
	case d.bubble != virtual.Outside:
		return freshVirtualAddress(kind), nil
	case kind == address.TCP:
		return "tcp://:0", nil
	case kind == address.UDP:
		return "udp://:0", nil
	}
	d.dir, err = os.MkdirTemp("", "devsdk-")
	if kind == address.Serial {
		return "serial://" + filepath.Join(d.dir, "tty"), err
	}
	return address.Address{Kind: kind, Path: filepath.Join(d.dir, "socket")}.String(), err
}

// appear puts the device at its address. The caller holds d.mu.
func (d *Device) appear() (err error) {
	switch kind := d.address.Kind; {
	case d.bubble != virtual.Outside:
		err = d.appearInBubble()
	case kind == address.TCP:
		err = d.listen("tcp", d.address.HostPort())
	case kind == address.UDP:
		err = d.listenUDP()
	case kind == address.Unix:
		err = d.listen("unix", d.address.Path)
	case kind == address.UnixPacket:
		err = d.listen("unixpacket", d.address.Path)
	default:
		err = d.plug()
	}
	d.present = err == nil
	return err
}

// disappear undoes appear. The caller holds d.mu.
func (d *Device) disappear() {
	// The address goes first, so that a client that reconnects finds nothing.
	if d.present {
		d.leaveAddress()
	}
	d.listener, d.present = nil, false
	for c := range d.conns {
		d.drop(c)
	}
}

// leaveAddress is for a device that is present. The caller holds d.mu.
func (d *Device) leaveAddress() {
	switch {
	case d.bubble != virtual.Outside:
		d.bubble.Leave(d.address)
	case d.listener != nil:
		d.listener.Close()
	case d.address.Kind == address.Serial:
		os.Remove(d.address.Path)
	}
}

func (d *Device) listen(network, at string) error {
	l, err := net.Listen(network, at)
	if err != nil {
		return err
	}
	if tcp, ok := l.Addr().(*net.TCPAddr); ok && d.address.Port == 0 {
		d.address.Port = uint16(tcp.Port)
	}
	d.listener = l
	d.running.Go(func() { d.accept(l) })
	return nil
}

func (d *Device) accept(l net.Listener) {
	for {
		socket, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		d.mu.Lock()
		if d.listener == l {
			d.adopt(socket)
		} else {
			socket.Close()
		}
		d.mu.Unlock()
	}
}

// plug makes a pty and links the address to it. The caller holds d.mu.
func (d *Device) plug() error {
	pair, err := pty.Open()
	if err != nil {
		return err
	}
	if err := os.Symlink(pair.Path, d.address.Path); err != nil {
		pair.Close()
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%q: %w: give a free path, which will link to a new pty", d.address.Path, fs.ErrExist)
		}
		return err
	}
	d.adopt(pair)
	return nil
}

// adopt starts serving a connection. The caller holds d.mu.
func (d *Device) adopt(stream io.ReadWriteCloser) {
	c := newConn(d, stream, d.adopted)
	d.adopted++
	d.conns[c] = struct{}{}
	d.changed.Broadcast()
	d.running.Go(c.serve)
}

// drop ends a connection. The caller holds d.mu.
func (d *Device) drop(c *conn) {
	delete(d.conns, c)
	close(c.done)
	c.stream.Close()
}

// hangUp ends the connection, if nothing else has.
func (c *conn) hangUp() {
	d := c.device
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, open := d.conns[c]; !open || d.address.Kind == address.UDP {
		return
	}
	if d.address.Kind == address.Serial {
		// A pty can hang up only by ceasing to exist, so its successor is put in
		// place first. If that fails the device has vanished, and Return says why.
		d.leaveAddress()
		_ = d.appear()
	}
	d.drop(c)
}
