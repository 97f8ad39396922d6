//go:build linux

package gateway

import (
	"bytes"
	"context"
	"encoding/binary"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The device treats these addresses specially.
const (
	gated  = 60000 // answered once the site's gate opens
	silent = 60001
	hangUp = 60002
	misfit = 60003 // answered with the wrong length
	absent = 60004 // answered with exception 11
)

// site is a device and a gateway in front of it.
type site struct {
	*Gateway
	t              *testing.T
	peer           *loopback.Device
	listener       net.Listener
	openGate, stop func()

	mu   sync.Mutex
	seen []loopback.Request
	logs bytes.Buffer
}

// newSite starts a site where nothing times out, unless a tweak makes it.
func newSite(t *testing.T, b linux.Backend, p proto.Protocol, tweaks ...func(*site, *Config)) *site {
	s, gate := &site{t: t}, make(chan struct{})
	s.openGate = sync.OnceFunc(func() { close(gate) })
	s.peer = testrig.Serve(t, loopback.Options{Protocol: p, Handler: func(r loopback.Request) loopback.Response { return s.handle(r, gate) }})
	s.listener = listen(t)
	c := Config{
		Address:    s.peer.Address(),
		Device:     linux.Options{Protocol: p, Backend: b, ReplyTimeout: time.Hour, MinBackoff: time.Millisecond},
		MaxClients: DefaultMaxClients, MaxPipeline: DefaultMaxPipeline,
		Logger: slog.New(slog.NewTextHandler(s, nil)),
	}
	for _, tweak := range tweaks {
		tweak(s, &c)
	}
	var err error
	s.Gateway, err = Open(c)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { s.Run(ctx, s.listener); close(done) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		testrig.Next(t, done)
		s.openGate()
		require.NoError(t, s.Close())
		require.Zero(t, s.unanswered.Load()+s.clients.Load()+int64(s.turns.load))
	})
	t.Cleanup(s.stop)
	return s
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return l
}

func (s *site) handle(r loopback.Request, gate <-chan struct{}) loopback.Response {
	s.mu.Lock()
	s.seen = append(s.seen, loopback.Request{Unit: r.Unit, Payload: slices.Clone(r.Payload)})
	s.mu.Unlock()
	switch addressOf(r.Payload) {
	case gated:
		<-gate
	case silent:
		return loopback.Response{Silent: true}
	case hangUp:
		return loopback.Response{HangUp: true}
	case absent:
		return loopback.Response{Payload: refused(3, modbus.GatewayTargetFailed)}
	case misfit:
		return loopback.Response{Payload: []byte{3, 4, 0, 0, 0, 0}}
	}
	return loopback.Response{}
}

func addressOf(pdu []byte) uint16 {
	if len(pdu) < 3 {
		return 0
	}
	return binary.BigEndian.Uint16(pdu[1:])
}

// addresses lists what the device was asked for, in order.
func (s *site) addresses() (all []uint16) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.seen {
		all = append(all, addressOf(r.Payload))
	}
	return all
}

// Write takes the gateway's log.
func (s *site) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs.Write(b)
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs.String()
}

// block has a new client occupy the bus until the gate opens.
func (s *site) block() *caller {
	c := s.dial()
	c.send(1, 1, read(gated))
	testrig.Until(s.t, "the bus is taken", func() bool { return slices.Contains(s.addresses(), gated) })
	return c
}

// awaitAsking waits until n clients are in the driver or in line for it.
func (s *site) awaitAsking(n int) {
	s.t.Helper()
	testrig.Until(s.t, strconv.Itoa(n)+" clients ask for the bus", func() bool {
		s.turns.mu.Lock()
		defer s.turns.mu.Unlock()
		asking := len(s.turns.line)
		for _, u := range s.turns.units {
			asking += u.commands
		}
		return asking == n
	})
}

// await waits for a snapshot of which holds is true.
func (s *site) await(what string, holds func(Snapshot) bool) {
	s.t.Helper()
	testrig.Until(s.t, what, func() bool { return holds(s.Snapshot()) })
}

func (s *site) awaitLinkUp(want bool) {
	s.t.Helper()
	s.await("LinkUp is "+strconv.FormatBool(want), func(now Snapshot) bool { return now.LinkUp == want })
}

func (s *site) awaitDropped(reason string, want uint64) {
	s.t.Helper()
	s.await("clients are dropped as "+reason, func(now Snapshot) bool { return now.ClientsDropped[reason] == want })
}

// caller is a Modbus TCP client.
type caller struct {
	*net.TCPConn
	t *testing.T
}

func (s *site) dial() *caller {
	conn, err := net.Dial("tcp", s.listener.Addr().String())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(testrig.Patience)))
	return &caller{conn.(*net.TCPConn), s.t}
}

func (c *caller) send(id uint16, unit uint8, pdu []byte) {
	_, err := c.Write(mbwire.AppendMBAP(nil, id, unit, pdu))
	require.NoError(c.t, err)
}

func (c *caller) expect(id uint16, unit uint8, pdu []byte) {
	c.t.Helper()
	require.NoError(c.t, c.SetDeadline(time.Now().Add(testrig.Patience)))
	got, err := readRequest(c)
	require.NoError(c.t, err)
	require.Equal(c.t, request{id: id, unit: unit, pdu: pdu}, got)
}

func (c *caller) ask(unit uint8, pdu, want []byte) {
	c.t.Helper()
	c.send(0xBEEF, unit, pdu)
	c.expect(0xBEEF, unit, want)
}

func (c *caller) expectClosed() {
	c.t.Helper()
	n, err := c.Read(make([]byte, 1))
	require.Zero(c.t, n)
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded)
}

// read asks for one holding register, whose value is its address.
func read(address uint16) []byte  { return []byte{3, byte(address >> 8), byte(address), 0, 1} }
func value(address uint16) []byte { return []byte{3, 2, byte(address >> 8), byte(address)} }

func refused(function byte, e modbus.Exception) []byte { return []byte{function | 0x80, byte(e)} }
