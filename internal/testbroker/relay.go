//go:build linux

package testbroker

import (
	"io"
	"net"
	"sync"

	"github.com/stretchr/testify/require"
)

// Relay is a network between clients and a broker, which a test can interrupt.
type Relay struct {
	// Address is where it listens, as host and port.
	Address string

	broker *Broker
	terms  []byte

	mu      sync.Mutex
	flowing chan struct{} // closed unless the relay is stalled
}

// Relay starts a relay that stops with the test. The terms are encoded MQTT 5 properties,
// which it adds to the broker's CONNACK.
func (b *Broker) Relay(terms ...byte) *Relay {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b.t, err)
	r := &Relay{Address: l.Addr().String(), broker: b, terms: terms, flowing: make(chan struct{})}
	close(r.flowing)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.serve(client) })
		}
	})
	b.t.Cleanup(func() {
		l.Close()
		b.Stop() // which ends every connection
		running.Wait()
	})
	return r
}

// Stall holds back all traffic, and the news that a connection has ended, until resume is called.
func (r *Relay) Stall() (resume func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	flowing := make(chan struct{})
	r.flowing = flowing
	return func() { close(flowing) }
}

func (r *Relay) serve(client net.Conn) {
	defer client.Close()
	broker, err := net.Dial("tcp", r.broker.Address)
	if err != nil {
		return
	}
	var upward sync.WaitGroup
	upward.Go(func() { r.pass(broker, client) })
	if r.passConnack(client, broker) == nil {
		r.pass(client, broker)
	}
	client.Close()
	upward.Wait()
}

// passConnack relies on the packet being short, so that each of its two lengths is one byte.
func (r *Relay) passConnack(client, broker net.Conn) error {
	const packetLength, propertiesLength = 1, 4
	packet := make([]byte, propertiesLength+1)
	if _, err := io.ReadFull(broker, packet); err != nil {
		return err
	}
	packet[packetLength] += byte(len(r.terms))
	packet[propertiesLength] += byte(len(r.terms))
	_, err := client.Write(append(packet, r.terms...))
	return err
}

// pass copies until either side ends, and then closes the receiving one.
func (r *Relay) pass(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		r.awaitFlow()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (r *Relay) awaitFlow() {
	r.mu.Lock()
	flowing := r.flowing
	r.mu.Unlock()
	select {
	case <-flowing:
	case <-r.broker.t.Context().Done():
	}
}
