//go:build linux

package sitefile

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/pattern"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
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
			(*devices)[i].Source = nil
		}
		clear(l.file.maps)
	}
}

// deviceKeys is a device's keys, as they were typed.
type deviceKeys struct {
	config.Polling
	table *config.Table

	link          string
	place         config.Place
	writeMultiple bool
	writes        *writes
	setup         *deviceSetup
}

func readDeviceKeys(e *entry) *deviceKeys {
	t := &config.Table{}
	k := &deviceKeys{table: t, place: config.Place{Unit: 1}}
	t.Text(&k.link, "link", "")
	config.Int(t, &k.place.Unit, "unit", 0, 255, "")
	config.Add(t, &k.place.ID, "id", "id", config.ParseID, "")
	t.Switch(&k.writeMultiple, "write-multiple", "")
	k.AddFields(t)
	k.writes = readWrites(e, t)
	k.setup = readSetup(t)
	t.Restrict(config.ModbusProtocols, "write-multiple", "setup", "strict-setup")
	t.Restrict(config.MappedProtocols, "writable", "unlock")
	e.fill(t)
	return k
}

func (l *loader) addDevice(e *entry) {
	before := l.mistakes.count
	k := readDeviceKeys(e)
	hasLink := e.find("link") != nil
	name, known := l.protoOf(k.link)
	if !hasLink && e.find("map") == nil { // or else its map will show whether it needs a link
		e.require(k.table, "link")
	}
	if config.MappedProtocols.Has(name) && (known || !hasLink) {
		e.require(k.table, "map")
	}
	if name == config.MBus && e.find("unit") == nil && e.find("id") == nil {
		l.mistakef(e.line, "%s has no unit or id", e.title) // a default could bill one tenant for another's meter
	}
	wellFormed := l.mistakes.count == before
	link := l.linkOf(e, k.link)
	if err := k.Speak(name); err != nil {
		if known || !hasLink {
			e.mistake("", err)
		}
		return
	}
	if !known {
		k.Want(config.AnyList)
	}
	d := site.DeviceConfig{Name: e.name, Link: k.link, Only: k.Only}
	protocol := k.placeOn(link, e, &d)

	var found mapFile
	var key string
	if config.MappedProtocols.Has(name) {
		if !k.table.Given("map") || l.points > maxSitePoints { // past the limit, no further list is read
			return
		}
		found, key = l.readMap(e, &k.Source)
	}
	if found.faulty || !hasLink && (!wellFormed || !l.checkLinkless(e, found.list)) { // a mistyped key may be the link
		return
	}
	if !hasLink {
		k.place.Unit = 0
	}
	device := k.Device(k.place, found.list)
	d.Poll, d.Source = device.Poll, device.Source
	d.Poll.WriteMultiple = k.writeMultiple
	if k.IsSunSpec() {
		d.Discover = sunSpec{found.layouts}
	}
	k.writes.addTo(&d, found.list)
	l.checkRivalLeases(e, &d)
	l.warnOfCopy(e, l.sources, fmt.Sprintf("%q %v %q %q", d.Link, k.place, key, d.Only),
		"the same link, unit and points, so both will show the same values")
	if found.list != nil {
		l.checkPolling(e, device, found.list, d.Only, protocol)
	}
	l.file.Config.Devices = append(l.file.Config.Devices, d)
}

// placeOn puts a device on its link, unless that is nil. It returns the link's protocol, or nil
// if there is a mistake in either.
func (k *deviceKeys) placeOn(link *link, e *entry, d *site.DeviceConfig) proto.Protocol {
	if link == nil {
		return nil
	}
	d.Link = link.entry.name
	if link.Name.IsModbus() {
		link.addUnit(k.place.Unit)
	}
	if err := k.CheckPlace(&link.Link, &link.options, k.place); err != nil {
		e.doc.mistakef(e.lineOf("unit"), "%w", err)
		return nil
	}
	k.setup.addTo(d, e, link, k.place.Unit)
	return link.options.Protocol
}

// checkPolling finds what the poller would refuse in a device that has a list.
func (l *loader) checkPolling(e *entry, d config.Device, list *points.Map, only []string, protocol proto.Protocol) {
	l.points += list.Len()
	if l.points > maxSitePoints {
		l.mistakef(l.deviceEntries[0].line, "the devices have more than %d points in all", maxSitePoints)
		return
	}
	if protocol == nil && e.find("link") != nil { // the link or the unit has a mistake
		if list.HasQueries() {
			return
		}
		protocol = modbus.TCP{} // which adds no second one
	}
	var err error
	if len(only) > 0 {
		d.Poll.Only, err = pattern.Choose(only, pattern.Readable(list))
	}
	if err == nil {
		err = d.Check(protocol)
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
