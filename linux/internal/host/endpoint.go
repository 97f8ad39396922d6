//go:build linux

package host

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/dialin"
	"github.com/devsdk/devsdk/proto"
)

// transport is what differs between the kinds of link. Its methods run on the owner.
type transport interface {
	// open starts to give p a descriptor, and ends by calling p.opened.
	open(p *port, deadline core.Time)

	// unacknowledged is [backend.Port.Unacknowledged] for an open descriptor.
	unacknowledged(fd int) int

	// close releases a descriptor on which no operation is running. If that may
	// block, it returns the work instead, to be run off the owner.
	close(fd int, drain bool) (blocking func())
}

// Settings tune the kinds of link that they apply to.
type Settings struct {
	// UserTimeout, if positive, is how long a TCP peer may acknowledge nothing
	// before the connection fails.
	UserTimeout time.Duration

	// UntimedLookup leaves the look-up of a name to the resolver's own timeouts,
	// and adds the time that it takes to the deadline of the open.
	UntimedLookup bool

	// These are as in linux.Options, and may be nil.
	TLS  *tls.Config
	Dial DialFunc

	// Mailbox is a device's place on a shared listener. Without one, a device that
	// dials in gets a listener of its own.
	Mailbox *dialin.Mailbox

	// Logger, unless nil, is warned of the callers that a device's own listener turns
	// away. It is called on the owner.
	Logger *slog.Logger
}

// kind is how an address is reached.
type kind struct {
	transport transport
	layer     layer // nil if the link's bytes go as they are
	medium    proto.Medium
	localPort bool
	datagrams bool

	// These are as in backend.Endpoint.
	heartbeat      string
	connectTimeout time.Duration
	release        func()
}

var kinds = map[address.Kind]func(address.Address, Settings) kind{
	address.TCP:     newTCP,
	address.Unix:    newUnixSocket,
	address.Serial:  newSerial,
	address.TLS:     newTLS,
	address.Telnet:  newTelnet,
	address.RFC2217: newRFC2217,
	address.UDP:     newUDP,
	address.Listen:  newDialIn,
}

// Endpoint returns the endpoint that a names. Any goroutine may call it.
func (h *Host) Endpoint(a address.Address, s Settings) backend.Endpoint {
	k := kinds[a.Kind](a, s)
	return backend.Endpoint{
		Name:           a.String(),
		Medium:         k.medium,
		LocalPort:      k.localPort,
		Datagrams:      k.datagrams,
		Heartbeat:      k.heartbeat,
		ConnectTimeout: k.connectTimeout,
		Release:        k.release,
		NewPort:        func(id int) backend.Port { return k.newPort(h, id) },
	}
}

func (k kind) newPort(h *Host, id int) backend.Port {
	p := h.newPort(id, k.transport)
	if k.datagrams {
		return newDatagramPort(p)
	}
	return wrap(p, k.layer)
}
