//go:build linux

package poll

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points"
)

// Assignment is a value for a point, in engineering units.
type Assignment struct {
	Point string
	Value points.Value

	// Round takes the nearest step, as [points.Map.EncodeNearest] does.
	Round bool

	// IfChanged has the point read first. If that holds for all the points of a [Change], and
	// each has its value already, nothing is written and the outcome is [WriteVerified].
	IfChanged bool

	// Fallback, unless it is no value, is not written. The write is refused if the point could
	// not take it later, going by the scale factor that it has now.
	Fallback points.Value
}

// Change is the general form of a write: to one point, or to several at once.
type Change struct {
	// Set goes in one request, so its points must be adjacent. Bits of one register count as
	// that, and so do points in one group. A [Source] takes only one.
	Set []Assignment

	// Unlock is written just before, in order, once Set has passed every check. No other
	// write to the unit comes between. It is not read back, and no error shows its values.
	// If it fails, the outcome is [WriteNotSent].
	Unlock []Assignment

	// GiveWay, unless nil, is asked now and then while a value has yet to show. True ends the
	// wait, with the outcome [WriteUnknown].
	GiveWay func() bool

	// Insist writes even to a unit that has stopped answering, whatever that costs its neighbours.
	Insist bool

	// Allow, unless nil, is called just before each request that writes. An error ends the
	// write as [WriteNotSent].
	//
	// Taken, unless nil, is called as soon as the values may be in force.
	//
	// Both run while no other write to the unit can, so they see the writes in the order in
	// which the device does. They must not block.
	Allow func() error
	Taken func()
}

// Check makes the checks that need nothing from the device, for a Modbus unit with this map.
// With an empty Set it checks only Unlock. The error wraps [core.ErrInvalid].
func (c Change) Check(m *points.Map) error {
	_, _, err := c.requests(m)
	return invalid(err)
}

func (c *Change) allow() error {
	if c.Allow == nil {
		return nil
	}
	return c.Allow()
}

func (c *Change) taken() {
	if c.Taken != nil {
		c.Taken()
	}
}

// CheckChange makes those checks of [Device.WriteChange] that need nothing from the device.
// The error wraps [core.ErrInvalid].
func (d *Device) CheckChange(change Change) error {
	d.scheduler.mu.Lock()
	c := d.config
	d.scheduler.mu.Unlock()
	if len(change.Set) == 0 {
		return errNothingToWrite
	}
	return d.reader.checkChange(c, change)
}

// WriteChange is [Device.Write] for a [Change]. It always returns a result for each of Set. If
// one is [WriteNotSent] or [WriteRefused], all are. The error is that of the first to have one.
func (d *Device) WriteChange(ctx context.Context, change Change) ([]Result, error) {
	results := make([]Result, len(change.Set))
	c, err := d.configToWrite()
	if err != nil {
		return results, err
	}
	if len(change.Set) == 0 {
		return results, errNothingToWrite
	}
	known, err := d.reader.writeChange(ctx, c, change)
	copy(results, known)
	return results, err
}

// Worst returns the outcome of a whole [Change], which is [WriteNotSent] if it has no results.
func Worst(results []Result) Outcome {
	for _, outcome := range [...]Outcome{WriteRefused, WriteDiffers, WriteUnknown, WriteVerified} {
		if slices.ContainsFunc(results, func(r Result) bool { return r.Outcome == outcome }) {
			return outcome
		}
	}
	return WriteNotSent
}

var errNothingToWrite = invalid(errors.New("there is no point to write"))

func changeOf(name string, v points.Value) Change {
	return Change{Set: []Assignment{{Point: name, Value: v}}}
}

// only returns the result of a change to one point.
func only(results []Result, err error) (Result, error) {
	if len(results) == 0 {
		return Result{}, err
	}
	return results[0], err
}

// errSecretValue stands for an error that would show the value of an unlock.
var errSecretValue = errors.New("the point cannot take its value, which is not shown")

// withoutBytes keeps the bytes of an unlock, and those of its echo, out of the request's error.
func withoutBytes(err error) error {
	if d, ok := errors.AsType[*core.Diagnosis](err); ok {
		return &core.Diagnosis{Err: withoutBytes(d.Err), Hint: d.Hint, Advice: d.Advice}
	}
	return err
}

func unlockError(point string, err error) error {
	return fmt.Errorf("unlock: point %.80q: %w", point, err)
}
