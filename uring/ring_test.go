//go:build linux

package uring_test

import (
	"os"
	"os/signal"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/uring"
)

// Each test pins one thing that the driver assumes of the kernel.

// eachRing runs test on a ring with deferred completions and on one without.
func eachRing(t *testing.T, entries int, test func(*testing.T, *uring.Ring)) {
	for name, open := range map[string]func(int) (*uring.Ring, error){"best": uring.New, "undeferred": uring.NewUndeferred} {
		t.Run(name, func(t *testing.T) {
			runtime.LockOSThread() // the thread ends with the test
			r, err := open(entries)
			require.NoError(t, err)
			test(t, r)
			require.NoError(t, r.Close())
		})
	}
}

func socketPair(t *testing.T) (near, far int) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = unix.Close(fds[0]), unix.Close(fds[1]) })
	return fds[0], fds[1]
}

func fill(fd int) {
	for junk, err := make([]byte, 4096), error(nil); err == nil; {
		_, err = unix.Write(fd, junk)
	}
}

func monotonic() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts)
	return time.Duration(ts.Nano())
}

func next(t *testing.T, r *uring.Ring) uring.Completion {
	for start := time.Now(); time.Since(start) < 30*time.Second; {
		if c, ok := r.Reap(); ok {
			return c
		}
		if _, err := r.Enter(time.Second); err != nil {
			t.Fatal(err)
		}
	}
	t.Fatal("no completion came")
	return uring.Completion{}
}

// drain returns everything that has happened, without waiting.
func drain(t *testing.T, r *uring.Ring) (all []uring.Completion) {
	for more := true; more; {
		var err error
		more, err = r.Enter(0)
		require.NoError(t, err)
		for c, ok := r.Reap(); ok; c, ok = r.Reap() {
			all = append(all, c)
		}
	}
	return all
}

func TestStandingReadWaitsOnANonBlockingSocket(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, far := socketPair(t)
		buf := make([]byte, 16)
		r.Recv(uring.Op{Tag: 1, FD: near}, buf)
		require.Empty(t, drain(t, r))
		_, err := unix.Write(far, []byte("hello"))
		require.NoError(t, err)
		require.Equal(t, uring.Completion{Tag: 1, N: 5}, next(t, r))
		require.Equal(t, "hello", string(buf[:5]))
	})
}

func TestDeadlineEndsAStuckSendOnTheMonotonicClock(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, _ := socketPair(t)
		fill(near)
		deadline := monotonic() + 20*time.Millisecond
		r.Send(uring.Op{Tag: 1, FD: near, Deadline: deadline}, []byte("x"), 0)
		require.Equal(t, uring.Completion{Tag: 1, Errno: unix.ECANCELED}, next(t, r))
		require.GreaterOrEqual(t, monotonic(), deadline)
		require.Empty(t, drain(t, r), "the timeout's own completion is not shown")
	})
}

func TestPassedDeadlineDoesNotStopASend(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, _ := socketPair(t)
		r.Send(uring.Op{Tag: 1, FD: near, Deadline: 1}, []byte("x"), 0)
		require.Equal(t, uring.Completion{Tag: 1, N: 1}, next(t, r))
	})
}

func TestSendMayBePartial(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, _ := socketPair(t)
		big := make([]byte, 8<<20)
		r.Send(uring.Op{Tag: 1, FD: near, Deadline: monotonic() + time.Hour}, big, 0)
		c := next(t, r)
		require.Positive(t, c.N)
		require.Less(t, c.N, len(big))
	})
}

func TestSendToADeadSocketRaisesNoSignal(t *testing.T) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, unix.SIGPIPE, unix.SIGWINCH)
	defer signal.Stop(signals)
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, far := socketPair(t)
		require.NoError(t, unix.Shutdown(far, unix.SHUT_RDWR))
		r.Send(uring.Op{Tag: 1, FD: near}, []byte("x"), 0)
		require.Equal(t, unix.EPIPE, next(t, r).Errno)
		// A SIGPIPE would have come to this thread first.
		require.NoError(t, unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGWINCH))
		require.Equal(t, unix.SIGWINCH, <-signals)
	})
}

func TestClosingCancelsNothingButCancelDoes(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, _ := socketPair(t)
		fd, err := unix.Dup(near)
		require.NoError(t, err)
		buf := make([]byte, 1)
		r.Recv(uring.Op{Tag: 1, FD: fd}, buf)
		require.Empty(t, drain(t, r))
		require.NoError(t, unix.Close(fd))
		require.Empty(t, drain(t, r))
		r.Cancel(1)
		require.Equal(t, uring.Completion{Tag: 1, Errno: unix.ECANCELED}, next(t, r))
		runtime.KeepAlive(buf)
	})
}

