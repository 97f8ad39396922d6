//go:build linux

package site

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
)

// parts is what runs. During a change a list has nil in place of one that does not.
type parts struct {
	links    []*Link
	devices  []*Device
	gateways []*Gateway
	outputs  []*View
}

func withoutNil[T any](list []*T) []*T {
	return slices.DeleteFunc(list, func(part *T) bool { return part == nil })
}

// pair gives each configuration the part that already runs it, or nil, and also returns the
// parts that are left over. Only those that have its name are compared with it.
func pair[P, C any](running []*P, wanted []C, configOf func(*P) C, nameOf func(C) string, canStay func(*P) bool) (kept, dropped []*P) {
	byName := map[string][]*P{}
	for _, p := range running {
		name := nameOf(configOf(p))
		byName[name] = append(byName[name], p)
	}
	kept = make([]*P, len(wanted))
	for i, c := range wanted {
		name := nameOf(c)
		at := slices.IndexFunc(byName[name], func(p *P) bool { return canStay(p) && same(reflect.ValueOf(configOf(p)), reflect.ValueOf(c)) })
		if at >= 0 {
			kept[i] = byName[name][at]
			byName[name] = slices.Delete(byName[name], at, at+1)
		}
	}
	return kept, slices.Concat(slices.Collect(maps.Values(byName))...)
}

// change makes the links, the devices, the gateways and the ports of servers match c. It
// stops what c lacks before it starts what is new, so a port can pass from one part to
// another. After an error the site lacks the parts that failed, and their users.
//
// It returns the outputs of c, for [Site.publish] to put in the place of those that run.
func (s *Site) change(ctx context.Context, c *Config) ([]*View, error) {
	var next, gone parts
	next.links, gone.links = pair(s.running.links, c.Links, func(l *Link) LinkConfig { return l.config },
		func(c LinkConfig) string { return c.Name }, func(*Link) bool { return true })
	links := map[string]*Link{}
	for i, l := range next.links {
		links[c.Links[i].Name] = l
	}
	next.devices, gone.devices = pair(s.running.devices, c.Devices, func(d *Device) DeviceConfig { return d.config },
		func(c DeviceConfig) string { return c.Name }, func(d *Device) bool { return d.Link == links[d.config.Link] })
	next.gateways, gone.gateways = pair(s.running.gateways, c.Gateways, func(g *Gateway) GatewayConfig { return g.config },
		func(c GatewayConfig) string { return c.Listen }, func(g *Gateway) bool { return g.Link == links[g.config.Link] })
	outputs, unwanted := pair(s.running.outputs, c.Outputs, func(v *View) Output { return v.output },
		func(Output) string { return "" }, func(v *View) bool { return !v.failed.Load() })
	for _, v := range unwanted {
		if v.listener != nil {
			gone.outputs = append(gone.outputs, v)
		} else {
			next.outputs = append(next.outputs, v) // until the change is known to have worked
		}
	}
	s.stop(&gone)

	var errs []error
	demands, units := c.demands(), c.units()
	for i, l := range c.Links {
		if next.links[i] == nil {
			link, err := s.startLink(l, demands[l.Name])
			next.links[i], links[l.Name] = link, link
			errs = append(errs, err)
		}
		s.keepSetups(next.links[i], units[l.Name])
	}
	for i, g := range c.Gateways {
		if next.gateways[i] == nil && links[g.Link] != nil {
			started, err := s.startGateway(ctx, g, links[g.Link])
			next.gateways[i] = started
			errs = append(errs, err)
		}
	}
	for i, d := range c.Devices {
		if next.devices[i] == nil && (d.Link == "" || links[d.Link] != nil) {
			started, err := s.startDevice(d, links[d.Link])
			next.devices[i] = started
			errs = append(errs, err)
		}
	}
	for i, o := range c.Outputs {
		if outputs[i] == nil {
			opened, err := s.openOutput(o)
			outputs[i] = opened
			errs = append(errs, err)
		}
	}
	next.outputs = append(next.outputs, outputs...)
	s.running = parts{withoutNil(next.links), withoutNil(next.devices), withoutNil(next.gateways), withoutNil(next.outputs)}
	return withoutNil(outputs), errors.Join(errs...)
}

// stop stops the users of a link before the link.
func (s *Site) stop(p *parts) {
	stopOutputs(p.outputs)
	for _, g := range p.gateways {
		g.stop()
	}
	for _, d := range p.devices {
		s.stopDevice(d)
	}
	s.closeLinks(p.links)
}
