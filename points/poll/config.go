//go:build linux

package poll

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// BackToBack is the [Config.Every] that starts each cycle as soon as the last has ended.
const BackToBack time.Duration = -1

// maxPeriods is the most different periods in one device: a set of them fits in a word.
const maxPeriods = 64

// Options are a poller's settings. The zero value works.
type Options struct {
	// EveryReading makes [Poller.Updates] give each point's reading in each cycle, as a
	// log needs. A device's next cycle then waits until its readings have been taken.
	// A [Source] that talks by itself cannot wait: its next cycle replaces them.
	//
	// By default Updates gives only changes of value or quality, and polling never waits:
	// a consumer that falls behind gets each point's latest.
	EveryReading bool

	// Cycles, unless zero, ends the polling of a device after so many cycles of its
	// shortest period.
	Cycles int

	// OnTheClock has points with a period of a minute or more read at the start, and then at
	// whole multiples of their period in UTC. By default periods count from the start.
	OnTheClock bool
}

// Config describes one device. A Modbus unit needs only Unit and Map, and any other only Source.
// One whose Map has only formulas, with no addresses, needs no link.
type Config struct {
	// Name is what the device is called in its readings, and in the formulas of other devices,
	// where its case does not matter.
	Name string

	Unit uint8
	Map  *points.Map

	// Source takes the place of Map, for a device that is not read by Modbus. Unit then only
	// shows in its readings, and Setup, Remap, Limits, Cost and WriteMultiple are refused.
	Source Source

	// Setup, unless nil, is sent whenever it is due, before the device is read or written. While
	// it fails, the points are unreachable. It must be that of this link and Unit.
	Setup *Setup

	// Remap, unless nil, makes the map again, for a device that describes itself. It returns
	// old if nothing has changed. It is called on another goroutine: when a landmark has
	// changed, after an outage, soon after it has failed or given a map that is
	// [points.Map.Incomplete], and otherwise about once a minute. It must end with ctx.
	Remap func(ctx context.Context, old *points.Map) (*points.Map, error)

	// Only, unless nil, chooses the points to poll. The others can still be written, and a
	// read may cross them. What a chosen formula needs is read too, but has no readings.
	Only func(*points.Point) bool

	// Every is the period of the points that have none of their own. The default is 1 s.
	// A device's points may have up to 64 different periods.
	Every time.Duration

	// CycleEnded, unless nil, is called when the points of one period have had their readings,
	// changed or not. It may run in a callback of the driver, and holds up the link's polls:
	// it must not block, nor call the poller.
	CycleEnded func()

	// Retries is how often a read that failed is repeated before its points are unreachable.
	Retries int

	// Limits, unless nil, are what the device is known to allow. By default a read may
	// have any length until the device refuses it, and cross any gap that has been proved
	// harmless.
	Limits *points.Limits

	// Cost is what plans are made for. By default it comes from the link's protocol and
	// baud rate, and on a serial line from how soon the device is seen to answer.
	Cost points.Cost

	// WriteMultiple writes even one register or coil with function 16 or 15, for devices
	// that lack 6 and 5.
	WriteMultiple bool

	unpolled bool // the source is only there to be written to
}

// Check returns the error that [Poller.Add] would give for c on a link with this protocol.
// It needs no open link, and p is nil for a device that has none.
func Check(p proto.Protocol, c Config) error {
	if err := c.check(p); err != nil {
		return err
	}
	_, err := c.choose()
	return invalid(err)
}

var errQueries = errors.New("the map has queries and no registers, so it is for an instrument on SCPI, AT or plain lines, which is read as a Source")

// check also sets the Map of a source.
func (c *Config) check(p proto.Protocol) error {
	var err error
	switch {
	case c.Map == nil && c.Source == nil:
		err = errors.New("there is no map")
	case c.Every < 0 && c.Every != BackToBack:
		err = fmt.Errorf("the period %v is negative", c.Every)
	case c.Retries < 0:
		err = fmt.Errorf("the number of retries, %d, is negative", c.Retries)
	case c.Source != nil && (c.Map != nil || c.Remap != nil || c.Limits != nil || c.Cost != points.Cost{} || c.WriteMultiple):
		err = errors.New("a source takes no Map, Remap, Limits, Cost or WriteMultiple, which are for Modbus")
	case c.Source != nil && c.Setup != nil:
		err = errors.New("a source takes no Setup, which is for Modbus")
	case c.Source != nil:
		err = c.mapSource()
	case c.Map.HasQueries():
		err = errQueries
	case p == nil:
		err = c.checkFormulasOnly()
	default:
		err = c.checkUnit(p)
	}
	return invalid(err)
}

func (c *Config) checkFormulasOnly() error {
	for _, p := range c.Map.All() {
		if !p.NoAddress {
			return fmt.Errorf("point %.80q has an address, so the device needs a link", p.Name)
		}
	}
	return nil
}

func (c *Config) checkUnit(p proto.Protocol) error {
	switch proto.Underlying(p).(type) {
	case modbus.TCP:
	case modbus.RTU, modbus.ASCII:
		if c.Unit == 0 {
			return errors.New("unit 0 is a broadcast, which cannot be read")
		}
	default:
		return fmt.Errorf("the link speaks %T, and not Modbus", p)
	}
	return c.Map.CheckRegisterSize(modbus.NewClient(unopened{protocol: p}, c.Unit))
}

// mapSource sets Map to the source's points, and checks that they can be polled.
func (c *Config) mapSource() (err error) {
	c.Map, err = points.NewPlainMap(c.Source.Points())
	if err == nil {
		_, err = c.choose()
	}
	return err
}

// unopened stands for a link where only its protocol matters.
type unopened struct {
	core.Doer
	protocol proto.Protocol
}

func (u unopened) Protocol() proto.Protocol { return u.protocol }

// invalid marks an error, unless it is nil, as the caller's mistake.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", core.ErrInvalid, err)
}
