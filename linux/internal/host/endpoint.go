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
)

// transport is what differs between the kinds of link. Its methods run on the owner.
type transport interface {
	// open starts to give p a descriptor, and ends by calling p.opened.
	open(p *port, deadline core.Time)

	closer
}

// closer is the part of a transport that looks after an open descriptor.
type closer interface {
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
	TLS      *tls.Config
	Dial     DialFunc
	OpenFile OpenFunc

	// Mailbox is a device's place on a shared listener. Without one, a device that
	// dials in gets a listener of its own.
	Mailbox *dialin.Mailbox

	// Logger, unless nil, is warned of the callers that a device's own listener turns
	// away. It is called on the owner.
	Logger *slog.Logger
}

// kind is how an address is reached.
type kind struct {
	backend.Endpoint // without its Name and NewPort, which Host.Endpoint adds

	transport   transport
	layer       layer // nil if the link's bytes go as they are
	mayBeDevice bool  // the transport may give a character device
}

var kinds = map[address.Kind]func(address.Address, Settings) kind{
	address.TCP:        newTCP,
	address.Unix:       newUnixSocket,
	address.Serial:     newSerial,
	address.TLS:        newTLS,
	address.Telnet:     newTelnet,
	address.RFC2217:    newRFC2217,
	address.UDP:        newUDP,
	address.Listen:     newDialIn,
	address.UnixPacket: newUnixPacket,
	address.File:       newFile,
}

// Endpoint returns the endpoint that a names. Any goroutine may call it.
func (h *Host) Endpoint(a address.Address, s Settings) backend.Endpoint {
	k := kinds[a.Kind](a, s)
	k.Name = a.String()
	k.NewPort = func(id int) backend.Port { return k.wrap(h.newPort(id, k.transport)) }
	return k.Endpoint
}

// wrap adds to a plain port what this kind of link needs.
func (k *kind) wrap(p *port) backend.Port {
	switch {
	case k.Datagrams:
		p.framing = datagrams
		return &datagramPort{port: p}
	case k.layer != nil:
		p.above = &layeredPort{port: p, layer: k.layer, in: make([]byte, wireRead)}
		return p.above
	case k.mayBeDevice:
		return filePort{p}
	}
	return p
}