// The reads outnumber both queues, and what one Enter hands over.
func TestDrainingFindsAllInputThatHasArrived(t *testing.T) {
	const reads = 100
	eachRing(t, 2, func(t *testing.T, r *uring.Ring) {
		buf, fars := make([]byte, reads), []int{}
		for i := range reads {
			near, far := socketPair(t)
			fars = append(fars, far)
			r.Recv(uring.Op{Tag: uint64(i + 1), FD: near, Deadline: monotonic() + time.Hour}, buf[i:i+1])
		}
		require.Empty(t, drain(t, r))
		for _, far := range fars {
			_, err := unix.Write(far, []byte{1})
			require.NoError(t, err)
		}
		require.Len(t, drain(t, r), reads)
		require.NotContains(t, buf, byte(0))
	})
}

func TestPollAndConnectErrors(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, _ := socketPair(t)
		r.Poll(uring.Op{Tag: 1, FD: near}, unix.POLLIN|unix.POLLOUT)
		require.Equal(t, unix.POLLOUT, next(t, r).N&(unix.POLLIN|unix.POLLOUT))
		r.Connect(uring.Op{Tag: 2, FD: near}, make([]byte, 16))
		require.Equal(t, uring.Completion{Tag: 2, Errno: unix.EINVAL}, next(t, r))
	})
}

func TestRoundTripAllocatesNothing(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, far := socketPair(t)
		out, in := []byte("ping"), make([]byte, 4)
		testalloc.None(t, 1000, "a round trip", func() {
			r.Write(uring.Op{Tag: 1, FD: near, Deadline: monotonic() + time.Hour}, out)
			r.Read(uring.Op{Tag: 2, FD: far}, in)
			next(t, r)
			next(t, r)
		})
		require.Equal(t, out, in)
	})
}

func TestGatherWaitsForTheCountOnlyWithinTheBudget(t *testing.T) {
	const budget, never = 30 * time.Millisecond, time.Hour
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, far := socketPair(t)
		gather := func(count int, budget, replyAfter time.Duration) time.Duration {
			start := time.Now()
			r.Recv(uring.Op{Tag: 1, FD: near}, make([]byte, 1))
			r.Send(uring.Op{Tag: 2, FD: near}, []byte{0}, 0)
			require.EqualValues(t, 2, next(t, r).Tag)
			time.AfterFunc(replyAfter, func() { _, _ = unix.Write(far, []byte{0}) })
			for delivered := false; !delivered; {
				var err error
				delivered, err = r.Gather(count, budget, 2*never)
				require.NoError(t, err)
			}
			require.EqualValues(t, 1, next(t, r).Tag)
			return time.Since(start)
		}
		// Each of these would hang if the kernel did otherwise.
		gather(1, never, 0)
		gather(2, budget, 2*budget)
		if !r.Gathers() {
			gather(2, never, 0)
			return
		}
		// A signal may end one wait early.
		require.GreaterOrEqual(t, max(gather(2, budget, 0), gather(2, budget, 0), gather(2, budget, 0)), budget)
	})
}

func TestReadAndInterruptEndsAGatherAtOnce(t *testing.T) {
	const never = time.Hour
	eachRing(t, 256, func(t *testing.T, r *uring.Ring) {
		fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
		require.NoError(t, err)
		defer unix.Close(fd)
		count := make([]byte, 8)
		signal := func() { _, _ = unix.Write(fd, []byte{1, 0, 0, 0, 0, 0, 0, 1}) }
		beforeTheWait := func() { drain(t, r); signal() }
		for _, ask := range []func(){signal, beforeTheWait, func() { time.AfterFunc(5*time.Millisecond, signal) }} {
			r.ReadAndInterrupt(uring.Op{Tag: 1, FD: fd}, count)
			ask()
			for reaped := false; !reaped; { // this would hang if the kernel went on gathering
				_, err := r.Gather(1000, never, 2*never)
				require.NoError(t, err)
				_, reaped = r.Reap()
			}
			require.Empty(t, drain(t, r))
		}
	})
}

func TestRecvLaterStillFindsInputThatHasArrived(t *testing.T) {
	eachRing(t, 8, func(t *testing.T, r *uring.Ring) {
		near, far := socketPair(t)
		_, err := unix.Write(far, []byte("ab"))
		require.NoError(t, err)
		r.RecvLater(uring.Op{Tag: 1, FD: near}, make([]byte, 8))
		require.Equal(t, []uring.Completion{{Tag: 1, N: 2}}, drain(t, r))
	})
}
