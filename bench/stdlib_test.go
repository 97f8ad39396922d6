//go:build linux

package bench

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// stdlib is what a careful programmer writes on net.Conn, with a timeout on
// every command and no allocation.
func stdlib(b batching) client {
	return func(tb testing.TB, address string, s shape) func(int) (result, error) {
		var calls []call
		for range s.devices {
			conn := dial(tb, address)
			if s.depth == 1 {
				calls = append(calls, lockstep(conn))
				continue
			}
			p := newPipeline(tb, conn, s.depth, b)
			for i := range s.depth {
				calls = append(calls, p.caller(i))
			}
		}
		return inParallel(calls)
	}
}

// batching is how a writer gathers requests. Go runs it straight after the first
// caller that wakes it, so yielding once lets many more join the batch.
type batching int

const (
	whatIsQueued batching = iota
	afterAYield
)

func dial(tb testing.TB, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	return conn
}

func checkReply(reply []byte, id uint16) error {
	if binary.BigEndian.Uint16(reply) != id || string(reply[2:replySize]) != string(replyFrame[2:]) {
		return errWrongReply
	}
	return nil
}

func lockstep(conn net.Conn) call {
	var id uint16
	request, reply := requestFrame, make([]byte, replySize)
	return func() error {
		id++
		binary.BigEndian.PutUint16(request[:], id)
		if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
			return err
		}
		if _, err := conn.Write(request[:]); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, reply); err != nil {
			return err
		}
		return checkReply(reply, id)
	}
}

// pipeline has a writer that batches and a reader that hands out replies. An
// id's low byte names the caller.
type pipeline struct {
	requests chan uint16
	replies  []chan [replySize]byte
}

func newPipeline(tb testing.TB, conn net.Conn, depth int, b batching) *pipeline {
	p := &pipeline{requests: make(chan uint16, depth)}
	for range depth {
		p.replies = append(p.replies, make(chan [replySize]byte, 1))
	}
	var wg sync.WaitGroup
	wg.Go(func() { p.write(conn, b) })
	wg.Go(func() { p.read(conn) })
	tb.Cleanup(func() { close(p.requests); _ = conn.Close(); wg.Wait() })
	return p
}

func (p *pipeline) write(conn net.Conn, b batching) {
	var batch []byte
	for id := range p.requests {
		batch = append(binary.BigEndian.AppendUint16(batch, id), requestFrame[2:]...)
		if len(p.requests) == 0 && b == afterAYield {
			runtime.Gosched()
		}
		if len(p.requests) == 0 {
			_, _ = conn.Write(batch) // if it fails the callers time out
			batch = batch[:0]
		}
	}
}

func (p *pipeline) read(conn net.Conn) {
	in := bufio.NewReader(conn)
	for reply := new([replySize]byte); ; {
		if _, err := io.ReadFull(in, reply[:]); err != nil {
			return
		}
		p.replies[reply[1]] <- *reply
	}
}

func (p *pipeline) caller(i int) call {
	id, timer := uint16(i), time.NewTimer(timeout)
	return func() error {
		id += 1 << 8
		timer.Reset(timeout)
		p.requests <- id
		select {
		case reply := <-p.replies[i]:
			return checkReply(reply[:], id)
		case <-timer.C:
			return os.ErrDeadlineExceeded
		}
	}
}
