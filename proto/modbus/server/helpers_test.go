package server

import (
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds every wait for something that must happen.
const patience = 30 * time.Second

func at(table modbus.Table, offset uint16) modbus.Address {
	return modbus.Address{Table: table, Offset: offset}
}

// newStore has addresses 0 to 1999 in each table, of which 100 to 109 are read-only.
// Register N holds N.
func newStore(t testing.TB) *Store {
	s, values := new(Store), make([]uint16, 2000)
	for i := range values {
		values[i] = uint16(i)
	}
	for table := range modbus.Discrete + 1 {
		require.NoError(t, s.Define(at(table, 0), len(values)))
		require.NoError(t, s.DefineReadOnly(at(table, 100), 10))
		if !table.HasBits() {
			require.NoError(t, s.Set(at(table, 0), values...))
		}
	}
	return s
}

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func tcp(id uint16, unit uint8, pdu string) []byte {
	return mbwire.AppendMBAP(nil, id, unit, unhex(pdu))
}
func rtu(unit uint8, pdu string) []byte   { return mbwire.AppendRTU(nil, unit, unhex(pdu)) }
func ascii(unit uint8, pdu string) []byte { return mbwire.AppendASCII(nil, unit, unhex(pdu)) }

// site is a server on a TCP port.
type site struct {
	*Server
	t       *testing.T
	address string
	stop    func()

	mu  sync.Mutex
	log bytes.Buffer
}

func newSite(t *testing.T, h Handler, o Options, wrappers ...func(net.Listener) net.Listener) *site {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	for _, wrap := range wrappers {
		l = wrap(l)
	}
	s := &site{t: t, address: l.Addr().String()}
	o.Logger = slog.New(slog.NewTextHandler(s, nil))
	s.Server, err = New(h, o)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- s.Serve(ctx, l) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, next(t, done))
		require.Zero(t, s.Snapshot().Clients)
		require.Zero(t, s.Snapshot().Unanswered)
	})
	t.Cleanup(s.stop)
	return s
}

// eachMode runs a test without a pipeline and with one.
func eachMode(t *testing.T, test func(*testing.T, Options)) {
	t.Parallel()
	for name, o := range map[string]Options{"in turn": {}, "pipeline": {MaxPipeline: 16}} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, o) })
	}
}

// Write takes the server's log.
func (s *site) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(b)
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func (s *site) await(what string, holds func(Snapshot) bool) {
	s.t.Helper()
	for start := time.Now(); !holds(s.Snapshot()); time.Sleep(time.Millisecond) {
		require.Less(s.t, time.Since(start), patience, "waiting until %s: %+v", what, s.Snapshot())
	}
}

func (s *site) awaitDropped(reason string, want uint64) {
	s.t.Helper()
	s.await("clients are dropped as "+reason, func(now Snapshot) bool { return now.ClientsDropped[reason] == want })
}

func next[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return v
}

type client struct {
	net.Conn
	t *testing.T
}

func (s *site) dial() client {
	conn, err := net.Dial("tcp", s.address)
	require.NoError(s.t, err)
	return newClient(s.t, conn)
}

func newClient(t *testing.T, conn net.Conn) client {
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return client{conn, t}
}

func (c client) tcp() *net.TCPConn { return c.Conn.(*net.TCPConn) }

func (c client) send(frames ...[]byte) {
	c.t.Helper()
	_, err := c.Write(bytes.Join(frames, nil))
	require.NoError(c.t, err)
}

func (c client) expect(want []byte) {
	c.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(c, got)
	require.NoError(c.t, err)
	require.Equal(c.t, want, got)
}

// ask makes one Modbus TCP request of unit 1.
func (c client) ask(request, reply string) {
	c.t.Helper()
	c.send(tcp(0xBEEF, 1, request))
	c.expect(tcp(0xBEEF, 1, reply))
}

func (c client) expectServed() { c.t.Helper(); c.ask("03 0007 0001", "03 02 0007") }

func (c client) expectClosed() {
	c.t.Helper()
	n, err := c.Read(make([]byte, 1))
	require.Zero(c.t, n)
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded)
}

// gate is a store in which a request for function 65 waits until the gate opens.
type gate struct {
	*Store
	entered, cancelled chan struct{}
	opened             chan struct{}
}

func newGate(t *testing.T) *gate {
	return &gate{newStore(t), make(chan struct{}, 16), make(chan struct{}, 16), make(chan struct{})}
}

func (g *gate) ServeModbus(ctx context.Context, dst []byte, r *Request) ([]byte, error) {
	if r.PDU[0] != 0x41 {
		return g.Store.ServeModbus(ctx, dst, r)
	}
	g.entered <- struct{}{}
	select {
	case <-g.opened:
		return r.PDU, nil
	case <-ctx.Done():
		g.cancelled <- struct{}{}
		return nil, ctx.Err()
	}
}
