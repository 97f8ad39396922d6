//go:build linux

package gateway

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

// MaxRetries is the highest that [Options.Retries] may be.
const MaxRetries = 10

const (
	defaultMaxPipeline = 256
	// queueAllowance is the part of the default deadline that is for waiting in line.
	queueAllowance = 10 * time.Second
)

// Options are a gateway's settings. Only Routes is needed.
type Options struct {
	Routes []Route

	// ReadOnly passes only the requests that are known to change nothing.
	ReadOnly bool

	// WriteRoles, unless nil, are the roles whose clients may write. To any other client
	// the gateway is as with ReadOnly. The role is that of Modbus/TCP Security, in a
	// certificate that the TLS listener has verified, so a listener that verifies none lets
	// nobody write. Serving a plain listener or stream is an error.
	WriteRoles []string

	// Broadcast lets writes to unit 0 onto a serial bus.
	Broadcast bool

	// Retries is how many more times a read of functions 1 to 4 is sent, if its reply
	// is lost, damaged or doubtful. Nothing else is ever sent again. Each lost reply counts
	// towards the device's DeadAfter and ReopenAfter, so raise those with it.
	Retries int

	// Cache, unless zero, lets equal reads of functions 1 to 4 share one request: those
	// that come while it is under way, and for this long after its reply. Anything else
	// that is sent to a unit, by any user of the device, empties that unit's cache.
	Cache time.Duration

	// Deadline is a request's whole budget, from its arrival. Zero means 10 s, plus the
	// device's reply timeout, and two more of those for each retry.
	Deadline time.Duration

	// Prepare, unless nil, is called before each request is passed on, with the device and the
	// unit that it is for. An error fails the request, as one from the device would. It is
	// called concurrently, and must end with ctx.
	Prepare func(ctx context.Context, device *linux.Device, unit uint8) error

	// Clients has the limits on clients, and the protocol that they speak. A MaxPipeline
	// of zero means 256. Unchecked, MayWait and Logger are the gateway's to set.
	Clients server.Options

	// Logger gets each kind of line at most three times a minute. Nil means no log.
	Logger *slog.Logger
}

// Route says which of the clients' units are on a device.
type Route struct {
	// Device must speak [modbus.TCP], [modbus.RTU] or [modbus.ASCII].
	Device *linux.Device

	// Units are the numbers by which clients reach it, besides the keys of Map. One
	// route may have none, and then takes every unit that no other names.
	Units []uint8

	// Map gives, for a unit that clients ask for, the one that the request is sent to.
	// The reply has the client's number.
	Map map[uint8]uint8
}

func (o *Options) check() error {
	switch {
	case len(o.Routes) == 0:
		return invalid("a gateway needs a route to a device")
	case o.WriteRoles != nil && o.ReadOnly:
		return invalid("WriteRoles lets some clients write, and ReadOnly none")
	case o.WriteRoles != nil && (len(o.WriteRoles) == 0 || slices.Contains(o.WriteRoles, "")):
		return invalid("WriteRoles is empty, or has an empty role")
	case o.Retries < 0 || o.Retries > MaxRetries:
		return invalid("%d retries is not from 0 to %d", o.Retries, MaxRetries)
	case o.Cache < 0:
		return invalid("the cache time %v is negative", o.Cache)
	case o.Deadline < 0:
		return invalid("the deadline %v is negative", o.Deadline)
	}
	return nil
}
