//go:build linux

package site

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// Config is what a site should consist of. The site keeps the slices and maps in a link's
// Options, a setup, a source and an output, so make new ones to change them.
//
// At [Site.Apply] a part is as it was if its link is, and all its fields are equal. Pointers
// are equal if they point to the same thing, and a field that holds a function always differs.
type Config struct {
	Links    []LinkConfig
	Devices  []DeviceConfig
	Gateways []GatewayConfig
	Outputs  []Output
}

// LinkConfig describes a connection or a serial port.
type LinkConfig struct {
	Name, Address string

	// Options have their Name, Logger and Owed set by the site. Where Quota, DeadAfter,
	// ReopenAfter and MaxBackoff are zero, it suits them to the link's devices and gateways.
	Options linux.Options

	// UnitSetup are Modbus PDUs for each unit that has a device, ahead of the device's own Setup
	// and of gateways' clients. Unlike with Options.Setup, a silent unit fails only itself.
	UnitSetup [][]byte

	// StrictSetup fails the link if a command of Options.Setup is refused, and the unit if one
	// of UnitSetup is. By default that is logged.
	StrictSetup bool
}

// DeviceConfig describes a device.
type DeviceConfig struct {
	Name string
	Link string // its name, which is empty for a map of formulas alone, or a source that needs none

	// Poll says what to read: a Unit and its Map, or a Source. Its Name, Setup and
	// CycleEnded are set by the site.
	Poll poll.Config

	// Source, unless nil, makes Poll.Source, for one that needs its link.
	Source SourceConfig

	// Setup are PDUs for a Modbus unit, which are sent as those of a [poll.Setup] are, and also
	// before Discover. StrictSetup makes the device unreachable if it refuses one. By default
	// that is logged.
	Setup       [][]byte
	StrictSetup bool

	// Discover, unless nil, supplies the Map or the Source, once the device has been asked.
	Discover Discoverer

	// Only, unless empty, are patterns with * and ? for the names of the points to poll, in
	// place of Poll.Only.
	Only []string

	// Writable names the only points that [Device.Write] may set.
	Writable []string

	// Rules are for some of those, by their names as they stand in Writable.
	Rules map[string]Rules

	// Unlock is written, in order, just before each write to the device, as
	// [poll.Change.Unlock] is. Its points need not be in Writable.
	Unlock []Setting
}

// A SourceConfig describes a source on a link, as meterbus.Meter, dsmr.Meter and
// query.Instrument do. If it has a String method, that gives [Device.Place].
type SourceConfig interface {
	// NewSource must not block or use the link, which need not be up. To check a configuration
	// it is called with nil, and the source is then only asked for its points.
	NewSource(link *linux.Device) poll.Source
}

// A Discoverer finds out what there is to read, from a device that describes itself.
type Discoverer interface {
	// Discover completes c. It is called in the background, while the link is up, until it
	// succeeds. It must end with ctx.
	Discover(ctx context.Context, link *linux.Device, c *poll.Config, log *slog.Logger) error
}

// GatewayConfig describes a gateway, which shares a link among Modbus clients.
type GatewayConfig struct {
	Link   string // its name
	Listen string // HOST:PORT, tls://HOST:PORT?cert=FILE, or a serial port

	Units   map[uint8]uint8 // as [gateway.Route.Map]
	Options gateway.Options // whose Routes, Prepare and Logger are set by the site
}

// clone also copies the lists that say who may read and write what, or else a change that the
// caller made in place would not count as one.
func (c *Config) clone() Config {
	own := Config{slices.Clone(c.Links), slices.Clone(c.Devices), slices.Clone(c.Gateways), slices.Clone(c.Outputs)}
	for i := range own.Devices {
		d := &own.Devices[i]
		d.Only, d.Writable = slices.Clone(d.Only), slices.Clone(d.Writable)
		d.Rules, d.Unlock = maps.Clone(d.Rules), slices.Clone(d.Unlock)
		if d.Poll.Limits != nil {
			d.Poll.Limits = new(*d.Poll.Limits)
		}
	}
	for i := range own.Gateways {
		g, clients := &own.Gateways[i], &own.Gateways[i].Options.Clients
		g.Units, g.Options.WriteRoles = maps.Clone(g.Units), slices.Clone(g.Options.WriteRoles)
		clients.Units, clients.Allow = slices.Clone(clients.Units), slices.Clone(clients.Allow)
	}
	return own
}

func (c *DeviceConfig) place() string {
	switch source := c.Source.(type) {
	case nil:
		return fmt.Sprint("unit ", c.Poll.Unit)
	case fmt.Stringer:
		return source.String()
	}
	return ""
}

// knownMap returns the device's points, or nil if only the device can tell.
func (c *DeviceConfig) knownMap() *points.Map {
	if c.Source == nil {
		return c.Poll.Map
	}
	m, err := points.NewPlainMap(c.Source.NewSource(nil).Points())
	if err != nil || m.Len() == 0 { // the poller gives that error
		return nil
	}
	return m
}

// check finds the mistakes in how the parts fit together, and those that outputs know of.
func (c *Config) check() error {
	var errs []error
	links, devices := map[string]bool{}, map[string]bool{}
	for _, l := range c.Links {
		if l.Name == "" || links[l.Name] {
			errs = append(errs, fmt.Errorf("link %q needs a name of its own", l.Name))
		}
		links[l.Name] = true
	}
	for _, d := range c.Devices {
		if d.Name == "" || devices[d.Name] {
			errs = append(errs, fmt.Errorf("device %q needs a name of its own", d.Name))
		}
		devices[d.Name] = true
		if !links[d.Link] && (d.Link != "" || d.Poll.Source == nil && d.Discover == nil && d.Poll.Map == nil) {
			errs = append(errs, fmt.Errorf("device %q: there is no link %q", d.Name, d.Link))
		}
		if len(d.Setup) > 0 && !d.isUnit() {
			errs = append(errs, fmt.Errorf("device %q: only a Modbus unit on a link can have a setup", d.Name))
		}
		if d.Source != nil && d.Poll.Source != nil {
			errs = append(errs, fmt.Errorf("device %q has both Source and Poll.Source", d.Name))
		}
		if !d.hasRules() {
			continue
		}
		if err := d.checkRules(d.knownMap()); err != nil {
			errs = append(errs, fmt.Errorf("device %q: %w", d.Name, err))
		}
	}
	errs = append(errs, c.checkLeases()...)
	for _, g := range c.Gateways {
		if !links[g.Link] {
			errs = append(errs, fmt.Errorf("a gateway: there is no link %q", g.Link))
		}
	}
	for _, fault := range c.CheckFormulas() {
		errs = append(errs, fault)
	}
	for _, o := range c.Outputs {
		switch o := o.(type) {
		case nil:
			errs = append(errs, errors.New("an output is nil"))
		case interface{ Check() error }:
			errs = append(errs, o.Check())
		}
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%w: %w", core.ErrInvalid, err)
	}
	return nil
}
