//go:build linux

// Package responder has the far ends of the benchmark: the devices that clients read,
// and the servers that are measured.
package responder

import (
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/bench/internal/work"
	"github.com/devsdk/devsdk/internal/mbwire"
)

// Devices stands for any number of devices on loopback TCP, one for each connection.
// It serves them from one thread, with one write for all the requests of one read.
type Devices struct {
	RTU   bool // the framing is RTU's, and not Modbus TCP's
	Meter bool // the replies are a [work.Meter]'s

	// Unless MaxDelay is zero, each write waits for a time drawn evenly from this range.
	MinDelay, MaxDelay time.Duration
}

// Serve announces the address, and returns only after an error.
func (d Devices) Serve(announce func(address string)) error {
	l, err := net.ListenTCP("tcp", loopback)
	if err != nil {
		return err
	}
	file, err := l.File()
	if err = errors.Join(err, l.Close()); err != nil {
		return err
	}
	defer file.Close()
	s := &socketServer{Devices: d, listener: int(file.Fd()), connections: map[int]*connection{}, dice: rand.New(rand.NewPCG(1, 1)), epoch: time.Now()}
	s.epoll, err = unix.EpollCreate1(0)
	if err != nil {
		return err
	}
	s.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, 0)
	if err != nil {
		return err
	}
	if err = errors.Join(s.watch(s.listener), s.watch(s.timer)); err != nil {
		return err
	}
	announce(l.Addr().String())
	return s.run()
}

var (
	loopback = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}

	rtuRequest = string(mbwire.AppendRTU(nil, work.Unit, []byte(work.Request)))
	tcpRequest = string(work.AppendFrame(nil, 0, work.Request))
)

type socketServer struct {
	Devices
	epoll, listener, timer int
	connections            map[int]*connection
	buffer                 [64 << 10]byte

	dice    *rand.Rand
	epoch   time.Time
	delayed byDue
	alarm   time.Duration // what the timer is set to
}

type connection struct {
	fd      int
	partial []byte // the first bytes of a request
	out     []byte
	replies int
	due     time.Duration // when out is to be written
}

func (s *socketServer) watch(fd int) error {
	return unix.EpollCtl(s.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

func (s *socketServer) run() (err error) {
	for events := make([]unix.EpollEvent, 256); err == nil; {
		for _, e := range events[:waitForEvents(s.epoll, events)] {
			err = errors.Join(err, s.serve(int(e.Fd)))
		}
		err = errors.Join(err, s.writeDelayed())
	}
	return err
}

func (s *socketServer) serve(fd int) error {
	switch fd {
	case s.timer:
		transfer(unix.SYS_READ, fd, s.buffer[:8])
		return nil
	case s.listener:
		fd, _, err := unix.Accept(fd)
		if err != nil {
			return fmt.Errorf("accept: %w", err)
		}
		s.connections[fd] = &connection{fd: fd}
		return errors.Join(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), s.watch(fd))
	}
	return s.read(s.connections[fd])
}

func (s *socketServer) read(c *connection) error {
	had := copy(s.buffer[:], c.partial)
	n := transfer(unix.SYS_READ, c.fd, s.buffer[had:])
	if n <= 0 {
		c.out = nil
		return unix.Close(c.fd)
	}
	waiting := len(c.out) > 0
	if err := s.answer(c, s.buffer[:had+n]); err != nil {
		return err
	}
	if s.MaxDelay == 0 {
		c.write()
	} else if !waiting {
		c.due = time.Since(s.epoch) + s.MinDelay + time.Duration(s.dice.Int64N(int64(s.MaxDelay-s.MinDelay+1)))
		heap.Push(&s.delayed, c)
	}
	return nil
}

// answer adds a reply to c's output for each whole request in its input.
func (s *socketServer) answer(c *connection, in []byte) error {
	request, idSize := tcpRequest, 2
	if s.RTU {
		request, idSize = rtuRequest, 0
	}
	pdu := []byte(work.Reply)
	for ; len(in) >= len(request); in = in[len(request):] {
		if string(in[idSize:len(request)]) != request[idSize:] {
			return fmt.Errorf("unexpected request %x", in[:len(request)])
		}
		c.replies++
		if s.Meter {
			pdu = work.AppendMeterReply(pdu[:0], c.replies)
		}
		if s.RTU {
			c.out = mbwire.AppendRTU(c.out, work.Unit, pdu)
		} else {
			c.out = work.AppendFrame(c.out, binary.BigEndian.Uint16(in), pdu)
		}
	}
	c.partial = append(c.partial[:0], in...)
	return nil
}

func (c *connection) write() {
	if len(c.out) > 0 {
		transfer(unix.SYS_WRITE, c.fd, c.out) // a client that has gone is seen by the next read
		c.out = c.out[:0]
	}
}

// writeDelayed writes the replies that are due, and sets the timer for the next.
func (s *socketServer) writeDelayed() error {
	for len(s.delayed) > 0 {
		due := s.delayed[0].due
		if wait := due - time.Since(s.epoch); wait > 0 {
			if due == s.alarm {
				return nil
			}
			s.alarm = due
			return setTimer(s.timer, wait)
		}
		heap.Pop(&s.delayed).(*connection).write()
	}
	return nil
}

type byDue []*connection

func (h byDue) Len() int           { return len(h) }
func (h byDue) Less(i, j int) bool { return h[i].due < h[j].due }
func (h byDue) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byDue) Push(c any)        { *h = append(*h, c.(*connection)) }

func (h *byDue) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
