//go:build linux

package history

import (
	"encoding/json"
	"hash/crc32"

	"github.com/devsdk/devsdk/internal/counting"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// Layout is the points that a device had when a record was taken. It is stored once, so a
// record needs only the values, and still means the same after the device's map has changed.
// Records share it, and it must not be changed.
type Layout struct {
	Device string
	Points []Point

	id       int64  // in the file that it was read from
	text     string // Points as they are stored
	checksum uint32 // of Device and text

	// These are JSON strings, made once for all records.
	quotedDevice string
	quotedNames  []string
}

// Point is what a history keeps of a [points.Point].
type Point struct {
	Name  string `json:"name"`
	Units string `json:"units,omitempty"`

	// Every is the period of its polls, in seconds.
	Every float64 `json:"every"`

	// Counter marks a total that only rises. Resolution is the least by which it does.
	Counter    bool    `json:"counter,omitempty"`
	Resolution float64 `json:"resolution,omitempty"`

	// Basis is the [poll.Reading.Basis] of a counter that has a formula.
	Basis uint64 `json:"basis,omitempty,string"`

	// Origin names the meter of a counter, if that is known.
	Origin string `json:"origin,omitempty"`
}

func layoutOf(device string, readings []poll.Reading) *Layout {
	l := &Layout{Device: device, Points: make([]Point, len(readings))}
	for i, r := range readings {
		p := Point{Name: r.Point.Name, Units: r.Point.Unit, Every: r.Period.Seconds(), Counter: r.Point.Counter}
		if p.Counter {
			p.Resolution = counting.Resolution(r.Point)
			p.Basis = r.Basis
			p.Origin = r.Point.Origin
		}
		l.Points[i] = p
	}
	text, _ := json.Marshal(l.Points) // which fails only for a number that is not finite
	l.text = string(text)
	l.prepare()
	return l
}

// parseLayout leaves a damaged layout without points. The checksums of its records then fail.
func parseLayout(id int64, device, text string) *Layout {
	l := &Layout{Device: device, id: id, text: text}
	if json.Unmarshal([]byte(text), &l.Points) != nil {
		l.Points = nil
	}
	l.prepare()
	return l
}

func (l *Layout) prepare() {
	l.checksum = crc32.ChecksumIEEE([]byte(l.Device + l.text))
	l.quotedDevice = quote(l.Device)
	l.quotedNames = make([]string, len(l.Points))
	for i, p := range l.Points {
		l.quotedNames[i] = quote(p.Name)
	}
}

func quote(s string) string { return string(points.TextValue(s).AppendJSON(nil)) }
