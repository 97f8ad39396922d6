// Package p1 is the protocol of a smart meter's P1 port: DSMR 2.2 to 5, and Belgium's e-MUCS.
//
// The meter takes no commands, and sends a telegram every second or every ten. Each whole and
// sound one is delivered as unsolicited input, from its "/" to its "!" and checksum. Anything
// else is counted as damaged. [Parse] splits a telegram, and package dsmr names its values.
//
// Versions 2 and 3 have no checksum, so only their form is checked. Once a link has shown a
// checksum or a later version, it must have one until it is closed.
package p1

import (
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

const (
	// maxTelegram is twice the size of a telegram that has the longest message and full logs.
	maxTelegram = 8 << 10

	// longestPause is what IEC 62056-21 allows between two characters.
	longestPause = 1500 * time.Millisecond

	// backlogPause fits between two telegrams that are a second apart.
	backlogPause = 400 * time.Millisecond
)

const hint = "DSMR 4 and 5 and Belgian meters send at 115200 baud, 8N1, and DSMR 2 and 3 at 9600 baud, 7E1; " +
	"the meter sends only while its request line (pin 2) is high, and its signal must be inverted by the cable"

var errCommand = fmt.Errorf("%w: a P1 port takes no commands", core.ErrInvalid)

// Protocol is P1. It has no settings.
type Protocol struct{}

// Traits implements [proto.Protocol].
func (Protocol) Traits(m proto.Medium) (proto.Traits, error) {
	t := proto.Traits{
		MaxPayload: 1,
		MaxRequest: 1,
		MaxMessage: maxTelegram + lookAhead,
		Silence:    longestPause,
		Backlog:    backlogPause,
		Hint:       hint,
	}
	if m.Baud != 0 {
		t.Hint = fmt.Sprintf("the port is at %d baud: %s", m.Baud, hint)
	}
	return t, nil
}

// Check implements [proto.Protocol], and refuses every command.
func (Protocol) Check(core.Command) (reply bool, err error) { return false, errCommand }

// NewCodec implements [proto.Protocol].
func (Protocol) NewCodec() proto.Codec { return &codec{} }

// Underlying implements [proto.Wrapper].
func (p Protocol) Underlying() proto.Protocol { return p }
