// Package backend is the owner's whole view of the outside: a clock, and
// operations that complete later. io_uring, epoll and the simulator
// implement it, so the same owner runs on all three.
package backend

import (
	"errors"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// Backend belongs to the owner, except for Wake.
type Backend interface {
	// Now reads the monotonic clock.
	Now() core.Time

	// Wait submits the operations started so far and appends completions to dst.
	// If there are none it first sleeps until one comes, Wake is called or the
	// time is reached; zero means not at all. It may return early. now is a reading
	// of the clock from a moment ago.
	Wait(dst []Completion, now, until core.Time) []Completion

	// Submit is Wait without sleeping. It need report only the operations that
	// complete as they are submitted.
	Submit(dst []Completion) []Completion

	// Drain is Wait without sleeping, and with a further guarantee: a read that it
	// does not complete had no input to take when Drain was called.
	Drain(dst []Completion) []Completion

	// Wake ends the current or next Wait. Any goroutine may call it at any time.
	Wake()
}

// Gatherer is a Backend that can let several completions share one wake-up.
type Gatherer interface {
	// CanGather reports whether Gather has any effect.
	CanGather() bool

	// Gather lets each later Wait leave completions, and a Wake, unreported for as long as
	// the budget, while several ports wait for input. Zero ends that.
	Gather(budget time.Duration)

	// Hurry is a Wake that waits for no budget. Any goroutine may call it, once Gather has
	// been given one.
	Hurry()
}

// Endpoint is the place where a device is reached. It is all that the code above
// a backend knows about the kind of link.
type Endpoint struct {
	Name   string // for errors and logs
	Medium proto.Medium

	// LocalPort says that it is a port or a device of this machine, and not a connection.
	// The medium does not tell: a serial server's line has a baud rate too.
	LocalPort bool

	// Datagrams says that the ports are DatagramPorts, and not streams.
	Datagrams bool

	// Heartbeat, unless empty, is what the far end sends between messages.
	Heartbeat string

	// ConnectTimeout, unless zero, takes the place of the usual default.
	ConnectTimeout time.Duration

	// Release, unless nil, frees what the endpoint keeps from one connection to the
	// next. The owner calls it once, after the last Close has completed.
	Release func()

	// NewPort returns a closed port whose completions carry id. Ids are small, and
	// may be used again once their port is closed. Only the owner may call it.
	NewPort func(id int) Port
}

// Port is the connection to one device. Open, Read, Write and Close each start an
// operation that has exactly one completion, and only one of each kind runs at a
// time. A buffer belongs to the backend until then.
type Port interface {
	// Open connects. Close must follow, even if it fails.
	Open(deadline core.Time)

	// Read waits for at least one byte, and takes all that has arrived, as far as
	// buf and a tty's limit allow. The end of input is io.EOF. Under a layer such as
	// TLS, what arrived may hold nothing for buf, and the read then gives no bytes.
	Read(buf []byte)

	// Backlog tells what the latest read left behind.
	Backlog() Backlog

	// Write writes at least one byte, or fails having written none. Only
	// ErrMaybeWritten leaves that open.
	Write(buf []byte, deadline core.Time)

	// Unacknowledged returns how many of the bytes written a TCP peer has not
	// acknowledged. It is 0 for a closed port and for other kinds of link. It
	// starts no operation, and costs a system call.
	Unacknowledged() int

	// Close interrupts the other operations, and completes after them. Bytes
	// that the kernel has not yet sent are discarded unless drain is set: a TCP
	// connection with unacknowledged bytes is reset.
	Close(drain bool)
}

// Backlog is what a port knows of input that it has not handed over. Only a port
// with a layer, such as TLS, has any.
type Backlog struct {
	More    bool // the read may have left input that had arrived, though it had room
	Partial bool // a record or an escape has begun to arrive, and cannot be read yet
}

// MaxPacket is the longest packet that is read. It is more than UDP carries, and than a
// Unix socket does with Linux's default buffers.
const MaxPacket = 256 << 10

// PacketPort is a Port whose connection may carry packets: messages whose boundaries it
// keeps. A Write then sends all of buf as one packet. A Read takes one, which may be empty
// and is cut off if buf is too short, however many more have arrived.
type PacketPort interface {
	Port

	// Packets reports whether the open connection carries packets, and not a stream. That
	// can differ from one connection to the next, where the user makes them.
	Packets() bool
}

// DatagramPort is a PacketPort that always carries packets, and may lose, double and
// reorder them.
type DatagramPort interface {
	PacketPort

	// Rebind moves an open port to another source address, unless that is fixed.
	// What is sent to the old one from then on is lost. It starts no operation: if
	// it fails, so does the next Write.
	Rebind()
}

// Op is a kind of operation.
type Op uint8

// The operations of a Port.
const (
	Open Op = iota
	Read
	Write
	Close
)

// Completion is the result of an operation.
type Completion struct {
	Err  error
	N    int
	Port int
	Op   Op
}

// ErrInterrupted is the result of an operation that its deadline or a Close
// ended before it had done anything.
var ErrInterrupted = errors.New("interrupted")

// ErrRefused is wrapped by the error of a write whose packet the port will never take, as
// one that is too long. Nothing was written, and the port is as good as before.
var ErrRefused = errors.New("the link refuses the request as a message")

// ErrMaybeWritten is wrapped by the error of a write that failed inside a device's driver,
// which does not tell how much the device got.
var ErrMaybeWritten = errors.New("the device may have got the request")

// ErrPacketTooLong ends a connection on which a packet over MaxPacket has come.
var ErrPacketTooLong = errors.New("the device sent a packet of over 256 KiB, which is the limit")

// ErrReplaced ends the input of a connection whose device has made a newer one.
var ErrReplaced = errors.New("the device has dialled in again")
