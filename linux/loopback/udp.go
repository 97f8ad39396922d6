//go:build linux

package loopback

import (
	"io"
	"net"
	"net/netip"
	"sync"
)

// udpSocket is one connection for all clients. It writes to whoever asked last.
type udpSocket struct {
	*net.UDPConn

	mu    sync.Mutex
	asker netip.AddrPort
}

// listenUDP puts the device at its address. The caller holds d.mu.
func (d *Device) listenUDP() error {
	socket, err := net.ListenPacket("udp", d.address.HostPort())
	if err != nil {
		return err
	}
	if d.address.Port == 0 {
		d.address.Port = socket.LocalAddr().(*net.UDPAddr).AddrPort().Port()
	}
	d.adopt(&udpSocket{UDPConn: socket.(*net.UDPConn)})
	return nil
}

// serve answers each datagram by itself. With no connection to end, hanging up only
// loses the reply.
func (s *udpSocket) serve(c *conn) {
	for in := make([]byte, 1<<16); ; c.over = false {
		n, from, err := s.ReadFromUDPAddrPort(in)
		if err != nil {
			return
		}
		s.mu.Lock()
		s.asker = from
		s.mu.Unlock()
		c.answerPacket(in[:n])
	}
}

func (s *udpSocket) Write(b []byte) (int, error) { return s.latest().Write(b) }

func (s *udpSocket) latest() udpClient {
	s.mu.Lock()
	defer s.mu.Unlock()
	return udpClient{s.UDPConn, s.asker}
}

type udpClient struct {
	socket  *net.UDPConn
	address netip.AddrPort
}

func (c udpClient) Write(b []byte) (int, error) { return c.socket.WriteToUDPAddrPort(b, c.address) }

// client returns where the reply to the present request goes, however late.
func (c *conn) client() io.Writer {
	if s, ok := c.stream.(*udpSocket); ok {
		return s.latest()
	}
	return c.stream
}
