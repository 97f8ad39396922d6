//go:build linux

package gateway

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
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
	flaky  = 60005 // answered as absent, misfit, hangUp and silent, and the fifth time in full
)

// site is a device and a gateway in front of it.
type site struct {
	*Gateway
	t              *testing.T
	peer           *loopback.Device
	device         *linux.Device
	turns          *turns
	listener       net.Listener
	openGate, stop func()

	mu   sync.Mutex
	seen []loopback.Request
	logs bytes.Buffer
}

// config is a site's settings. The first route gets the site's device.
type config struct {
	Options
	Address string
	Device  linux.Options
}

// newSite starts a site where nothing times out, unless a tweak makes it. Inside a
// bubble, give it linux.Virtual.
func newSite(t *testing.T, b linux.Backend, p proto.Protocol, tweaks ...func(*site, *config)) *site {
	s, gate := &site{t: t}, make(chan struct{})
	s.openGate = sync.OnceFunc(func() { close(gate) })
	s.peer = testrig.Serve(t, loopback.Options{Protocol: p, Handler: func(r loopback.Request) loopback.Response { return s.handle(r, gate) }})
	if b == linux.Virtual {
		s.listener = newPipes()
		b = linux.Auto
	} else {
		s.listener = listen(t)
	}
	c := config{
		Options: Options{Routes: []Route{{}}, Logger: slog.New(slog.NewTextHandler(s, nil))},
		Address: s.peer.Address(),
		Device:  linux.Options{Protocol: p, ReplyTimeout: time.Hour, MinBackoff: time.Millisecond, MaxBackoff: 500 * time.Millisecond},
	}
	for _, tweak := range tweaks {
		tweak(s, &c)
	}
	loop, err := linux.NewLoop(linux.LoopOptions{Backend: b})
	require.NoError(t, err)
	s.device, err = loop.Open(c.Address, c.Device)
	require.NoError(t, err)
	c.Routes[0].Device = s.device
	s.Gateway, err = New(c.Options)
	require.NoError(t, err)
	s.turns = s.routes[slices.IndexFunc(s.routes[:], func(to target) bool { return to.link != nil && to.link.device == s.device })].link.turns

	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- s.Serve(ctx, s.listener) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, testrig.Next(t, served))
		s.openGate()
		require.NoError(t, loop.Close())
		now := s.Snapshot()
		require.Zero(t, now.Unanswered+now.Clients+s.turns.load)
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
	if isFence(r.Payload) {
		return loopback.Response{}
	}
	s.mu.Lock()
	s.seen = append(s.seen, loopback.Request{Unit: r.Unit, Payload: slices.Clone(r.Payload)})
	s.mu.Unlock()
	address := addressOf(r.Payload)
	if address == flaky {
		address = []uint16{flaky, absent, misfit, hangUp, silent}[s.count(flaky)%5]
	}
	switch address {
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

// isFence reports whether a request is one that the driver made up, near a special address.
// The device answers it as usual, and does not count it.
func isFence(pdu []byte) bool {
	address := addressOf(pdu)
	return address >= gated && mbwire.IsPlainRead(pdu) && !bytes.Equal(pdu, read(address))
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

// count says how often the device was asked for an address.
func (s *site) count(address uint16) int {
	return len(slices.DeleteFunc(s.addresses(), func(a uint16) bool { return a != address }))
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

func (s *site) awaitDevice(what string, holds func(linux.Snapshot) bool) {
	s.t.Helper()
	testrig.Until(s.t, what, func() bool { return holds(s.device.Snapshot()) })
}

func (s *site) awaitLinkUp(want bool) {
	s.t.Helper()
	testrig.Until(s.t, "Up is "+strconv.FormatBool(want), func() bool { return s.device.Up() == want })
}

// caller is a Modbus TCP client.
type caller struct {
	net.Conn
	t *testing.T
}

func (s *site) dial() *caller {
	conn, err := s.connect()
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(testrig.Patience)))
	return &caller{conn, s.t}
}

func (s *site) connect() (net.Conn, error) {
	if p, ok := s.listener.(*pipes); ok {
		return p.dial()
	}
	return net.Dial("tcp", s.listener.Addr().String())
}

func (c *caller) send(id uint16, unit uint8, pdu []byte) {
	_, err := c.Write(mbwire.AppendMBAP(nil, id, unit, pdu))
	require.NoError(c.t, err)
}

func (c *caller) expect(id uint16, unit uint8, pdu []byte) {
	c.t.Helper()
	require.NoError(c.t, c.SetDeadline(time.Now().Add(testrig.Patience)))
	got, err := readFrame(c)
	require.NoError(c.t, err)
	require.Equal(c.t, frame{id, unit, pdu}, got)
}

// frame is a Modbus TCP frame.
type frame struct {
	id   uint16
	unit uint8
	pdu  []byte
}

func readFrame(in io.Reader) (frame, error) {
	var head [mbwire.MBAPSize]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return frame{}, err
	}
	f := frame{binary.BigEndian.Uint16(head[:]), head[6], make([]byte, head[5]-1)}
	_, err := io.ReadFull(in, f.pdu)
	return f, err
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
