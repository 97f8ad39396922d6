package server

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/linux"
)

// ptyMaster is the master's end of a real pty, and the adapter between it and the server.
type ptyMaster struct {
	*pty.Pair
	t      *testing.T
	echoes bool
	served atomic.Int32
}

// onPTY serves a store on a line so slow that an echo is in time even on a busy machine.
func onPTY(t *testing.T, x exchanges, echoes bool) *ptyMaster {
	pair, err := pty.Open()
	require.NoError(t, err)
	require.NoError(t, pair.SetDeadline(time.Now().Add(patience)))
	m := &ptyMaster{Pair: pair, t: t, echoes: echoes}
	port, err := linux.OpenSerial(t.Context(), pair.Path+"?baud=150")
	require.NoError(t, err)

	store := newStore(t)
	s, err := New(HandlerFunc(func(ctx context.Context, dst []byte, r *Request) ([]byte, error) {
		m.served.Add(1)
		return store.ServeModbus(ctx, dst, r)
	}), Options{Protocol: x.protocol})
	require.NoError(t, err)
	done := make(chan error, 1)
	go func() { done <- s.ServeStream(t.Context(), port) }()
	t.Cleanup(func() {
		require.NoError(t, next(t, done))
		require.NoError(t, pair.Close())
	})
	return m
}

// expect reads what the server must send next, and echoes each byte as it comes.
func (m *ptyMaster) expect(want []byte) {
	m.t.Helper()
	got := make([]byte, len(want))
	for i := range got {
		_, err := m.Read(got[i : i+1])
		require.NoError(m.t, err)
		if m.echoes {
			m.send(got[i : i+1])
		}
	}
	require.Equal(m.t, want, got)
}

func (m *ptyMaster) send(b []byte) {
	m.t.Helper()
	_, err := m.Write(b)
	require.NoError(m.t, err)
}

func TestEachWriteIsServedOnceOnAPTY(t *testing.T) {
	t.Parallel()
	for name, echoes := range map[string]bool{"echoing": true, "plain": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachFraming(t, func(t *testing.T, x exchanges) {
				t.Parallel()
				m := onPTY(t, x, echoes)
				m.send(x.write)
				m.expect(x.write)
				if echoes {
					m.expect(x.write[:probeSize])
					require.EqualValues(t, 1, m.served.Load(), "the echo was taken for a request")
				}
				for range 2 {
					m.send(x.write)
					m.expect(x.write)
				}
				m.send(x.read)
				m.expect(x.readReply)
				require.EqualValues(t, 4, m.served.Load())
			})
		})
	}
}
