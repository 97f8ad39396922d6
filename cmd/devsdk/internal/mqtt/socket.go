//go:build linux

package mqtt

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
)

// socket is a buffered connection for paho, which would otherwise make several system calls
// for each packet. Paho locks a connection that is a [sync.Locker] while it writes a packet.
type socket struct {
	net.Conn
	tcp net.Conn // beneath TLS, if there is any
	in  *bufio.Reader

	batching atomic.Bool
	mu       sync.Mutex
	out      *bufio.Writer
}

func dial(ctx context.Context, s *settings) (*socket, error) {
	config, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", s.hostPort())
	if err != nil {
		return nil, err
	}
	conn := tcp
	if config != nil {
		secured := tls.Client(tcp, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			tcp.Close()
			return nil, about("the TLS handshake", err)
		}
		conn = secured
	}
	return &socket{Conn: conn, tcp: tcp, in: bufio.NewReader(conn), out: bufio.NewWriterSize(conn, 16<<10)}, nil
}

func (s *socket) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *socket) Write(p []byte) (int, error) { return s.out.Write(p) }

// Close sends no TLS alert, which could wait for the broker. MQTT has its own last packet.
func (s *socket) Close() error { return s.tcp.Close() }

func (s *socket) Lock() { s.mu.Lock() }

// Unlock sends the packet, unless it is part of a batch. Paho learns of a failure from its reads.
func (s *socket) Unlock() {
	defer s.mu.Unlock()
	if !s.batching.Load() && s.out.Flush() != nil {
		s.Close()
	}
}

// batch keeps packets in the buffer until it is full, or until flush.
func (s *socket) batch() { s.batching.Store(true) }

func (s *socket) flush() {
	s.Lock()
	defer s.Unlock()
	s.batching.Store(false)
}
