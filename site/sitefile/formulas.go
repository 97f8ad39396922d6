//go:build linux

package sitefile

import (
	"errors"
	"slices"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/site/registers"
)

// unitKeys are those of a device that mean nothing without a link.
var unitKeys = []string{"unit", "retries", "max-read", "max-gap", "write-multiple", "setup", "strict-setup"}

// errNeedsAllMaps ends a reading that has let go of maps which formulas may name.
var errNeedsAllMaps = errors.New("formulas name other devices")

// checkLinkless reports whether a device can do without a link. Its list is nil for SunSpec.
func (l *loader) checkLinkless(e *entry, list *points.Map) bool {
	if list == nil || len(list.Formulas()) == 0 || list.HasQueries() {
		l.mistakef(e.line, "%s has no link", e.title)
		return false
	}
	for _, key := range unitKeys {
		if e.find(key) != nil {
			l.mistakef(e.lineOf(key), "%s is for a device on a link, and %s has none", key, e.title)
		}
	}
	return true
}

func namesOtherDevices(m *points.Map) bool {
	return m != nil && slices.ContainsFunc(m.Formulas(), func(i int) bool {
		return slices.ContainsFunc(m.Inputs(i), func(in points.Input) bool { return in.Point < 0 })
	})
}

// checkFormulas holds the formulas of the devices and the servers against the other devices.
func (l *loader) checkFormulas() {
	if !l.joinsDevices || l.mistakes.count > 0 { // after which a device may be missing
		return
	}
	byName := map[string]*entry{}
	for _, e := range l.deviceEntries {
		byName[e.name] = e
	}
	for _, fault := range l.file.Config.CheckFormulas() {
		e := byName[fault.Device]
		if server, is := fault.Output.(registers.Config); is {
			e = l.servedMaps[server.Map]
		}
		l.mistakef(e.lineOf("map"), "%s: %w", e.peek("map"), fault.Err)
	}
}
