//go:build linux

package client

import (
	"bufio"
	"io"
	"net"
	"os"
	"runtime"
	"time"

	"github.com/devsdk/devsdk/bench/internal/work"
)

// stdlibCalls are what a careful programmer writes on net.Conn, with a timeout on
// every command and no allocation.
func (j Job) stdlibCalls() (calls []call, err error) {
	for range j.Devices {
		conn, err := net.Dial("tcp", j.Address)
		if err != nil {
			return nil, err
		}
		if j.Depth == 1 {
			calls = append(calls, lockstep(conn))
			continue
		}
		p := newPipeline(conn, j.Depth)
		for i := range j.Depth {
			calls = append(calls, p.caller(i))
		}
	}
	return calls, nil
}

func lockstep(conn net.Conn) call {
	var id uint16
	frame := make([]byte, work.ReplySize)
	return func() error {
		id++
		if err := conn.SetDeadline(time.Now().Add(work.Timeout)); err != nil {
			return err
		}
		if _, err := conn.Write(work.AppendFrame(frame[:0], id, work.Request)); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, frame); err != nil {
			return err
		}
		return work.CheckFrame(frame, id)
	}
}

// pipeline has a writer that batches and a reader that hands out replies. An id's low
// byte names the caller. If either fails, the callers time out.
type pipeline struct {
	requests chan uint16
	replies  []chan [work.ReplySize]byte
}

func newPipeline(conn net.Conn, depth int) *pipeline {
	p := &pipeline{requests: make(chan uint16, depth)}
	for range depth {
		p.replies = append(p.replies, make(chan [work.ReplySize]byte, 1))
	}
	go p.write(conn)
	go p.read(conn)
	return p
}

func (p *pipeline) write(conn net.Conn) {
	var batch []byte
	for id := range p.requests {
		batch = work.AppendFrame(batch, id, work.Request)
		if len(p.requests) == 0 {
			// Go runs the writer straight after the first caller that wakes it, so
			// yielding once lets many more join the batch.
			runtime.Gosched()
		}
		if len(p.requests) == 0 {
			_, _ = conn.Write(batch)
			batch = batch[:0]
		}
	}
}

func (p *pipeline) read(conn net.Conn) {
	in := bufio.NewReader(conn)
	for reply := new([work.ReplySize]byte); ; {
		if _, err := io.ReadFull(in, reply[:]); err != nil {
			return
		}
		p.replies[reply[1]] <- *reply
	}
}

func (p *pipeline) caller(i int) call {
	id, timer := uint16(i), time.NewTimer(work.Timeout)
	return func() error {
		id += 1 << 8
		timer.Reset(work.Timeout)
		p.requests <- id
		select {
		case reply := <-p.replies[i]:
			return work.CheckFrame(reply[:], id)
		case <-timer.C:
			return os.ErrDeadlineExceeded
		}
	}
}
