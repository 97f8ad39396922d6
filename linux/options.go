//go:build linux

package linux

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/host"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/owner"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
)

// LevelTrace is the log level of the bytes on the wire. Tickets are logged at
// [slog.LevelDebug], and changes of a link or a unit above that.
const LevelTrace = owner.LevelTrace

// NoFence is the [Options.Fence] that keeps the driver from sending requests of its own.
const NoFence = link.NoFence

// Options are a device's settings. A field that is zero has its default.
type Options struct {
	// Protocol is what the device speaks. The default is [frame.Protocol].
	Protocol proto.Protocol

	// ReplyTimeout is how long the device may take once a request has left. The
	// default is 1 s.
	ReplyTimeout time.Duration

	// Deadline is how long after Submit a command ends at the latest. The default is
	// 10 s plus its reply timeout.
	Deadline time.Duration

	// Ingress bounds the commands that the owner has not yet seen, and Quota those
	// accepted and not yet ended. Each is by default 64, or the window if that is
	// wider. Their sum is at most 65536.
	Ingress, Quota int

	// Window bounds the commands on the wire at once. The default is 64 for frames
	// and 1 for the other protocols. It is at most 4096, is no wider than a Quota
	// that you set, and is 1 where replies carry no id.
	Window int

	// History is how many endings are remembered, to tell late and duplicate
	// replies from unknown ones. The default is 64, and the limit 4096.
	History int

	// Hold is how long nothing is sent to a unit that timed out, unless its reply
	// shows up, where replies carry no id. The default is the command's reply timeout.
	Hold time.Duration

	// Fence is a harmless request that the driver sends to find its place again after a
	// lost or late reply. For lines it is a query with a constant answer that no other
	// command has, and for Modbus the PDU of a read. Modbus, SCPI and AT have fences of
	// their own, which it replaces. [NoFence] turns fences off, for any protocol.
	Fence string

	// Owed is what [Device.Owed] gave when this link was last closed. The device starts
	// from it, so that a late reply to the previous process is not taken for a new
	// command's. Anything else is ignored.
	Owed []byte

	// DeadAfter is how many timeouts in a row make one of several units dead. The
	// default is 3. If it is negative no unit is ever dead.
	DeadAfter int

	// ProbeEvery is how often a command to a dead unit is let through while other
	// units are in use. The default is 15 reply timeouts for each dead unit, up to a
	// minute.
	ProbeEvery time.Duration

	// ReopenAfter is how many timeouts in a row, with no good reply from any unit,
	// reopen the link, once every unit in use has had one. The default is 5. If it is
	// negative, timeouts never reopen the link.
	ReopenAfter int

	// ConnectTimeout bounds looking up a name and connecting, with any handshake,
	// or opening a port or a file. By default the look-up takes as long as the resolver
	// allows, as in [net.Dial], and the rest may take 5 s. For a device that dials in it is how
	// long each attempt waits, by default a minute.
	ConnectTimeout time.Duration

	// TCPUserTimeout is how long a TCP peer may acknowledge nothing, or accept no
	// more bytes, before the link fails and what is unsent is discarded. The default
	// is 30 s, or ReplyTimeout if that is longer. If it is negative the kernel
	// decides, which takes about 15 minutes.
	TCPUserTimeout time.Duration

	// TLS configures a tls:// address, whose own keys take precedence. By default the
	// device is verified against the system's roots, under the address's host name.
	// Renegotiation is always refused, and a ClientSessionCache is called on the owner.
	TLS *tls.Config

	// Dial, unless nil, makes each connection in the driver's place, as through SSH or
	// a proxy. It is given "tcp" and the host and port, or "unix" or "unixpacket" and the
	// path, and runs on a goroutine of its own. TLS and telnet run on top of what it returns.
	//
	// The driver takes over the descriptor of a [*net.TCPConn] or a [*net.UnixConn],
	// and every guarantee holds. One that is not a stream needs a unixpacket:// address for
	// that. Any other connection is served by two goroutines, and what they have in hand is
	// as if it were on the network: a request may still leave after it has timed out.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// OpenFile, unless nil, opens a file:// address in the driver's place, at every connect
	// and on a goroutine of its own. It is given the address's path, which may then be any name.
	// It should return when ctx ends, since it is not called again until it has.
	//
	// It returns a connected socket or a character device, open for reading and writing. The
	// driver owns the file from then on, makes it non-blocking, and closes it. A stream socket
	// or a tty carries a stream. On any other, one write is one command and one read one message.
	OpenFile func(ctx context.Context, path string) (*os.File, error)

	// MinBackoff and MaxBackoff bound the time from one attempt to connect to
	// the next, of which jitter takes off up to half. The defaults are 100 ms and 5 s.
	MinBackoff, MaxBackoff time.Duration

	// NoReconnect leaves a device failed until [Device.Recover].
	NoReconnect bool

	// FailFast makes [Device.Do] return [core.ErrLinkDown] at once while the
	// device is failed or retrying, instead of waiting for it.
	FailFast bool

	// Setup is run in order after every connect, before the device is ready. The lack
	// of a reply fails the link. A refusal, such as ERROR or a Modbus exception, is
	// logged. These commands are not in the books, and their Deadline, Tag, Receiver
	// and Urgent are ignored.
	Setup []core.Command

	// CheckSetup, unless nil, is given the reply to Setup[index], and the refusal that
	// the protocol sees in it or nil. An error from it fails the link. It runs on the
	// owner, must not block or use the device, and must not keep the reply.
	CheckSetup func(index int, reply []byte, refusal error) error

	Quirks Quirks

	// OnState is a callback for each change of state, with the cause of a failure.
	// Like OnUnsolicited it may run before the call that opens d has returned.
	OnState func(d *Device, state core.State, cause error)

	// OnUnsolicited is a callback for input that the device sends unasked. The
	// payload is valid only during the call. [Device.Listen] adds one to an open device.
	OnUnsolicited func(d *Device, payload []byte)

	// Tap is a callback for everything that crosses the link, in the pieces in which
	// it was written and read, and without any encryption or escaping. The data is
	// valid only during the call, and must not be changed.
	Tap func(d *Device, what Traffic, data []byte)

	// Name stands for the device in logs and errors. The default is its address.
	Name string

	// Logger is called on the owner, like a callback. The default is the loop's.
	Logger *slog.Logger

	// Backend is that of the loop which [Open] makes. [Loop.Open] refuses one
	// that differs from its own.
	Backend Backend
}

