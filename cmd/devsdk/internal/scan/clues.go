//go:build linux

package scan

import (
	"errors"
	"slices"

	"github.com/devsdk/devsdk/core"
)

// weight is how much a failure says about why nothing answered.
type weight uint8

const (
	nothingCame weight = iota
	bytesCame
	bytesExplained // by a setting under which they are a reply
)

// clues is what a scan has seen in place of answers.
type clues struct {
	best   error // a reason that nothing was found
	weight weight
	line   line // at which it was seen

	garbled   []line // the settings at which bytes came that nothing explains
	converter bool   // has said in Modbus that a unit is absent
}

// keep remembers a failure, unless an earlier one says more. Of those with bytes it keeps the
// first, whose setting is the likeliest.
func (c *clues) keep(l line, err error) {
	w := weigh(err)
	if w == bytesCame && !slices.Contains(c.garbled, l) {
		c.garbled = append(c.garbled, l)
	}
	if w > c.weight || c.weight == nothingCame {
		c.best, c.weight, c.line = err, w, l
	}
}

func weigh(err error) weight {
	d, ok := errors.AsType[*core.Diagnosis](err)
	switch {
	case !ok || len(d.Seen) == 0:
		return nothingCame
	case len(d.Advice) > 0:
		return bytesExplained
	}
	return bytesCame
}

// isModbusTCP reports whether the bytes that made a failure are a reply in Modbus TCP.
func isModbusTCP(err error) bool {
	d, ok := errors.AsType[*core.Diagnosis](err)
	return ok && slices.Contains(d.Advice, core.Advice{Option: "Protocol", Value: "modbus.TCP{}"})
}

// causeOf leaves out the ticket, which says nothing in a scan.
func causeOf(err error) error {
	if e, ok := errors.AsType[*core.Error](err); ok {
		return e.Cause
	}
	return err
}
