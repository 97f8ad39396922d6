//go:build linux

package gateway

import (
	"cmp"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// The limits that suit most sites.
const (
	DefaultMaxClients  = 256
	DefaultMaxPipeline = 256
	DefaultIdleTimeout = 10 * time.Minute
)

// The highest that the limits may be set.
const (
	MostClients  = 10000
	MostPipeline = 4096
)

const (
	defaultWriteTimeout = 5 * time.Second
	// defaultDeadline is in addition to the reply timeout, as the driver's is.
	defaultDeadline = 10 * time.Second
	// maxBackoff is short because a request may have to wait it out, when the
	// device keeps closing idle connections.
	maxBackoff = 500 * time.Millisecond
)

// Config is a gateway's settings.
type Config struct {
	Address string

	// Device must name a Modbus protocol. Its Deadline runs from a request's
	// arrival. Quota, FailFast, OnState and Logger are the gateway's to set.
	Device linux.Options

	// ReadOnly passes only the requests that are known to change nothing.
	ReadOnly bool

	// UnitZeroAs, unless zero, is the unit that requests for unit 0 go to.
	UnitZeroAs uint8

	// Broadcast lets writes to unit 0 onto a serial bus.
	Broadcast bool

	// Allow lists the networks that clients may come from. Empty means any.
	Allow []netip.Prefix

	MaxClients  int
	MaxPipeline int // unanswered requests of one client

	// IdleTimeout is how long a client may go with no request unanswered. Zero
	// means for ever.
	IdleTimeout time.Duration

	// WriteTimeout is how long a client may leave its socket full. Zero means 5 s.
	WriteTimeout time.Duration

	Logger *slog.Logger
}

// complete checks c and fills in what it leaves open.
func (c *Config) complete() error {
	_, tcp := c.Device.Protocol.(modbus.TCP)
	switch {
	case !tcp && !c.onBus():
		return invalid("the gateway's device must speak modbus-tcp, modbus-rtu or modbus-ascii")
	case c.MaxClients < 1 || c.MaxClients > MostClients:
		return invalid("a limit of %d clients is not from 1 to %d", c.MaxClients, MostClients)
	case c.MaxPipeline < 1 || c.MaxPipeline > MostPipeline:
		return invalid("a pipeline of %d requests is not from 1 to %d", c.MaxPipeline, MostPipeline)
	case c.IdleTimeout < 0:
		return invalid("the idle timeout %v is negative", c.IdleTimeout)
	case c.Broadcast && c.UnitZeroAs != 0:
		return invalid("unit 0 cannot be both a broadcast and unit %d", c.UnitZeroAs)
	case c.Broadcast && tcp:
		return invalid("Modbus TCP has no broadcasts: unit 0 is passed on like any other")
	}
	c.WriteTimeout = cmp.Or(c.WriteTimeout, defaultWriteTimeout)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))

	d := &c.Device
	d.Quota, d.FailFast = c.MaxClients, false // a client has one command in the driver at most
	d.MaxBackoff = cmp.Or(d.MaxBackoff, max(maxBackoff, d.MinBackoff))
	d.Deadline = cmp.Or(d.Deadline, defaultDeadline+cmp.Or(d.ReplyTimeout, time.Second))
	return nil
}

// onBus reports whether the protocol is a serial one, where unit 0 is a broadcast.
func (c *Config) onBus() bool {
	switch c.Device.Protocol.(type) {
	case modbus.RTU, modbus.ASCII:
		return true
	}
	return false
}

func (c *Config) allows(client netip.Addr) bool {
	client = client.Unmap().WithZone("")
	return len(c.Allow) == 0 || slices.ContainsFunc(c.Allow, func(p netip.Prefix) bool { return p.Contains(client) })
}
