//go:build linux

package loopback

import (
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// Options describe a device. The zero value is the frame protocol on a fresh
// Unix socket, with no faults.
type Options struct {
	// Protocol is one from package frame, modbus, mbus or line, or with NewResponder
	// any other. Any runs on any link.
	Protocol proto.Protocol

	// NewResponder, unless nil, makes the device's side of Protocol for each
	// connection, in place of the built-in one. It may be called concurrently.
	NewResponder func() Responder

	// Link is the kind of link to make when there is no Address.
	Link Link

	// Address is where to serve. For TCP and UDP a missing host means 127.0.0.1 and
	// port 0 a free one. A serial path must not exist: it becomes a symbolic link to a
	// new pty.
	Address string

	// Faults are the faults to begin with.
	Faults Faults

	// Seed decides which replies suffer them. With the same seed, the nth
	// connection meets the same faults at the same replies.
	Seed uint64

	// LateBy is the delay of a late reply. Zero means 1.4 s, which is within the
	// hold that follows the default reply timeout. Where replies carry no id, one
	// that comes after the hold leaves its unit in doubt.
	LateBy time.Duration

	// Units are the Modbus units that exist. The others are silent, on TCP too.
	// Empty means all. For M-Bus they are the primary addresses of its meters, by
	// default 1, 2 and 3: see [NewMeter].
	Units []uint8

	// Handler, unless nil, sees each request first.
	Handler Handler

	// NewTap, unless nil, is called for each connection. What it returns is shown the
	// bytes that the device receives and sends there, on more than one goroutine.
	NewTap func() (received, sent func(data []byte))
}

const defaultLateBy = 1400 * time.Millisecond

// Link is a kind of link.
type Link string

// The kinds of link.
const (
	Unix Link = "unix" // a socket in a new temporary directory
	TCP  Link = "tcp"  // a free port on 127.0.0.1
	UDP  Link = "udp"  // the same, with a datagram for each request and reply
	PTY  Link = "pty"  // a pseudo-terminal, behind a symbolic link
)

// Handler scripts a device. It is called for one request at a time on each
// connection, and concurrently for different connections. It may call any
// method of the device but Close.
type Handler func(Request) Response

// Request is what a client sent. Its slices are valid until the handler's
// [Response] has been copied, so that may refer to them.
type Request struct {
	Unit    uint8  // where several share the link
	Payload []byte // a frame's contents, a PDU, or a line without its terminator
	Body    []byte // what followed an AT prompt, without the Ctrl-Z
}

// Response says what to do about a request. The zero value leaves it to the
// built-in behaviour or the [Responder], and one with only a Delay makes that slow.
type Response struct {
	// Payload, unless nil, is the reply. The device adds the framing. For AT it
	// is the lines, separated by "\n", with the final one such as OK. For M-Bus it
	// is the byte E5, or a frame's fields from C on. Nothing is sent for a broadcast,
	// for a frame that wants no reply, or if the framing cannot carry the payload.
	Payload []byte

	// Delay comes before the reply or the hang-up. Where a reply may name neither
	// its request nor its unit, as with lines, later requests wait for it. Otherwise
	// they overtake it.
	Delay time.Duration

	// Silent ignores the request.
	Silent bool

	// HangUp ignores the request and drops the connection.
	HangUp bool
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...))
}
