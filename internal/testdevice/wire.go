//go:build linux

package testdevice

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/proto/modbus"
)

func (d *Device) openPTY(t testing.TB) {
	pair, err := pty.Open()
	require.NoError(t, err)
	d.address = pair.Path
	d.running.Go(func() { d.talk(pair) })
}

func (d *Device) listen(t testing.TB) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	d.address = listener.Addr().String()
	context.AfterFunc(d.ctx, func() { listener.Close() })
	d.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			d.running.Go(func() { d.talk(conn) })
		}
	})
}

// talk reads a connection until it or the test ends.
func (d *Device) talk(conn io.ReadWriteCloser) {
	defer conn.Close()
	stop := context.AfterFunc(d.ctx, func() { conn.Close() })
	defer stop()
	d.connected(conn)
	var in []byte
	buffer := make([]byte, 512)
	for {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		if d.options.Echo {
			d.send(buffer[:n])
		}
		in = d.hearAll(append(in, buffer[:n]...))
	}
}

func (d *Device) connected(conn io.Writer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wire = conn
	if d.options.Greeting != "" {
		d.enqueue(func() {
			d.sleep(d.options.GreetAfter)
			d.send([]byte(d.options.Greeting))
		})
	}
}

// hearAll takes the whole requests from in, and returns the rest.
func (d *Device) hearAll(in []byte) []byte {
	for {
		n, r := d.dialect.next(in)
		if n == 0 {
			return in
		}
		if len(r.payload) > 0 {
			r.payload = bytes.Clone(r.payload)
			d.hear(r)
		}
		in = in[n:]
	}
}

func (d *Device) send(data []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.write(data)
}

// write needs the lock. What is sent while nobody is connected is lost, as on a real line.
func (d *Device) write(data []byte) { _, _ = d.wire.Write(data) }

// passThroughConverter notes a request's id, and starts the converter's wait for its
// answer. It needs the lock.
func (d *Device) passThroughConverter(r request) {
	d.newest = r
	d.stopGivingUp()
	if d.options.GiveUpAfter == 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(d.options.GiveUpAfter, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.giveUp == timer { // or else it was stopped while it waited for the lock
			d.write(d.dialect.frame(r, exception(r.payload, modbus.GatewayTargetFailed)))
		}
	})
	d.giveUp = timer
}

// stopGivingUp needs the lock.
func (d *Device) stopGivingUp() {
	if d.giveUp != nil {
		d.giveUp.Stop()
		d.giveUp = nil
	}
}
