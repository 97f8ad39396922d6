package server

import (
	"cmp"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	defaultMaxClients       = 1024
	defaultIdleTimeout      = 10 * time.Minute
	defaultWriteTimeout     = 5 * time.Second
	defaultHandshakeTimeout = 10 * time.Second

	broadcast = 0    // the unit that stands for all, on RTU and ASCII
	directly  = 0xFF // the unit that stands for the server itself, on TCP
)

// Options are a server's settings. The zero value suits a handler that answers at once.
type Options struct {
	// Protocol is [modbus.TCP], [modbus.RTU] or [modbus.ASCII], of whose fields
	// RegisterSize and WideFrom apply. Nil means RTU on a serial line and TCP elsewhere.
	Protocol proto.Protocol

	// Units are the units that the server answers for. Empty means all, which is wrong
	// on a bus that has other devices. On RTU and ASCII any other unit is ignored, but
	// for broadcasts. On TCP it gets exception 11, but for 0 and 255, by which clients
	// address a server directly.
	Units []uint8

	// Unchecked gives the handler even the requests that break their function's rules,
	// for a gateway that judges each by the device that it is for.
	Unchecked bool

	// Echo says that an RTU or ASCII stream reads back what is written to it, as some
	// RS-485 adapters do. The server finds that out by itself, except on a socket. It can
	// miss an echo that takes more than 200 ms, or that is sometimes lost.
	Echo bool

	// Allow lists the networks that clients may come from. Empty means any.
	Allow []netip.Prefix

	// MaxClients limits the connections. One beyond it is closed. Zero means 1024.
	MaxClients int

	// MaxPipeline, unless zero, has the server go on reading from a Modbus TCP client
	// while the handler works, and limits that client's unanswered requests. One beyond
	// it gets exception 6 at once. This suits a handler that waits: its context ends as
	// soon as the client goes, and [Request.Arrived] includes the wait in the pipeline.
	// With zero, which is faster, further requests wait in the socket.
	MaxPipeline int

	// MayWait, unless nil, reports whether a request for a unit may have a long wait
	// even when it is the only one unanswered. It is asked when a client stops sending,
	// and only with MaxPipeline. If the request may wait, the server finds out whether
	// the client has gone, by sending it the first two bytes of the reply early.
	MayWait func(unit uint8) bool

	// IdleTimeout is how long a client may go with no whole request unanswered. Zero
	// means 10 minutes, and a negative value for ever.
	IdleTimeout time.Duration

	// WriteTimeout is how long a client may leave its socket full. Zero means 5 s.
	WriteTimeout time.Duration

	// HandshakeTimeout is how long a TLS handshake may take. Zero means 10 s.
	HandshakeTimeout time.Duration

	// Logger gets a line for each client that is dropped and each failure of the
	// handler, and at the debug level for clients that come and go. Nil means no log.
	Logger *slog.Logger
}

// settings are options that have been checked and completed.
type settings struct {
	Options
	widths mbwire.Widths
	owns   [256]bool // by unit
}

func newSettings(o Options) (settings, error) {
	switch {
	case o.MaxClients < 0:
		return settings{}, invalid("a limit of %d clients is negative", o.MaxClients)
	case o.MaxPipeline < 0:
		return settings{}, invalid("a pipeline of %d requests is negative", o.MaxPipeline)
	case o.WriteTimeout < 0:
		return settings{}, invalid("the write timeout %v is negative", o.WriteTimeout)
	case o.HandshakeTimeout < 0:
		return settings{}, invalid("the handshake timeout %v is negative", o.HandshakeTimeout)
	}
	o.Protocol = proto.Underlying(o.Protocol)
	o.MaxClients = cmp.Or(o.MaxClients, defaultMaxClients)
	o.IdleTimeout = cmp.Or(o.IdleTimeout, defaultIdleTimeout)
	o.WriteTimeout = cmp.Or(o.WriteTimeout, defaultWriteTimeout)
	o.HandshakeTimeout = cmp.Or(o.HandshakeTimeout, defaultHandshakeTimeout)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))

	s := settings{Options: o}
	for unit := range s.owns {
		s.owns[unit] = len(o.Units) == 0 || slices.Contains(o.Units, uint8(unit))
	}
	var err error
	s.Allow, err = unmapped(o.Allow)
	if err != nil {
		return settings{}, err
	}
	s.widths, err = widthsOf(o.Protocol)
	return s, err
}

func widthsOf(p proto.Protocol) (w mbwire.Widths, err error) {
	switch p := p.(type) {
	case nil:
		return w, nil
	case modbus.TCP:
		w = mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}
	case modbus.ASCII:
		w = mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}
	case modbus.RTU:
		if p.SwapCRC {
			return w, invalid("the server does not swap its CRC")
		}
		w = mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}
	default:
		return w, invalid("the server speaks modbus.TCP, modbus.RTU or modbus.ASCII, not %T", p)
	}
	_, err = p.Traits(proto.Medium{})
	return w, err
}

// unmapped returns a copy of networks in which IPv4 has its plain form.
func unmapped(networks []netip.Prefix) ([]netip.Prefix, error) {
	const mappingBits = 96
	networks = slices.Clone(networks)
	for i, p := range networks {
		if !p.IsValid() {
			return nil, invalid("entry %d of Allow is not a network", i)
		}
		if p.Addr().Is4In6() && p.Bits() >= mappingBits {
			networks[i] = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappingBits)
		}
	}
	return networks, nil
}

func (s *settings) hasWideRegisters() bool { return s.widths.Size > mbwire.StandardWidth }

func (s *settings) allows(client net.Addr) bool {
	if len(s.Allow) == 0 {
		return true
	}
	tcp, _ := client.(*net.TCPAddr) // nil gives an address that is in no network
	ip := tcp.AddrPort().Addr().Unmap().WithZone("")
	return slices.ContainsFunc(s.Allow, func(p netip.Prefix) bool { return p.Contains(ip) })
}
