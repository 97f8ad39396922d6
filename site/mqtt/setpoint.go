//go:build linux

package mqtt

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

// maxPayload limits a set-point's message, in bytes.
const maxPayload = 4 << 10

var errLegacySetPoints = errors.New("the connection has MQTT 3.1.1, in which an old set-point that a bridge replays looks like a new one: " +
	"set `legacy-set-points: true` if no bridge brings any")

// setPoint is a request to write one point, or with an object several.
type setPoint struct {
	device     *site.Device // nil if none has the name
	deviceName string
	points     *points.Map // against which it was checked
	arrived    time.Time
	forbidden  bool // by its version of MQTT
	isObject   bool

	settings []site.Setting // as far as they are known, with the names that the map has
	key      string         // is equal for two that set the same points
	accepted *site.SetPoint // nil until it has passed the checks

	to   replyRoute
	room int // bytes that are reserved for it among the [results]
}

func newSetPoint(d *site.Device, deviceName, point string, to replyRoute) *setPoint {
	s := &setPoint{device: d, deviceName: deviceName, arrived: time.Now(), to: to}
	s.settings = []site.Setting{{Point: point}}
	return s
}

func newObjectSetPoint(d *site.Device, deviceName string, to replyRoute) *setPoint {
	return &setPoint{device: d, deviceName: deviceName, arrived: time.Now(), isObject: true, to: to}
}

// prepare takes the values from a message, and makes the checks that need nothing from the
// device. So a value that cannot be written never replaces one that can.
func (s *setPoint) prepare(m *message) (err error) {
	if s.device == nil {
		return fmt.Errorf("there is no device named %.80q", s.deviceName)
	}
	s.points = s.device.Map()
	if !s.isObject {
		s.settings[0].Point = s.point(s.settings[0].Point).Name
	}
	switch {
	case s.forbidden:
		return errLegacySetPoints
	case m.retained:
		return errors.New("a retained message never writes: publish it without the retain flag")
	case m.redelivered:
		return errors.New("a redelivered message never writes")
	case len(m.payload) > maxPayload:
		return fmt.Errorf("the message is longer than %d bytes", maxPayload)
	case s.isObject:
		err = s.parseObject(m.payload)
	default:
		s.settings[0].Value, err = valueText(m.payload, s.point(s.settings[0].Point))
	}
	if err != nil {
		return err
	}
	names, _ := s.columns()
	s.key = fmt.Sprintf("%q", slices.Sorted(slices.Values(names)))
	s.accepted, err = s.device.Accept(s.settings...)
	return err
}

// point returns one with nothing but the name if the map has none. The device says what is wrong.
func (s *setPoint) point(name string) *points.Point {
	if s.points != nil {
		if i, err := s.points.Index(name); err == nil {
			return s.points.Point(i)
		}
	}
	return &points.Point{Name: name}
}

func (s *setPoint) parseObject(payload []byte) error {
	all, err := members(payload)
	if err != nil {
		return err
	}
	for _, m := range all {
		p := s.point(m.key)
		text, err := m.text(p)
		if err != nil {
			return fmt.Errorf("point %.80q: %w", p.Name, err)
		}
		s.settings = append(s.settings, site.Setting{Point: p.Name, Value: text})
		if s.points == nil || !s.device.Writable(p.Name) {
			break // the device refuses it, and looking for each of many unknown names is slow
		}
	}
	return nil
}

func (s *setPoint) columns() (names, values []string) {
	for _, setting := range s.settings {
		names = append(names, setting.Point)
		values = append(values, setting.Value)
	}
	return names, values
}

// resultPayload returns the message that answers the set-point.
func (s *setPoint) resultPayload(results []poll.Result, err error) []byte {
	whole := report.Writes{Time: time.Now(), Outcome: poll.Worst(results), Values: map[string]points.Value{}}
	if s.device != nil {
		whole.Unit = s.device.Unit
	}
	if err != nil {
		whole.Error = advice.Keys.Describe(err)
	}
	if s.isObject {
		for i, r := range results {
			if !r.Value.IsNone() {
				whole.Values[s.settings[i].Point] = r.Value
			}
		}
		return marshal(new(bytes.Buffer), whole)
	}
	p := s.point(s.settings[0].Point)
	line := report.Write{Time: whole.Time, Unit: whole.Unit, Name: p.Name, Outcome: whole.Outcome, Units: p.Unit, Error: whole.Error}
	if len(results) > 0 {
		line.Value, line.Label = results[0].Value, results[0].Label
	}
	return marshal(new(bytes.Buffer), line)
}
