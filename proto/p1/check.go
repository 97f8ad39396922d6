package p1

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/devsdk/devsdk/internal/mbwire"
)

var (
	errChecksum   = errors.New("a telegram had a wrong checksum")
	errNoChecksum = errors.New("a telegram had no checksum, though this port has shown one or a version that has one")
	errReshaped   = errors.New("a telegram with no checksum had another shape than those before it")

	// errUnconfirmed is no damage: nothing is known against the telegram.
	errUnconfirmed = errors.New("the first telegram has no checksum, and needs a second of its shape")
)

// checker judges the telegrams of one link.
type checker struct {
	needsChecksum bool

	// The shapes of the latest telegram that was delivered, and of the latest that was well formed.
	delivered, seen string
}

// check returns why a telegram cannot be trusted, or nil.
func (c *checker) check(telegram []byte) error {
	end := bytes.LastIndexByte(telegram, '!') + 1
	if end == len(telegram) {
		return c.checkUnsummed(telegram)
	}
	stated, err := strconv.ParseUint(string(telegram[end:]), 16, 16)
	if err != nil || uint16(stated) != Checksum(telegram[:end]) {
		return errChecksum
	}
	c.needsChecksum = true
	return nil
}

// checkUnsummed is check for a telegram that has no checksum. A meter's telegrams all have one
// shape, so a new one counts only once it has come twice in a row. A link's first telegram has
// nothing to be held against, and passes at once only if the standard accounts for all of it.
func (c *checker) checkUnsummed(telegram []byte) error {
	if c.needsChecksum {
		return errNoChecksum
	}
	t, whole := parse(string(telegram))
	if t.Version() >= 4 {
		c.needsChecksum = true
		return errNoChecksum
	}
	if !whole {
		return errForm
	}
	if err := checkForm(t); err != nil {
		return err
	}
	shape, previous := shapeOf(t), c.seen
	c.seen = shape
	switch {
	case shape == c.delivered, shape == previous, previous == "" && isStandard(t):
		c.delivered = shape
		return nil
	case previous == "":
		return errUnconfirmed
	}
	return errReshaped
}

// Checksum returns the CRC-16 that follows a telegram's text, from its "/" to its "!".
// It is the CRC of Modbus, started from 0.
func Checksum(text []byte) uint16 { return mbwire.UpdateCRC(0, text) }
