//go:build linux

package poll

import (
	"fmt"

	"github.com/devsdk/devsdk/points"
)

// FormulaError is a fault in how a formula names the point of another device.
type FormulaError struct {
	Device int // its index in the list given to [CheckFormulas]
	Point  string
	Err    error
}

func (e *FormulaError) Error() string { return fmt.Sprintf("point %.80q: formula: %v", e.Point, e.Err) }

// Unwrap returns Err.
func (e *FormulaError) Unwrap() error { return e.Err }

// CheckFormulas checks the devices of one poller against each other. Each {device/point} in a
// formula that is polled must be a number that such a device polls, and no formula may depend on
// itself. A device with no Map may have any points. It returns the first fault of each formula.
func CheckFormulas(devices []Config) []*FormulaError {
	c := formulaCheck{devices: devices, byKey: map[string][]int{}, periods: map[int]selection{}, done: map[place]bool{}}
	for n := range devices {
		key := deviceKey(devices[n].Name)
		c.byKey[key] = append(c.byKey[key], n)
	}
	for n, d := range devices {
		if d.Map == nil {
			continue
		}
		for _, i := range d.Map.Formulas() {
			if c.isPolled(n, i) {
				c.visit(place{n, i})
			}
		}
	}
	return c.faults
}

type formulaCheck struct {
	devices []Config
	byKey   map[string][]int
	periods map[int]selection // of the devices that have been asked about
	done    map[place]bool    // is false while a formula's inputs are being visited
	faults  []*FormulaError
}

// place is a point among all devices.
type place struct{ device, point int }

func (c *formulaCheck) isPolled(device, point int) bool {
	if _, known := c.periods[device]; !known {
		c.periods[device], _ = c.devices[device].choose() // whose error Check gives
	}
	return c.periods[device].periodOf[point] != unused
}

func (c *formulaCheck) visit(at place) {
	m := c.devices[at.device].Map
	if _, visited := c.done[at]; visited || m.Point(at.point).Formula == nil {
		return
	}
	c.done[at] = false
	for _, in := range m.Inputs(at.point) {
		if err := c.follow(at, in); err != nil {
			c.faults = append(c.faults, &FormulaError{at.device, m.Point(at.point).Name, err})
			break
		}
	}
	c.done[at] = true
}

func (c *formulaCheck) follow(from place, in points.Input) (err error) {
	to := place{from.device, in.Point}
	if in.Point < 0 {
		to, err = c.find(in.Name)
	}
	if err != nil || in.Name == "" || to.point < 0 {
		return err
	}
	if done, visited := c.done[to]; visited && !done {
		return fmt.Errorf("it depends on itself, by way of %.80q", in.Name)
	}
	c.visit(to)
	return nil
}

// find returns a point of -1 for a device whose points are not known.
func (c *formulaCheck) find(name string) (place, error) {
	for key, point := range splits(name) {
		switch found := c.byKey[key]; {
		case len(found) == 0 || key == "":
		case len(found) > 1:
			return place{}, fmt.Errorf("{%.80s}: %w", name, errSharedName)
		case c.devices[found[0]].Map == nil:
			return place{found[0], -1}, nil
		default:
			i, err := c.devices[found[0]].findInput(point, func(i int) bool { return c.isPolled(found[0], i) })
			if err != nil {
				return place{}, fmt.Errorf("device %.80q: %w", c.devices[found[0]].Name, err)
			}
			return place{found[0], i}, nil
		}
	}
	return place{}, fmt.Errorf("%.80q is no point of its own map, nor DEVICE/POINT for any device", name)
}
