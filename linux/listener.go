//go:build linux

package linux

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/dialin"
	"github.com/devsdk/devsdk/linux/internal/virtual"
)

// ListenOptions are a listener's settings. The zero value works.
type ListenOptions struct {
	// Allow are the networks that may connect. By default any may.
	Allow []netip.Prefix

	// MaxUnidentified bounds the connections that have yet to send a registration.
	// One more closes the oldest. The default is 1024.
	MaxUnidentified int

	// IdentifyTimeout is how long each of them may take. The default is 10 s.
	IdentifyTimeout time.Duration

	// Logger is warned of callers that are turned away, at most once a second. It is
	// called on the listener's goroutines. By default nothing is logged.
	Logger *slog.Logger
}

// Identity is what a device that dials in sends of its own accord. Each part has at
// most 256 bytes.
type Identity struct {
	// Registration begins each of its connections. It may be empty only for a
	// listener's sole device, which then gets any caller. While it has one, others wait.
	Registration string

	// Heartbeat, unless empty, is ignored between messages.
	Heartbeat string
}

// Listener is a TCP port to which many devices dial in. For a single device, an
// address that begins with listen:// is enough.
type Listener struct {
	address  address.Address
	listener *dialin.Listener
}

// Listen listens on listen://HOST:PORT, or HOST:PORT. Without a host that is every
// interface, and port 0 is a free one.
func Listen(where string, o ListenOptions) (*Listener, error) {
	a, err := address.ParseListen(where)
	switch {
	case err != nil:
		return nil, err
	case virtual.Current() != virtual.Outside:
		return nil, virtual.Refuse("a Listener")
	case a.Kind != address.Listen && a.Kind != address.TCP || a.DialIn != address.DialIn{}:
		return nil, fmt.Errorf("%w: a listener's address is listen://HOST:PORT with no keys, not %s", core.ErrInvalid, a)
	case o.MaxUnidentified < 0 || o.IdentifyTimeout < 0:
		return nil, fmt.Errorf("%w: MaxUnidentified and IdentifyTimeout cannot be negative", core.ErrInvalid)
	case slices.ContainsFunc(o.Allow, func(p netip.Prefix) bool { return !p.IsValid() }):
		return nil, fmt.Errorf("%w: Allow has a network that is not valid", core.ErrInvalid)
	}
	l, err := dialin.Listen(a.HostPort(), dialin.Config{
		Allow:           o.Allow,
		MaxUnidentified: o.MaxUnidentified,
		IdentifyTimeout: o.IdentifyTimeout,
		Warn:            dialin.LogTo(o.Logger),
	})
	if err != nil {
		return nil, err
	}
	l.Start()
	a.Kind, a.Port = address.Listen, l.Port()
	return &Listener{address: a, listener: l}, nil
}

// Address returns the listener's address, with the port that it has.
func (l *Listener) Address() string { return l.address.String() }

// Open is [Loop.Open] for the device with the given identity, which is ready once it
// has dialled in. No other open device may have its registration. A listener's
// devices may be on different loops.
func (l *Listener) Open(loop *Loop, id Identity, o Options) (*Device, error) {
	mailbox, err := l.listener.Expect(id.Registration, id.Heartbeat)
	if err != nil {
		return nil, err
	}
	a := l.address
	a.DialIn = address.DialIn{ID: id.Registration, Heartbeat: id.Heartbeat}
	d, err := loop.open(a.String(), mailbox, o)
	if err != nil {
		mailbox.Close()
	}
	return d, err
}

// Close frees the port. Devices keep the connections that they have, but get no more.
// It may be called more than once.
func (l *Listener) Close() error {
	l.listener.Close()
	return nil
}
