//go:build linux

package sitefile

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/pattern"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/site"
)

const maxSitePoints = 2_000_000 // in all devices' lists together

func (l *loader) addDevices() {
	for _, e := range l.deviceEntries {
		l.addDevice(e)
	}
}

// checkDevices takes the devices of each list together, and then lets go of the list.
func (l *loader) checkDevices() {
	users := map[[2]string][]*entry{} // by the file and the sheet
	var lists [][2]string
	for _, e := range l.deviceEntries {
		path := e.peek("map")
		l.resolvePaths(&path)
		list := [2]string{filepath.Clean(path), cmp.Or(e.peek("sheet"), e.peek("models"))}
		if users[list] == nil {
			lists = append(lists, list)
		}
		users[list] = append(users[list], e)
	}
	l.dropsMaps = true
	devices := &l.file.Config.Devices
	for _, list := range lists {
		before := len(*devices)
		for _, e := range users[list] {
			l.addDevice(e)
		}
		for i := before; i < len(*devices); i++ {
			(*devices)[i].Poll.Map = nil
			(*devices)[i].Discover = nil
		}
		clear(l.file.maps)
	}
}

func (l *loader) addDevice(e *entry) {
	var (
		d             = site.DeviceConfig{Name: e.name}
		unit          = uint8(1)
		writeMultiple bool
		polling       config.Polling
	)
	t := &config.Table{}
	t.Text(&d.Link, "link", "")
	config.Int(t, &unit, "unit", 0, 255, "")
	t.Switch(&writeMultiple, "write-multiple", "")
	polling.AddFields(t)
	writes := readWrites(e, t)
	setup := readSetup(t)
	before := l.mistakes.count
	if e.find("map") == nil {
		e.fill(t, "link", "map")
	} else {
		e.fill(t) // its map will show whether it needs a link
	}
	wellFormed := l.mistakes.count == before

	var protocol proto.Protocol = modbus.TCP{} // which adds no second mistake to a bad link or unit
	if link := l.linkOf(e, d.Link); link != nil {
		d.Link = link.entry.name
		link.addUnit(unit)
		if err := link.Check(&link.options, core.Command{Payload: config.AnyRead, Unit: unit}); err != nil {
			l.mistakef(e.lineOf("unit"), "unit %d: %w", unit, err)
		} else {
			protocol = link.options.Protocol
			setup.addTo(&d, e, link, unit)
		}
	}
	hasLink := e.find("link") != nil
	if !hasLink {
		protocol, unit = nil, 0
	}
	if !t.Given("map") || l.points > maxSitePoints { // past the limit, no further list is read
		return
	}
	found, key := l.readMap(e, &polling.Source)
	if found.faulty {
		return
	}
	if !hasLink && (!wellFormed || !l.checkLinkless(e, found.list)) { // a mistyped key may be the link
		return
	}
	d.Poll = polling.Config(unit)
	d.Poll.Map = found.list
	d.Poll.WriteMultiple = writeMultiple
	d.Only = polling.Only
	writes.addTo(&d, found.list)
	l.checkRivalLeases(e, &d)
	l.warnOfCopy(e, l.sources, fmt.Sprintf("%q %d %q %q", d.Link, unit, key, d.Only),
		"the same link, unit and points, so both will show the same values")
	if found.list == nil {
		d.Discover = sunSpec{found.layouts}
	} else {
		l.checkPolling(e, d, protocol)
	}
	l.file.Config.Devices = append(l.file.Config.Devices, d)
}

// checkPolling finds what the poller would refuse in a device that has a list.
func (l *loader) checkPolling(e *entry, d site.DeviceConfig, protocol proto.Protocol) {
	l.points += d.Poll.Map.Len()
	if l.points > maxSitePoints {
		l.mistakef(l.deviceEntries[0].line, "the devices have more than %d points in all", maxSitePoints)
		return
	}
	var err error
	if len(d.Only) > 0 {
		d.Poll.Only, err = pattern.Choose(d.Only, pattern.Readable(d.Poll.Map))
	}
	if err == nil {
		err = poll.Check(protocol, d.Poll)
	}
	e.mistake("map", err)
}

// sunSpec is the [site.Discoverer] of a device with map: sunspec.
type sunSpec config.SunSpec

func (s sunSpec) Discover(ctx context.Context, link *linux.Device, c *poll.Config, log *slog.Logger) error {
	return config.SunSpec(s).Discover(ctx, link, c, func(changed bool, notes []error) {
		if changed {
			log.Info("the device's SunSpec models have changed")
		}
		for _, note := range notes {
			log.Info("some points are left out or changed", "cause", note)
		}
	})
}
