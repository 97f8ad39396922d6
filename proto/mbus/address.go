package mbus

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
)

// MaxUnit is the highest primary address. A new meter usually has 0.
const MaxUnit = mbuswire.MaxPrimary

// Address says which meter to read: by its secondary address if ID is set, and otherwise by
// its primary address.
type Address struct {
	// Unit is a primary address, from 0 to [MaxUnit], or 254 for the only meter on a bus.
	Unit uint8

	// ID is the 8 digits on the meter's label. Where two meters have the same, it is the 16
	// that [Identity.Address] gives, in which FF stands for any manufacturer, version or medium.
	ID string
}

// Address returns the secondary address of the meter with this identity. Its ID has 16 hex
// digits: the id, the manufacturer with its low byte first, the version and the medium.
func (i Identity) Address() Address {
	s := i.secondary()
	return Address{ID: fmt.Sprintf("%v%X", i.ID, s[4:])}
}

func (i Identity) secondary() mbuswire.Secondary {
	return mbuswire.NewSecondary(uint32(i.ID), uint16(i.Manufacturer), i.Version, uint8(i.Medium))
}

// String returns the form "unit 5" or "id 12345678".
func (a Address) String() string {
	if a.ID != "" {
		return "id " + a.ID
	}
	return fmt.Sprint("unit ", a.Unit)
}

// Check returns why no meter can have the address, in an error that wraps [core.ErrInvalid].
func (a Address) Check() error {
	_, err := a.target()
	return err
}

// target is an address as it goes on the wire.
type target struct {
	unit      uint8
	selection mbuswire.Secondary // if the unit is mbuswire.Selected
}

func selected(s mbuswire.Secondary) target { return target{unit: mbuswire.Selected, selection: s} }

func (a Address) target() (target, error) {
	if a.ID == "" {
		if a.Unit > MaxUnit && a.Unit != mbuswire.Everyone {
			return target{}, invalid("unit %d is not a primary address, which is from 0 to %d", a.Unit, MaxUnit)
		}
		return target{unit: a.Unit}, nil
	}
	given, err := hex.DecodeString(a.ID)
	if err != nil || len(given) != 4 && len(given) != 8 {
		return target{}, invalid("id %q is not the meter's 8 digits, with any leading zeros, or the 16 of its whole secondary address", a.ID)
	}
	if strings.ContainsAny(a.ID[:mbuswire.IDDigits], "Ff") {
		return target{}, invalid("id %q has an F, which would stand for any digit", a.ID)
	}
	s := mbuswire.Anyone
	copy(s[:], given)
	slices.Reverse(s[:4])
	return selected(s), nil
}

// admits reports whether a telegram can be from a meter at the address.
func (t target) admits(from *Telegram) bool {
	if t.unit != mbuswire.Selected {
		return true
	}
	s := t.selection
	if from.Fixed { // it has no manufacturer or version, and its own codes for media
		copy(s[4:], mbuswire.Anyone[4:])
	}
	return s.Matches(from.secondary())
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...))
}
