//go:build linux

package mqtt

import (
	"context"
	"errors"
	"sync"
)

// attempt claims the prefix and then serves the site, until that fails or the client stops.
func (c *client) attempt(ctx context.Context, p *publisher) error {
	defer c.claim.release()
	var answering sync.WaitGroup
	defer answering.Wait()

	scout, err := c.connectScout()
	if err != nil {
		return err
	}
	defer scout.close()
	defer context.AfterFunc(c.stopping, scout.abort)()
	answering.Go(func() { c.claim.answer(c.stopping, scout) })
	if err := c.claim.acquire(c.stopping, scout, func() { c.fail(c.claim.inUse()) }); err != nil {
		return c.explain(scout, err)
	}

	// The will has no run, so that the client reacts to a late will of its own as to any other.
	will := &message{topic: c.topics.status(), payload: []byte(offline), retained: true, mark: mark{site: c.self.site}}
	conn, err := connect(c.stopping, &c.settings, login{c.settings.ClientID, will, c.receive}, c.log)
	if err != nil {
		return err
	}
	defer conn.close()
	defer context.AfterFunc(ctx, conn.abort)()
	answering.Go(func() { c.claim.answer(c.stopping, conn) })
	if err := conn.subscribe(c.claim.subscriptions(false)...); err != nil {
		return c.explain(conn, err)
	}
	_ = scout.leave() // only now, so that no question goes unheard; it has no will, so a failure is harmless

	err = c.serve(conn, p)
	if errors.Is(err, errPrefixInUse) {
		_ = conn.leave() // if that fails, the new holder overwrites the will
		return err
	}
	return c.explain(conn, err)
}

// connectScout makes the connection on which the prefix is claimed. With the site's own
// client id it would throw off a running copy of the site, so that is only the last resort.
func (c *client) connectScout() (*connection, error) {
	l := login{clientID: c.settings.ClientID + "-" + c.self.run, receive: func(m *message) { c.claim.hear(m) }}
	scout, err := connect(c.stopping, &c.settings, l, c.log)
	if !errors.Is(err, errLoginRefused) {
		return scout, err
	}
	l.clientID = c.settings.ClientID
	return connect(c.stopping, &c.settings, l, c.log)
}

// serve takes the prefix, and publishes until the connection ends or the prefix is lost.
func (c *client) serve(conn *connection, p *publisher) error {
	if err := c.claim.hold(); err != nil {
		return err
	}
	out := newOutbox(conn, c.claim, c.self, c.timing)
	// The status is offline at first, since a broker that has crashed may have restored it as online.
	if err := out.status.takeOver(); err != nil {
		return err
	}
	// Without keepRetain, a retained set-point would look like any other.
	if err := conn.subscribe(subscription{filter: c.topics.allSets(), keepRetain: true}); err != nil {
		return err
	}
	if c.discovery != nil {
		if err := conn.subscribe(subscription{filter: c.discovery.birth()}); err != nil {
			return err
		}
	}
	c.report(nil)
	c.log.Info("connected to the MQTT broker", "client", c.settings.ClientID, "prefix", c.settings.Prefix)
	return p.run(c.stopping, out)
}

// explain does not wait for a better reason if the client is stopping.
func (c *client) explain(conn *connection, err error) error {
	if c.stopping.Err() != nil {
		return err
	}
	return conn.explain(err)
}
