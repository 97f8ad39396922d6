//go:build linux

package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto"
)

// Polling is the settings that say what to poll on a device of any kind.
type Polling struct {
	Source
	Only []string

	every  time.Duration
	limits points.Limits
	kind   *kind
}

// AddFields adds the settings to a table, which has the fields unit and id already.
func (p *Polling) AddFields(t *Table) {
	t.Texts(&p.Only, "only", "poll only the names that match a `pattern` with * and ?, or one of several with commas; repeatable")
	Add(t, &p.every, "every", "time", parsePeriod,
		"the period of points that have none in the map; 0 is back to back (default 1s; for mbus, 1m; for p1, each telegram)")
	p.Source.AddFields(t, nil)
	AddLimits(t, &p.limits)

	t.Restrict(BusProtocols, "unit")
	t.limit(Protocols{MBus}, "id")
	t.Restrict(MappedProtocols, slices.Concat([]string{"map", "order"}, ListKeys)...)
	t.Restrict(ModbusProtocols, "models", "max-read", "max-gap")
	t.Restrict(slices.Concat(BusProtocols, TextProtocols), "retries")
}

// Speak says which of [PolledProtocols] the link has, once the settings have been filled in. It
// refuses those that would be ignored, and comes before the other methods.
func (p *Polling) Speak(name ProtoName) error {
	p.kind = &kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.protocols.Has(name) })]
	p.Want(p.kind.list)
	switch {
	case p.IsSunSpec() && name.IsText():
		return setting.Blame(Invalid("sunspec is for %s %s, not %s", setting.Name("proto"), ModbusProtocols.brief(), name), "map")
	case p.table.Given("unit") && p.table.Given("id"):
		return Invalid("give %s or %s, not both", setting.Name("id"), setting.Name("unit"))
	}
	return p.table.CheckFor(name)
}

// CheckPlace refuses a unit that cannot be read on a link whose Options has run.
func (p *Polling) CheckPlace(link *Link, o *linux.Options, at Place) error {
	return p.kind.checkPlace(link, o, at)
}

// Device returns what the settings mean for the device at a place, apart from Only. Its map is
// nil if it has none, or has yet to be asked for one.
func (p *Polling) Device(at Place, m *points.Map) Device {
	d := Device{Poll: poll.Config{Every: p.kind.every, Retries: p.Retries}}
	if p.table.Given("every") {
		d.Poll.Every = cmp.Or(p.every, poll.BackToBack)
	}
	p.kind.describe(&d, p, at, m)
	return d
}

// Place is where a device is on its link.
type Place struct {
	Unit uint8
	ID   string // of an M-Bus meter, which then needs no Unit
}

// Device is one that is to be polled.
type Device struct {
	Poll poll.Config

	// Source is nil for Modbus, whose map is in Poll.
	Source interface {
		NewSource(link *linux.Device) poll.Source
	}
}

// On returns the device as a poller takes it. With a nil link that can only be checked.
func (d Device) On(link *linux.Device) poll.Config {
	if d.Source != nil {
		d.Poll.Source = d.Source.NewSource(link)
	}
	return d.Poll
}

// Check finds what would go wrong on a link with a protocol, which is nil for no link.
func (d Device) Check(p proto.Protocol) error {
	if source, ok := d.Source.(interface{ Check(proto.Protocol) error }); ok {
		if err := source.Check(p); err != nil {
			return err
		}
	}
	return poll.Check(p, d.On(nil))
}
