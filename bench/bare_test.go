//go:build linux

package bench

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/uring"
)

// bareRing is the limit: package uring with no tickets and no timeouts. It
// sends a device a whole batch whenever the last one has been answered, and
// reads the clock once for each enter.
func bareRing(tb testing.TB, address string, s shape) func(int) (result, error) {
	b := &bare{depth: s.depth, devices: make([]bareDevice, s.devices)}
	for i := range b.devices {
		b.devices[i] = bareDevice{fd: dialRaw(tb, address), in: make([]byte, s.depth*replySize)}
	}
	return b.run
}

// dialRaw connects a socket that Go's poller does not watch.
func dialRaw(tb testing.TB, address string) int {
	to := netip.MustParseAddrPort(address)
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = unix.Close(fd) })
	require.NoError(tb, unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
	require.NoError(tb, unix.Connect(fd, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}))
	return fd
}

type bare struct {
	ring    *uring.Ring
	depth   int
	devices []bareDevice

	unsent, unanswered int
	now                time.Duration
	ledger             ledger.Ledger
}

type bareDevice struct {
	fd      int
	out, in []byte
	got     int
	sentAt  time.Duration
}

const sendTag = 1 << 32

func (b *bare) run(n int) (r result, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if b.ring, err = uring.New(256); err != nil {
		return r, err
	}
	defer b.ring.Close()

	epoch := time.Now()
	b.unsent, b.unanswered = n, n
	for i := range b.devices {
		b.send(i)
	}
	for b.unanswered > 0 && err == nil {
		_, err = b.ring.Enter(uring.Forever)
		b.now = time.Since(epoch)
		for c, ok := b.ring.Reap(); ok && err == nil; c, ok = b.ring.Reap() {
			err = b.completed(c)
		}
	}
	return resultOf(&b.ledger), err
}

func (b *bare) send(i int) {
	d := &b.devices[i]
	d.out, d.got, d.sentAt = d.out[:0], 0, b.now
	for id := range uint16(min(b.depth, b.unsent)) {
		d.out = append(binary.BigEndian.AppendUint16(d.out, id), requestFrame[2:]...)
		b.unsent--
	}
	if len(d.out) > 0 {
		b.ring.Send(uring.Op{Tag: sendTag, FD: d.fd}, d.out, 0)
		b.ring.Recv(uring.Op{Tag: uint64(i + 1), FD: d.fd}, d.in)
	}
}

func (b *bare) completed(c uring.Completion) error {
	if c.N == 0 {
		return fmt.Errorf("connection lost: %w", c.Errno)
	}
	if c.Tag == sendTag {
		return nil
	}
	d := &b.devices[c.Tag-1]
	batch := len(d.out) / requestSize
	if d.got += c.N; d.got < batch*replySize {
		b.ring.Recv(uring.Op{Tag: c.Tag, FD: d.fd}, d.in[d.got:])
		return nil
	}
	for id := range batch {
		if err := checkReply(d.in[id*replySize:], uint16(id)); err != nil {
			return err
		}
	}
	b.unanswered -= batch
	b.ledger.Latency.Record(b.now - d.sentAt)
	b.send(int(c.Tag - 1))
	return nil
}
