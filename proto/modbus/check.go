package modbus

import (
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
)

const broadcast = 0

func checkOnBus(w mbwire.Widths, c *core.Command) (reply bool, err error) {
	if c.Unit != broadcast {
		return checkUnicast(w, c)
	}
	if err := w.CheckRequest(c.Payload); err != nil {
		return false, err
	}
	if function := c.Payload[0]; mbwire.ReturnsData(function) {
		return false, invalid("function %d reads, but unit 0 is a broadcast on a serial bus: use a unit from 1 to 255", function)
	}
	return false, nil
}

// checkUnicast refuses NoReply because the device would answer all the same,
// and on a bus that answer would be taken for the next command's.
func checkUnicast(w mbwire.Widths, c *core.Command) (reply bool, err error) {
	if c.NoReply {
		return false, invalid("every Modbus request has a reply, except a broadcast to unit 0 over RTU or ASCII")
	}
	err = w.CheckRequest(c.Payload)
	return err == nil, err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...))
}
