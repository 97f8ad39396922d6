//go:build linux

package site

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/owed"
	"github.com/devsdk/devsdk/internal/app/tuning"
	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/linux"
)

const (
	// spareQuota is a link's room for writes and discovery, beyond its window of polls.
	spareQuota = 64
	// keepingAtOnce keeps the repeats and fallbacks of a large bus within that.
	keepingAtOnce = 16
	// mostClientQuota bounds the room for gateways' clients. Any more wait for it.
	mostClientQuota = 1024
)

// Link is a connection or a serial port.
type Link struct {
	Name    string
	Address string // in full, as the driver gives it
	Device  *linux.Device

	config LinkConfig
	note   *owed.Note
	setups unitSetups

	// discovering has room for one. On a slow bus, many discoveries at once would all
	// run out of time in the link's queue.
	discovering chan struct{}

	keeping chan struct{} // holds one for each repeat or fallback that is on its way
}

// device returns nil for no link.
func (l *Link) device() *linux.Device {
	if l == nil {
		return nil
	}
	return l.Device
}

// demand is what its devices and gateways ask of a link. It counts only when the link is
// opened, so that a link stays open while they come and go.
type demand struct{ retries, clients int }

func (c *Config) demands() map[string]demand {
	all := map[string]demand{}
	add := func(link string, retries, clients int) {
		all[link] = demand{max(all[link].retries, retries), all[link].clients + clients}
	}
	for _, d := range c.Devices {
		add(d.Link, d.Poll.Retries, 0)
	}
	for _, g := range c.Gateways {
		add(g.Link, g.Options.Retries, cmp.Or(g.Options.Clients.MaxClients, mostClientQuota))
	}
	return all
}

// units returns, by link, the Modbus units that have devices.
func (c *Config) units() map[string][]uint8 {
	all := map[string][]uint8{}
	for _, d := range c.Devices {
		if d.isUnit() {
			all[d.Link] = append(all[d.Link], d.Poll.Unit)
		}
	}
	return all
}

// options returns those for the driver, but for the log and the replies that are owed.
func (c *LinkConfig) options(d demand) linux.Options {
	o := c.Options
	o.Name = c.Name
	o.Quota = cmp.Or(o.Quota, spareQuota+o.Window+min(d.clients, mostClientQuota))
	tuning.AllowForRetries(&o, d.retries)
	if d.clients > 0 {
		o.MaxBackoff = cmp.Or(o.MaxBackoff, max(o.MinBackoff, tuning.GatewayBackoff))
	}
	if c.StrictSetup && o.CheckSetup == nil {
		o.CheckSetup = func(_ int, _ []byte, refusal error) error { return refusal }
	}
	return o
}

func (s *Site) startLink(c LinkConfig, d demand) (*Link, error) {
	note := owed.UserFolder().Find(c.Address)
	o := c.options(d)
	o.Owed = note.Owed
	// Each link has its own throttle, so that one which flaps does not hide the others.
	o.Logger = logthrottle.New(slog.New(linkHandler{s.log.Handler()}))
	device, err := s.loop.Open(c.Address, o)
	if err != nil {
		return nil, fmt.Errorf("link %q: %w", c.Name, err)
	}
	return &Link{
		Name: c.Name, Address: device.Address(), Device: device, config: c, note: note,
		discovering: make(chan struct{}, 1), keeping: make(chan struct{}, keepingAtOnce),
	}, nil
}

// closeLinks stops all at once, since each may wait a while for a reply that it is owed.
func (s *Site) closeLinks(links []*Link) {
	for _, l := range links {
		l.Device.PostStop()
	}
	for _, l := range links {
		_ = l.Device.Close() // which fails only in a callback
		if err := l.note.Leave(l.Device.Owed()); err != nil {
			s.log.Warn("left no note", "link", l.Name, "cause", err)
		}
	}
}

// isConnecting reports whether the link has yet to come up or fail for the first time.
func (l *Link) isConnecting() bool {
	return l != nil && !l.Device.Up() && l.Device.Snapshot().LastError == nil
}

// downError wraps [core.ErrLinkDown], with the cause if one is known.
func (l *Link) downError() error {
	switch cause := l.Device.Snapshot().LastError; {
	case cause == nil:
		return core.ErrLinkDown
	case errors.Is(cause, core.ErrLinkDown):
		return cause
	default:
		return fmt.Errorf("%w: %w", core.ErrLinkDown, cause)
	}
}

// linkHandler logs as a link what the driver calls a device, which in a site is a unit.
type linkHandler struct{ slog.Handler }

func (h linkHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for i := range attrs {
		if attrs[i].Key == "device" {
			attrs[i].Key = "link"
		}
	}
	return h.Handler.WithAttrs(attrs)
}
