// Package prototest checks a protocol's codec, with no device and no driver.
//
// It calls the codec as the driver does, and delivers each reply in every way
// that a link can cut it. It runs on any operating system.
package prototest

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// Suite is a protocol and a conversation in it.
type Suite struct {
	Protocol proto.Protocol

	// Medium is what carries the bytes. Zero is a socket.
	Medium proto.Medium

	// Exchanges follow one another on one connection.
	Exchanges []Exchange
}

// Exchange is a command and the device's good reply.
type Exchange struct {
	Command core.Command

	// ID and Ticket are what the request carries and Reply repeats, under
	// [proto.ByID] and [proto.ByTicket]. The one in use must not be zero, which a
	// codec would report by doing nothing.
	ID     uint16
	Ticket core.Ticket

	// Request, unless nil, is what Encode must append.
	Request []byte

	// Reply is all that the device sends for the command: the reply with its
	// framing, and any echo, prompt, noise or unsolicited input around it.
	Reply []byte

	// Want is the payload with which the command must complete.
	Want []byte
}

// Check returns the first failure of each exchange, or nil. It checks that:
//
//   - Encode appends from 1 to MaxRequest bytes, which depend on the whole id or ticket;
//   - each reply gives the wanted payload exactly once, whether it comes whole, cut
//     in two at any byte, or a byte at a time, and leaves the next exchange unharmed;
//   - under ByOrder, the same holds in doubt, where a reply may also have an Err,
//     and a reply that began before the request was written is not taken;
//   - under ByID and ByTicket, a request encoded in the middle of a reply does it no harm;
//   - each reply fits the shape that a [proto.Shaper] gives its request, and each query
//     of a [proto.Fencer] is a valid command with a reply;
//   - the codec keeps the rules that [Suite.CheckInput] lists.
//
// The time taken grows with the square of the conversation's size, so keep that
// to a few kilobytes.
func (s Suite) Check() error {
	traits, err := s.traits()
	if err != nil {
		return err
	}
	for i, e := range s.Exchanges {
		if err := s.checkWhole(traits, i); err != nil {
			return inExchange(i, e, err) // the later exchanges cannot be reached
		}
	}
	var failures []error
	for i, e := range s.Exchanges {
		failures = append(failures, inExchange(i, e, s.checkCuts(traits, i)), inExchange(i, e, s.checkFences(e)))
	}
	return errors.Join(failures...)
}

// CheckInput is the body of a fuzz target. It gives the codec arbitrary input in
// answer to each command, whole and a byte at a time. The codec must not panic,
// use more bytes than it was given, change bytes that it has not used, or report
// what its traits rule out.
func (s Suite) CheckInput(input []byte) error {
	traits, err := s.traits()
	if err != nil {
		return err
	}
	for i, e := range s.Exchanges {
		for _, d := range []delivery{whole(input), byteByByte(input)} {
			c, err := s.connectionAt(traits, i)
			if err == nil {
				err = c.exchange(e, d)
			}
			if err != nil && !errors.Is(err, errDropped) {
				return inExchange(i, e, fmt.Errorf("%s: %w", d, err))
			}
		}
	}
	return nil
}

func inExchange(i int, e Exchange, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("exchange %d (%s): %w", i+1, show(e.Command.Payload), err)
}
