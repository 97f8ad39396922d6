//go:build linux

package host_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/host"
)

func TestInputThatWasWaitingForAReadIsNotGathered(t *testing.T) {
	const budget = patience
	runtime.LockOSThread() // the thread ends with the test
	h, err := host.NewUring()
	require.NoError(t, err)
	h.Gather(budget)
	defer h.Close()
	s := &subject{T: t, Backend: h, host: h}

	for id := range 2 {
		silent, _ := s.connect(id, "unix")
		defer func() { silent.Close(false); s.next(backend.Read); s.next(backend.Close) }()
		silent.Read(make([]byte, 1))
		silent.Write([]byte("?"), s.Now().Add(patience))
		s.next(backend.Write)
	}
	p, peer := s.connect(2, "unix")
	defer s.close(p)
	_, err = peer.Write([]byte("abc"))
	require.NoError(t, err)

	start := s.Now()
	p.Read(make([]byte, 1))
	require.Equal(t, []backend.Completion{{Port: 2, Op: backend.Read, N: 1}}, s.Wait(nil, host.Now(), start.Add(3*budget)))
	require.Less(t, s.Now(), start.Add(budget))
}

func TestAHurryEndsOnlyOneWait(t *testing.T) {
	runtime.LockOSThread() // the thread ends with the test
	h, err := host.NewUring()
	require.NoError(t, err)
	defer h.Close()
	if !h.CanGather() {
		t.Skip("this kernel keeps to no budget")
	}
	h.Gather(time.Millisecond)
	h.Hurry()
	waits := 0
	for until := h.Now().Add(50 * time.Millisecond); h.Now() < until; waits++ {
		h.Wait(nil, h.Now(), until)
	}
	require.Less(t, waits, 10) // a signal may end one too
}
