//go:build linux

package field

import (
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// datagrams is the far end of a UDP link. Like a serial server, it reads requests
// as a stream, and sends each write to whoever asked last.
type datagrams struct {
	*net.UDPConn
	buf, unread []byte
	asker       atomic.Uint32 // its port
}

func overUDP(d dialect) dialect {
	d.name, d.place = d.name+"-udp", (*bench).listenUDP
	return d
}

func (b *bench) listenUDP() {
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(local(0)))
	require.NoError(b, err)
	b.far, b.address = &datagrams{UDPConn: conn, buf: make([]byte, 1<<16)}, "udp://"+conn.LocalAddr().String()
	b.bePatient()
}

func local(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
}

func (d *datagrams) Read(p []byte) (int, error) {
	if len(d.unread) == 0 {
		n, from, err := d.ReadFromUDPAddrPort(d.buf)
		if err != nil {
			return 0, err
		}
		d.unread = d.buf[:n]
		d.asker.Store(uint32(from.Port()))
	}
	n := copy(p, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}

func (d *datagrams) Write(p []byte) (int, error) {
	return d.WriteToUDPAddrPort(p, local(uint16(d.asker.Load())))
}

// asker returns the source port of the latest request.
func (b *bench) asker() uint16 { return uint16(b.far.(*datagrams).asker.Load()) }

// sendTo sends a datagram to one of the driver's source ports.
func (b *bench) sendTo(port uint16, s string) {
	b.Helper()
	_, err := b.far.(*datagrams).WriteToUDPAddrPort([]byte(s), local(port))
	require.NoError(b, err)
}
