//go:build linux

package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/proto/mbus"
)

const (
	usualMBusBaud = 2400

	// mbusTimeout is the 50 ms that a meter may take beyond its 330 bit times, for which the
	// driver allows, and 100 ms for a converter.
	mbusTimeout = 150 * time.Millisecond

	// mbusHold is short since silence is the usual answer, and a late one is still recognised.
	mbusHold = 20 * time.Millisecond

	byPrimary, bySecondary = "primary", "secondary"
)

var mbusProtocol = protocol{
	speaks: func(name config.ProtoName) bool { return name == config.MBus },
	lines: []line{
		{usualMBusBaud, address.Even, 0}, {9600, address.Even, 0}, {300, address.Even, 0}, {4800, address.Even, 0},
		{1200, address.Even, 0}, {19200, address.Even, 0}, {38400, address.Even, 0}, {600, address.Even, 0},
	},
	flags: []string{"by"},
	plan:  planMBus,
	tips: func(*command) []tip {
		return []tip{{when: "check that the level converter powers the bus; for a slow converter", change: []string{"--timeout", "2s"}}}
	},
}

// mbusFlags are those that only M-Bus takes.
type mbusFlags struct{ by string }

func (f *mbusFlags) add(t *config.Table) {
	config.Add(t, &f.by, "by", "kind", parseAddressKind, "the M-Bus addresses to try: primary or secondary (default both)")
}

func parseAddressKind(s string) (string, error) {
	kind := strings.ToLower(strings.TrimSpace(s))
	if kind != byPrimary && kind != bySecondary {
		return "", errors.New("want primary or secondary")
	}
	return kind, nil
}

// meterFind is an M-Bus meter that has answered.
type meterFind struct {
	// Unit is nil unless the meter alone answers at a primary address.
	Unit *uint8 `json:"unit,omitempty"`

	ID           string `json:"id"`
	Manufacturer string `json:"manufacturer,omitempty"`
	Version      uint8  `json:"version"`
	Medium       string `json:"medium"`
	Secondary    string `json:"secondary,omitempty"` // the whole address
	line

	identity mbus.Identity
}

func newMeterFind(i mbus.Identity, unit *uint8, l line) meterFind {
	f := meterFind{Unit: unit, ID: i.ID.String(), Version: i.Version, Medium: i.Medium.String(), line: l, identity: i}
	if i.Manufacturer != 0 {
		f.Manufacturer, f.Secondary = i.Manufacturer.String(), i.Address().ID
	}
	return f
}

func (f meterFind) String() string {
	if f.Unit == nil {
		return fmt.Sprintf("id %v%s", f.identity, f.suffix())
	}
	return fmt.Sprintf("unit %d, id %v%s", *f.Unit, f.identity, f.suffix())
}

// attempt is an address on the progress line.
type attempt string

func (a attempt) String() string { return string(a) }

// meterScan is a scan's state, from one round and one setting to the next.
type meterScan struct {
	units []uint8
	asked map[primary]*mbus.Identity // nil where no single meter answers
}

// primary is a primary address at one setting of the line.
type primary struct {
	unit uint8
	line line
}

// planMBus searches by secondary address first, since its first request finds any meter at all.
func planMBus(c *command) (rounds []round, err error) {
	m := &meterScan{asked: map[primary]*mbus.Identity{}}
	m.units, err = c.units(fmt.Sprint("0-", mbus.MaxUnit))
	if err != nil {
		return nil, err
	}
	if err := (mbus.Address{Unit: slices.Max(m.units)}).Check(); err != nil {
		return nil, err
	}
	if c.mbus.by == bySecondary && c.unitList != nil {
		return nil, config.Invalid("--units are primary addresses, so they are not for --by secondary")
	}
	if !c.Table.Given("timeout") {
		c.options.ReplyTimeout = mbusTimeout
	}
	c.options.Hold = cmp.Or(c.options.Hold, mbusHold)
	if c.mbus.by != byPrimary {
		rounds = append(rounds, m.searchIDs)
	}
	if c.mbus.by != bySecondary {
		rounds = append(rounds, m.tryUnits)
	}
	return rounds, nil
}

func (m *meterScan) searchIDs(ctx context.Context, b *bus) error {
	b.trying(attempt("secondary addresses" + b.line.suffix()))
	for meter, err := range mbus.Search(ctx, b.dev) {
		switch {
		case errors.Is(err, mbus.ErrUnidentified):
			b.missed(err)
			b.warn(fmt.Errorf("id %v%s answers, but gives no sound telegram; two meters may share it", meter.ID, b.line.suffix()))
		case errors.Is(err, mbus.ErrNoisy):
			b.missed(err)
			b.warn(fmt.Errorf("%w%s", err, b.line.suffix()))
		case err != nil:
			return cmp.Or(context.Cause(ctx), err)
		default:
			if err := m.listByID(ctx, b, meter); err != nil {
				return err
			}
		}
		b.trying(attempt("secondary addresses" + b.line.suffix()))
	}
	return nil
}

// listByID lists a meter that the search has found. The primary address in its telegram may be
// none, or shared, so it is listed only if it works.
func (m *meterScan) listByID(ctx context.Context, b *bus, meter mbus.Meter) error {
	at := primary{meter.Unit, b.line}
	if meter.Unit <= mbus.MaxUnit {
		if err := m.tryUnit(ctx, b, meter.Unit); err != nil {
			return err
		}
	}
	if there := m.asked[at]; there != nil && *there == meter.Identity {
		return nil // tryUnit has listed it
	}
	return b.found(newMeterFind(meter.Identity, nil, b.line))
}

func (m *meterScan) tryUnits(ctx context.Context, b *bus) error {
	for _, unit := range m.units {
		if err := m.tryUnit(ctx, b, unit); err != nil {
			return err
		}
	}
	return nil
}

// tryUnit lists the meter at a primary address, unless that has been asked before.
func (m *meterScan) tryUnit(ctx context.Context, b *bus, unit uint8) error {
	at := primary{unit, b.line}
	if _, asked := m.asked[at]; asked {
		return nil
	}
	m.asked[at] = nil
	b.trying(attempt(fmt.Sprintf("unit %d%s", unit, b.line.suffix())))
	meter, err := mbus.Identify(ctx, b.dev, mbus.Address{Unit: unit})
	switch {
	case err == nil:
		m.asked[at] = &meter.Identity
		return b.found(newMeterFind(meter.Identity, &unit, b.line))
	case errors.Is(err, mbus.ErrUnidentified):
		b.warn(fmt.Errorf("unit %d%s answers, but gives no sound telegram; if several meters share it, read each by its id", unit, b.line.suffix()))
	case !errors.Is(err, mbus.ErrAbsent):
		return cmp.Or(context.Cause(ctx), err)
	}
	b.missed(err)
	return nil
}
