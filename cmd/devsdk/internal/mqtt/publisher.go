//go:build linux

package mqtt

import (
	"bytes"
	"context"
	"net"
	"slices"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/advice"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/report"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/site"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// publisher makes the broker's retained topics match the site. It belongs to the client's
// goroutine, and outlives connections, so that it can clear what was removed between two.
type publisher struct {
	topics    topics
	discovery *discovery
	changes   *changes
	writer    *writer
	echoWait  time.Duration

	conn        *connection
	interrupted bool               // the last connection ended before all state was published
	records     map[string]*record // by the device's name

	readings []poll.Reading // reused
	buffer   bytes.Buffer   // reused
}

// record is what has been published under one device's name.
type record struct {
	device   *site.Device // nil once it has been removed
	points   *points.Map  // nil until they are known
	readings []published  // in the order of [site.Device.Readings]
	configs  []string     // its topics for Home Assistant

	availability string
	repeat       bool // the broker may lack any of it

	// leftovers are topics that the broker holds and that the device may no longer have.
	leftovers map[string]struct{}
}

// published is the part of a reading whose change is worth a message.
type published struct {
	point   *points.Point
	value   points.Value
	quality poll.Quality
	read    bool // there has been an attempt to read it
}

func newPublisher(c *Client) *publisher {
	return &publisher{
		topics: c.topics, discovery: c.discovery, changes: c.changes, writer: c.writer, echoWait: c.timing.echo,
		records: map[string]*record{},
	}
}

// run publishes all state and then its changes, until the connection fails or ctx ends.
func (p *publisher) run(ctx context.Context, conn *connection) error {
	p.conn = conn
	// A broker that has crashed may have restored the status as online.
	if err := conn.setStatus(offline); err != nil {
		return err
	}
	conn.awaitEcho(p.echoWait) // so that the leftovers of an earlier run are among the changes
	p.changes.repeatAll()
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	// The status comes last, so that nothing from an earlier run counts as current.
	if ctx.Err() == nil {
		if err := conn.setStatus(online); err != nil {
			return err
		}
	}
	for p.interrupted = false; ; {
		var err error
		select {
		case <-p.changes.ready:
			err = p.catchUp(ctx)
		case <-p.writer.ready:
			err = p.writer.sendResults(conn)
		case <-conn.client.Done():
			return net.ErrClosed
		case <-ctx.Done():
			return p.signOff()
		}
		if err != nil {
			return err
		}
	}
}

// catchUp does the pending work. What an error leaves undone, the next connection does.
func (p *publisher) catchUp(ctx context.Context) error {
	defer p.conn.flush()
	w, devices := p.changes.take()
	for _, f := range w.found {
		p.record(f.device).leftovers[f.topic] = struct{}{}
		w.changed[f.device] = struct{}{}
	}
	if w.reloaded || w.repeat {
		for name := range devices {
			p.record(name)
		}
		for name, r := range p.records {
			w.changed[name], r.repeat = struct{}{}, r.repeat || w.repeat
		}
	}
	for name := range w.changed {
		if ctx.Err() != nil {
			break
		}
		// Results do not wait for the rest of a large site.
		if err := p.writer.sendResults(p.conn); err != nil {
			return err
		}
		if err := p.update(name, devices[name]); err != nil {
			return err
		}
	}
	return nil
}

func (p *publisher) record(name string) *record {
	r := p.records[name]
	if r == nil {
		r = &record{leftovers: map[string]struct{}{}}
		p.records[name] = r
	}
	return r
}

// update publishes what has changed under a name, whose device is nil if there is none.
func (p *publisher) update(name string, d *site.Device) error {
	r, m := p.record(name), p.read(d)
	if r.device != d || r.points != m || len(r.readings) != len(p.readings) {
		p.replace(r, d, m)
	}
	if err := p.clearLeftovers(r); err != nil {
		return err
	}
	if d == nil {
		delete(p.records, name)
		return nil
	}
	if r.repeat {
		for topic, config := range p.discovery.configs(d, m, p.readings) {
			if err := retainJSON(p, topic, config); err != nil {
				return err
			}
		}
	}
	reachable := func(r poll.Reading) bool { return r.Quality != poll.Unreachable }
	return p.publishState(r, m != nil && len(p.readings) == 0 || slices.ContainsFunc(p.readings, reachable))
}

// read fills p.readings, and returns the map that they belong to.
func (p *publisher) read(d *site.Device) *points.Map {
	for p.readings = p.readings[:0]; d != nil; {
		m := d.Map()
		if p.readings = d.Readings(p.readings[:0]); d.Map() == m {
			return m
		}
	}
	return nil
}

// replace makes a record that of another device, or of other points.
func (p *publisher) replace(r *record, d *site.Device, m *points.Map) {
	for _, topic := range p.topicsOf(r) {
		r.leftovers[topic] = struct{}{}
	}
	*r = record{device: d, points: m, readings: make([]published, len(p.readings)), repeat: true, leftovers: r.leftovers}
	for i := range p.readings {
		r.readings[i].point = p.readings[i].Point
	}
	for topic := range p.discovery.configs(d, m, p.readings) {
		r.configs = append(r.configs, topic)
	}
}

func (p *publisher) topicsOf(r *record) []string {
	if r.device == nil {
		return nil
	}
	all := append(slices.Clone(r.configs), p.topics.availability(r.device.Name))
	for _, sent := range r.readings {
		all = append(all, p.topics.reading(r.device.Name, sent.point.Name))
	}
	return all
}

func (p *publisher) clearLeftovers(r *record) error {
	if len(r.leftovers) == 0 {
		return nil
	}
	for _, topic := range p.topicsOf(r) {
		delete(r.leftovers, topic)
	}
	var configs, states []string
	for topic := range r.leftovers {
		if _, isState := p.topics.deviceOf(topic); isState {
			states = append(states, topic)
		} else {
			configs = append(configs, topic)
		}
	}
	// Clearing a config deletes an entity, so that waits until the device's points are known.
	kept := map[string]struct{}{}
	if r.device != nil && r.points == nil {
		for _, topic := range configs {
			kept[topic] = struct{}{}
		}
		configs = nil
	}
	// An entity goes before its state, which Home Assistant could not parse once it is empty.
	for _, topic := range slices.Concat(configs, states) {
		if err := p.conn.retain(topic, nil); err != nil {
			return err
		}
	}
	r.leftovers = kept
	return nil
}

// publishState publishes those of p.readings that have changed, and then the availability.
func (p *publisher) publishState(r *record, available bool) error {
	for i := range p.readings {
		reading := &p.readings[i]
		now := published{reading.Point, reading.Value, reading.Quality, !reading.Time.IsZero()}
		if now == r.readings[i] && !r.repeat {
			continue
		}
		line := report.NewReading(r.device.Unit, reading)
		if reading.Err != nil {
			line.Error = advice.DescribeKeys(reading.Err)
		}
		if !now.read {
			line.Time = time.Now()
		}
		if err := retainJSON(p, p.topics.reading(r.device.Name, line.Name), line); err != nil {
			return err
		}
		r.readings[i] = now
	}
	availability := offline
	if available {
		availability = online
	}
	if availability == r.availability && !r.repeat {
		return nil
	}
	r.availability, r.repeat = availability, false
	return p.conn.retain(p.topics.availability(r.device.Name), []byte(availability))
}

// signOff leaves nothing on the broker that is marked good or online. If it is cut short,
// the will at least marks the site as offline.
func (p *publisher) signOff() error {
	if err := p.writer.sendResults(p.conn); err != nil {
		return err
	}
	now := time.Now()
	for _, r := range p.records {
		if r.device == nil {
			continue
		}
		p.readings, r.repeat = p.readings[:0], true
		for _, sent := range r.readings {
			p.readings = append(p.readings, poll.Reading{Point: sent.point, Time: now, Quality: poll.Unreachable, Err: errStopped})
		}
		if err := p.publishState(r, false); err != nil {
			return err
		}
	}
	if err := p.conn.setStatus(offline); err != nil {
		return err
	}
	return p.conn.disconnect()
}

func retainJSON[T any](p *publisher, topic string, v T) error {
	p.buffer.Reset()
	payload, err := marshal(&p.buffer, v)
	if err != nil {
		return err
	}
	return p.conn.retain(topic, payload)
}
