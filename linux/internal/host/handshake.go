//go:build linux

package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxEarly bounds the link's input that may come before a handshake is over.
const maxEarly = 1 << 20

var errHandshakeTimeout = errors.New("connected, but the handshake timed out")

// handshake is a connection as a layer has it off the owner, where it may block.
type handshake struct {
	buffers
	socket   *os.File // a descriptor of its own, on Go's poller
	deadline time.Time
	in       []byte
}

func newHandshake(fd int, limit time.Duration) (*handshake, error) {
	own, err := duplicate(fd)
	if err != nil {
		return nil, err
	}
	return &handshake{socket: os.NewFile(uintptr(own), "socket"), deadline: time.Now().Add(limit), in: make([]byte, wireRead)}, nil
}

// duplicate returns a second descriptor for a socket, or -1.
func duplicate(fd int) (int, error) {
	second, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return second, os.NewSyscallError("fcntl", err)
}

// run returns as soon as ctx ends, even if the layer is stuck in a file or in a
// function of the user's. By then the layer has lost the socket.
func (h *handshake) run(ctx context.Context, l layer) (session, error) {
	defer h.socket.Close()
	return orAbandon(ctx, errHandshakeTimeout, func() (session, error) { return l(h) }, func(session) {})
}

// orAbandon returns the result of work, or timeout if ctx ends first. In that case
// discard is given what the work makes later.
func orAbandon[T any](ctx context.Context, timeout error, work func() (T, error), discard func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := work()
		select {
		case done <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return *new(T), timeout
	}
}

// setOption turns on a socket option.
func (h *handshake) setOption(option int) (err error) {
	failed := withFD(h.socket, func(fd int) { err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, 1) })
	return cmp.Or(failed, os.NewSyscallError("setsockopt", err))
}

// flush sends all of out.
func (h *handshake) flush() error {
	_, err := h.socket.Write(h.out)
	h.out = h.out[:0]
	return withoutPath(err)
}

// receive waits for input, which is valid until the next call.
func (h *handshake) receive() ([]byte, error) {
	n, err := h.socket.Read(h.in)
	return h.in[:n], withoutPath(err)
}

// await runs s until done says so or the given time has passed, which is no error.
// It leaves a quarter of the time that remains for whatever follows.
func (h *handshake) await(s session, limit time.Duration, done func() bool) error {
	// Only a socket that has been closed refuses a deadline, and then reads fail.
	_ = h.socket.SetReadDeadline(time.Now().Add(min(limit, time.Until(h.deadline)/4*3)))
	for {
		if err := h.flush(); err != nil || done() {
			return err
		}
		in, err := h.receive()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		if err == nil {
			err = s.decode(in)
		}
		if err != nil {
			return err
		}
		if len(h.plain) > maxEarly {
			return fmt.Errorf("the device sent over %d bytes before the handshake was over", maxEarly)
		}
	}
}

// withoutPath drops the name of the file, which a socket has only for show.
func withoutPath(err error) error {
	if e, ok := errors.AsType[*os.PathError](err); ok {
		return e.Err
	}
	return err
}

// hungUpOn reports whether err is the peer's closing of the connection.
func hungUpOn(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE)
}