// Quirks allow for devices that break the rules. All are off by default.
type Quirks struct {
	// ConnectPause is the wait between connecting and the first request.
	ConnectPause time.Duration

	// Gap is the least time from a request or its reply to the next request.
	Gap time.Duration

	// ConnectionPerCommand opens a new connection for each command. The device
	// stays ready in between.
	ConnectionPerCommand bool

	// AnyUnit accepts a reply that names the wrong unit. A hold then stops the
	// whole link.
	AnyUnit bool

	// ZeroID accepts Modbus TCP replies whose transaction id is zero, by treating
	// the link as one whose replies carry no id.
	ZeroID bool

	// Echo expects every request to come back before its reply, as it does through
	// some RS-485 adapters.
	Echo bool

	// HoldUnits holds units on Modbus TCP too, for a converter that would put the next
	// request on its bus while a late reply is there.
	HoldUnits bool

	// AnyID is ZeroID for a device that changes the transaction id in any other way,
	// as by swapping its bytes.
	AnyID bool
}

// Traffic says what [Options.Tap] is being told of.
type Traffic uint8

// The kinds of traffic.
const (
	Connected Traffic = iota + 1 // a new connection, with no data
	Sent
	Received
)

var trafficOf = [...]Traffic{backend.Open: Connected, backend.Write: Sent, backend.Read: Received}

