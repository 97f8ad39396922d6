//go:build linux

package scan

import (
	"errors"

	"github.com/devsdk/devsdk/core"
)

// clues is what a scan has seen in place of answers.
type clues struct {
	best error // a reason that nothing was found
	line line  // at which it was seen
}

// keep remembers a failure. Bytes that came say more than a later silence.
func (c *clues) keep(l line, err error) {
	if sawBytes(err) || !sawBytes(c.best) {
		c.best, c.line = err, l
	}
}

func sawBytes(err error) bool {
	d, ok := errors.AsType[*core.Diagnosis](err)
	return ok && len(d.Seen) > 0
}

// causeOf leaves out the ticket, which says nothing in a scan.
func causeOf(err error) error {
	if e, ok := errors.AsType[*core.Error](err); ok {
		return e.Cause
	}
	return err
}
