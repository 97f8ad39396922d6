//go:build linux

package mqtt

import (
	"context"
	"net"
	"time"
)

// sweep surveys the broker and clears the obsolete topics, until it finds no more. A broker
// with a short queue shows only some at a time. One that keeps a topic shows the same again.
func (p *publisher) sweep(ctx context.Context) error {
	p.surveying.Store(true)
	defer p.surveying.Store(false)
	seen := map[string]struct{}{}
	for ctx.Err() == nil {
		if err := p.survey(); err != nil {
			return err
		}
		w, devices := p.changes.take()
		cleared, err := p.mirror.clearObsolete(&w)
		if err != nil {
			return err
		}
		p.mirror.plan(w, devices) // the caller updates every device
		before := len(seen)
		for _, topic := range cleared {
			seen[topic] = struct{}{}
		}
		if len(seen) == before {
			return nil
		}
	}
	return errStopping
}

// survey subscribes to the site's own topics, and waits for those that the broker holds.
// They arrive among the changes, as in MQTT 5 does whatever another site publishes there later.
func (p *publisher) survey() error {
	// A broker may put its reply behind the retained messages, where it can time out on a slow
	// network. They are therefore not asked for twice in a row.
	stored := !p.surveyFailed
	if !stored && !p.out.conn.version.hasProperties() { // where every subscription asks for them
		p.surveyFailed = false
		return nil
	}
	filters := []subscription{{filter: p.mirror.topics.allRetained(), stored: stored, keepRetain: true, othersOnly: true}}
	if h := p.mirror.discovery; h != nil {
		filters = append(filters, subscription{filter: h.allConfigs(), stored: stored, othersOnly: true})
	}
	echoed, err := p.fetch(filters...)
	p.surveyFailed = err != nil
	if !echoed {
		return err
	}
	return p.surveyStranded()
}

// subscribeToObjects is needed only in MQTT 3.1.1. In 5 they come by the survey's subscription,
// which stays. A broker may send a message once for each subscription that matches it, so with
// a second one an object would be written twice.
func (p *publisher) subscribeToObjects() error {
	if p.out.conn.version.hasProperties() {
		return nil
	}
	return p.out.conn.subscribe(subscription{filter: p.mirror.topics.allObjects()})
}

// surveyStranded asks again for the topics of devices that were left online, and that the site
// has no readings for. The broker may have dropped them among those of a large site, and
// nothing else would keep them from counting as current.
func (p *publisher) surveyStranded() error {
	t := p.mirror.topics
	if _, err := p.fetch(subscription{filter: t.allAvailabilities(), stored: true, othersOnly: true}); err != nil {
		return err
	}
	for name := range p.changes.leftOnline() {
		if d := p.changes.device(name); d != nil && len(d.Readings(nil)) > 0 {
			continue
		}
		if _, err := p.fetch(subscription{filter: t.allOf(name), stored: true, keepRetain: true, othersOnly: true}); err != nil {
			return err
		}
		if p.out.conn.version.hasProperties() { // or else it would bring a second copy of each object
			if err := p.out.conn.unsubscribe(t.allOf(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetching is how the connection's goroutine reports to a call of fetch.
type fetching struct {
	token    string // tells its status from that of an earlier call
	echo     signal // that status has come back
	progress signal // a retained message has come
}

// fetch subscribes, and returns when the retained messages have been delivered. It reports
// whether it is sure of that.
func (p *publisher) fetch(filters ...subscription) (echoed bool, err error) {
	conn := p.out.conn
	if err := conn.subscribe(filters...); err != nil {
		return false, err
	}
	echoed, err = p.awaitStored()
	if err != nil || conn.version.hasProperties() {
		return echoed, err
	}
	// Without othersOnly, the broker would send back all that the site publishes.
	var names []string
	for _, s := range filters {
		names = append(names, s.filter)
	}
	err = conn.unsubscribe(names...)
	return echoed && err == nil, err
}

// awaitStored knows that the retained messages have been delivered by a status that comes
// back behind them, and reports whether one did.
//
// While its queue for a client is full, Mosquitto drops even acknowledgements. So the status
// goes at QoS 0, and again until it comes back or nothing else arrives.
func (p *publisher) awaitStored() (echoed bool, err error) {
	f := &fetching{token: newRun(), echo: newSignal(), progress: newSignal()}
	p.fetching.Store(f)
	defer p.fetching.Store(nil)
	for heard := time.Now(); time.Since(heard) < p.timing.echo; {
		if err := p.out.status.probe(f.token); err != nil {
			return false, err
		}
		select {
		case <-f.echo:
			return true, nil
		case <-p.out.conn.done():
			return false, net.ErrClosed
		case <-time.After(p.timing.repeat):
		}
		if f.progress.lower() {
			heard = time.Now()
		}
	}
	// Access rules keep the status away, or the network has stalled.
	return false, p.out.conn.roundTrip()
}
