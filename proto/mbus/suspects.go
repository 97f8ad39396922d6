package mbus

import (
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
)

const (
	// damageCost is how many sound telegrams it takes to make up for a damaged one.
	damageCost = 2
	// mostOwed is how many it takes after any amount of damage.
	mostOwed = 12
	// maxSuspects is more than a bus has meters.
	maxSuspects = 512
)

var errUnconfirmed = fmt.Errorf("%w: its checksum may be right by chance, since recent telegrams from this address were damaged; "+
	"check that two meters do not share it", core.ErrBadReply)

// suspects are the addresses that have sent damaged telegrams, each with the number of sound
// ones that it must send before one is believed.
//
// Two meters at one address talk over each other, and now and then the mixture has the right
// checksum. It is told from a true telegram by the damaged ones around it.
type suspects map[target]uint8

// keyOf drops a selection that has no bearing on t.
func keyOf(t target) target {
	if t.unit != mbuswire.Selected {
		return target{unit: t.unit}
	}
	return t
}

func (s suspects) blame(t target) {
	t = keyOf(t)
	if len(s) == maxSuspects && s[t] == 0 { // a search has filled it with wildcards
		clear(s)
	}
	s[t] = min(s[t]+damageCost, mostOwed)
}

// judge counts a sound telegram, and returns an error if it cannot be believed yet.
func (s suspects) judge(t target) error {
	t = keyOf(t)
	switch s[t] {
	case 0:
		return nil
	case 1:
		delete(s, t)
	default:
		s[t]--
	}
	return errUnconfirmed
}
