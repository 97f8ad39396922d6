package meterbus

import (
	"errors"
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/mbus"
)

var errDuringError = errors.New("the meter gives only a value during an error")

// statusDoubt returns why a telegram's measurements cannot be trusted, or nil. The status does
// not say which sensor has failed, and many meters then send 0 °C or 243 °C as if it were
// measured. A low battery, an alarm such as for a leak, and the maker's bits say nothing
// against the values.
func statusDoubt(s mbus.Status) error {
	var what string
	switch {
	case s&mbus.StatusPermanentError != 0:
		what = "a permanent error"
	case s&mbus.StatusTemporaryError != 0:
		what = "a temporary error"
	case s&mbus.StatusApplication == mbus.StatusError:
		what = "an error"
	case s&mbus.StatusApplication == mbus.StatusBusy:
		what = "that it is busy"
	default:
		return nil
	}
	return fmt.Errorf("the meter reports %s (status 0x%02X)", what, uint8(s))
}

// jointStatus returns each flag that some telegram has, and the highest state of the application.
func jointStatus(readout []mbus.Telegram) mbus.Status {
	var flags, state mbus.Status
	for i := range readout {
		flags |= readout[i].Status &^ mbus.StatusApplication
		state = max(state, readout[i].Status&mbus.StatusApplication)
	}
	return flags | state
}

// separateErrors gives a value during an error two entries, whether its record or the status
// has marked it: one under its plain name, which says why it has no value, and one that has
// the value. So the plain name exists even if a meter is faulty when it is first read.
// The names of the entries must not repeat, and those of the result do not.
func separateErrors(entries []entry) []entry {
	present := make(map[string]bool, len(entries))
	for i := range entries {
		present[entries[i].point.Name] = true
	}
	var result []entry
	for _, e := range entries {
		other := e
		if plain, marked := strings.CutSuffix(e.point.Name, duringError); marked {
			other.point.Name, other.point.Counter = plain, e.counterWhenWell
			other.value, other.err = points.Value{}, errDuringError
		} else if e.doubt != nil && e.err == nil {
			other.point.Name += duringError
			e.value, e.err = points.Value{}, e.doubt
		}
		result = append(result, e)
		if !present[other.point.Name] {
			result = append(result, other)
		}
	}
	return result
}