// queueAllowance is the default deadline's time for waiting in a queue.
const queueAllowance = 10 * time.Second

// Check returns the error that opening a device would give for a bad address or
// option, or else the first that [Device.Submit] would give for a bad command. It
// opens nothing and looks up no name. The error wraps [core.ErrInvalid].
func Check(where string, o Options, commands ...core.Command) error {
	a, err := o.parseAddress(where)
	if err != nil {
		return err
	}
	if _, err := o.Backend.clean(); err != nil {
		return err
	}
	var payloads mapping
	defer payloads.free()
	var none *host.Host // no port is made
	rules, err := o.rules(none.Endpoint(a, o.hostSettings()))
	if err != nil {
		return err
	}
	if _, err := link.New(rules, link.Memory{Allocate: payloads.allocate, LargePayloads: &payloads}, new(link.Mail)); err != nil {
		return err
	}
	for _, c := range commands {
		if err := rules.Prepare(&c); err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) rules(e backend.Endpoint) (*link.Rules, error) {
	if err := o.checkDurations(); err != nil {
		return nil, err
	}
	c := link.Config{
		Name:           cmp.Or(o.Name, e.Name),
		Medium:         e.Medium,
		LocalPort:      e.LocalPort,
		Datagrams:      e.Datagrams,
		Heartbeat:      e.Heartbeat,
		Protocol:       o.Protocol,
		Instance:       rand.Uint64(),
		Ingress:        o.Ingress,
		Quota:          o.Quota,
		History:        cmp.Or(o.History, 64),
		Window:         o.Window,
		ReplyTimeout:   cmp.Or(o.ReplyTimeout, time.Second),
		Hold:           o.Hold,
		Fence:          o.Fence,
		Owed:           o.Owed,
		ConnectTimeout: cmp.Or(o.ConnectTimeout, e.ConnectTimeout, 5*time.Second),
		MaxBackoff:     cmp.Or(o.MaxBackoff, max(5*time.Second, o.MinBackoff)),
		NoReconnect:    o.NoReconnect,
		ReopenAfter:    cmp.Or(o.ReopenAfter, 5),
		DeadAfter:      cmp.Or(o.DeadAfter, 3),
		ProbeEvery:     o.ProbeEvery,
		Setup:          o.Setup,
		CheckSetup:     failOnPanic(o.CheckSetup),
		Quirks:         link.Quirks(o.Quirks),
	}
	c.MinBackoff = cmp.Or(o.MinBackoff, min(100*time.Millisecond, c.MaxBackoff))
	if c.MinBackoff > c.MaxBackoff {
		return nil, fmt.Errorf("%w: MinBackoff %v is over MaxBackoff %v", core.ErrInvalid, c.MinBackoff, c.MaxBackoff)
	}
	if c.Protocol == nil {
		c.Protocol = frame.Protocol{}
	}
	return link.NewRules(c)
}

// failOnPanic keeps a check that panics from taking the owner with it.
func failOnPanic(check func(int, []byte, error) error) func(int, []byte, error) error {
	if check == nil {
		return nil
	}
	return func(index int, reply []byte, refusal error) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("CheckSetup panicked: %v", cause)
			}
		}()
		return check(index, reply, refusal)
	}
}

func (o *Options) checkDurations() error {
	for _, option := range [...]struct {
		name string
		d    time.Duration
	}{
		{"ReplyTimeout", o.ReplyTimeout}, {"Deadline", o.Deadline}, {"Hold", o.Hold}, {"ProbeEvery", o.ProbeEvery},
		{"ConnectTimeout", o.ConnectTimeout}, {"MinBackoff", o.MinBackoff}, {"MaxBackoff", o.MaxBackoff},
		{"ConnectPause", o.Quirks.ConnectPause}, {"Gap", o.Quirks.Gap},
	} {
		if option.d < 0 {
			return fmt.Errorf("%w: %s %v is negative", core.ErrInvalid, option.name, option.d)
		}
	}
	return nil
}
