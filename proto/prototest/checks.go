package prototest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

func (s Suite) traits() (proto.Traits, error) {
	if s.Protocol == nil || len(s.Exchanges) == 0 {
		return proto.Traits{}, errors.New("a suite needs a Protocol and at least one exchange")
	}
	t, err := s.Protocol.Traits(s.Medium)
	switch {
	case err != nil:
		return t, fmt.Errorf("the protocol refuses its settings: %w", err)
	case min(t.MaxPayload, t.MaxRequest, t.MaxMessage) < 1:
		return t, errors.New("the traits MaxPayload, MaxRequest and MaxMessage must be at least 1")
	case (t.LongReplies || t.UnitlessReplies) && t.Match != proto.ByOrder:
		return t, errors.New("the traits LongReplies and UnitlessReplies need ByOrder")
	}
	if _, shaped := s.Protocol.(proto.Shaper); t.SureFences && (!t.UnitlessReplies || !shaped) {
		return t, errors.New("the trait SureFences needs UnitlessReplies and a Shaper")
	}
	return t, nil
}

// connectionAt returns a new connection on which the exchanges before i are over.
func (s Suite) connectionAt(t proto.Traits, i int) (*connection, error) {
	c := newConnection(s.Protocol, s.Medium, t)
	for _, e := range s.Exchanges[:i] {
		if err := c.expect(e, whole(e.Reply)); err != nil {
			return nil, fmt.Errorf("in an earlier exchange: %w", err)
		}
	}
	return c, nil
}

// checkWhole checks exchange i as it goes when nothing is cut.
func (s Suite) checkWhole(t proto.Traits, i int) error {
	e := s.Exchanges[i]
	c, err := s.connectionAt(t, i)
	if err != nil {
		return err
	}
	if err := c.send(e); err != nil {
		return err
	}
	if e.Request != nil && !bytes.Equal(c.encoded, e.Request) {
		return fmt.Errorf("the request was encoded as %s, want %s", show(c.encoded), show(e.Request))
	}
	if err := s.checkNamed(t, i, c.encoded); err != nil {
		return err
	}
	return s.checkDelivery(t, i, whole(e.Reply), false)
}

// checkNamed checks that no part of exchange i's id or ticket is left out of its
// encoded request.
func (s Suite) checkNamed(t proto.Traits, i int, encoded []byte) error {
	e := s.Exchanges[i]
	if t.Match == proto.ByID && e.ID == 0 || t.Match == proto.ByTicket && e.Ticket == (core.Ticket{}) {
		return errors.New("give the exchange the ID or Ticket that its reply repeats, and not zero")
	}
	for _, other := range renamed(t.Match, e) {
		c, err := s.connectionAt(t, i)
		if err == nil {
			err = c.send(other)
		}
		if err != nil {
			return err
		}
		if bytes.Equal(c.encoded, encoded) {
			return fmt.Errorf("the request is %s both with %s and with %s",
				show(encoded), name(t.Match, e.ID, e.Ticket), name(t.Match, other.ID, other.Ticket))
		}
	}
	return nil
}

// renamed returns copies of e, each with one part of its id or ticket changed.
func renamed(match proto.Match, e Exchange) []Exchange {
	others := []Exchange{e, e, e}
	switch match {
	case proto.ByID:
		others[0].ID ^= 0x0001
		others[1].ID ^= 0x8000
		return others[:2]
	case proto.ByTicket:
		others[0].Ticket.ID ^= 1 << 63
		others[1].Ticket.Generation++
		others[2].Ticket.Instance++
		return others
	}
	return nil
}

// checkCuts checks exchange i in every delivery of its reply.
func (s Suite) checkCuts(t proto.Traits, i int) error {
	reply := s.Exchanges[i].Reply
	for _, harder := range []bool{false, true} {
		for _, d := range deliveries(reply) {
			if err := s.checkDelivery(t, i, d, harder); err != nil {
				return err
			}
		}
	}
	if t.Match == proto.ByOrder {
		return s.checkEarly(t, i)
	}
	return nil
}

// checkDelivery checks one delivery of exchange i, and the exchange after it. harder puts the
// link in doubt, or pipelines it if replies have ids. The reply must come out the same.
func (s Suite) checkDelivery(t proto.Traits, i int, d delivery, harder bool) error {
	c, err := s.connectionAt(t, i)
	if err != nil {
		return err
	}
	switch {
	case harder && t.Match == proto.ByOrder:
		c.inDoubt = true
		d.how = "in doubt, " + d.how
	case harder:
		c.pipelined = true
		d.how = "with other requests encoded meanwhile, " + d.how
	}
	if err := c.expect(s.Exchanges[i], d); err != nil {
		return fmt.Errorf("%s: %w", d, err)
	}
	if i+1 < len(s.Exchanges) && (len(d.pieces) > 1 || harder) {
		c.inDoubt = false
		next := s.Exchanges[i+1]
		if err := c.expect(next, whole(next.Reply)); err != nil {
			return fmt.Errorf("%s: the next exchange failed: %w", d, err)
		}
	}
	return nil
}

// checkEarly writes exchange i's request when some of a reply has already come.
func (s Suite) checkEarly(t proto.Traits, i int) error {
	e := s.Exchanges[i]
	c, err := s.connectionAt(t, i)
	if err != nil {
		return err
	}
	err = c.expect(e, whole(e.Reply))
	first := slices.IndexFunc(c.seen, func(m message) bool { return m.Gathered || m.isReply() })
	if err != nil || first < 0 {
		return err
	}
	// An echo or noise that comes before the reply proper may well be early.
	begins, gathered := c.seen[first].at-c.writtenAt, c.seen[first].Gathered
	for at := max(begins, 0) + 1; at < len(e.Reply); at++ {
		c, err = s.connectionAt(t, i)
		if err != nil {
			return err
		}
		if err = c.receive(e.Reply[:at]); err == nil {
			err = c.exchange(e, whole(e.Reply[at:]))
		}
		// The last lines of a gathered reply cannot be told from a short reply.
		taken := slices.IndexFunc(c.seen, func(m message) bool {
			return m.isReply() && m.refusal == nil && (!gathered || bytes.Equal(m.Payload, e.Want))
		})
		if taken >= 0 {
			err = fmt.Errorf("a reply that began before the request was taken; %s", c.transcript())
		}
		if err != nil && !errors.Is(err, errDropped) {
			return fmt.Errorf("request written after byte %d of the reply (%s | %s): %w", at, show(e.Reply[:at]), show(e.Reply[at:]), err)
		}
	}
	return nil
}
