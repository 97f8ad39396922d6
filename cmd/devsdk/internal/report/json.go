//go:build linux

// Package report has the forms in which readings and writes are shown: as JSON, and as
// text for a person.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/advice"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// Reading is a line of poll --json.
type Reading struct {
	Time    time.Time    `json:"time"`
	Unit    uint8        `json:"unit"`
	Name    string       `json:"name"`
	Quality poll.Quality `json:"quality"`
	Value   points.Value `json:"value,omitzero"`
	Units   string       `json:"units,omitempty"`
	Label   string       `json:"label,omitempty"`
	Error   string       `json:"error,omitempty"`
}

// NewReading returns a reading of a unit, with advice in its error.
func NewReading(unit uint8, r *poll.Reading) Reading {
	n := Reading{Time: r.Time, Unit: unit, Name: r.Point.Name, Quality: r.Quality, Value: r.Value, Units: r.Point.Unit, Label: r.Label}
	if r.Err != nil {
		n.Error = advice.Describe(r.Err)
	}
	return n
}

// Write is the line of write --map --json. Its value is what was read back.
type Write struct {
	Time    time.Time    `json:"time"`
	Unit    uint8        `json:"unit"`
	Name    string       `json:"name"`
	Outcome poll.Outcome `json:"outcome"`
	Value   points.Value `json:"value,omitzero"`
	Units   string       `json:"units,omitempty"`
	Label   string       `json:"label,omitempty"`
	Error   string       `json:"error,omitempty"`
}

// WriteJSON writes one line. JSON allows some characters that a terminal acts on, so those
// are escaped too.
func WriteJSON[T any](w io.Writer, v T) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	var line []byte
	for _, r := range string(text) {
		if strconv.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, half := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, half)
		}
	}
	_, err = w.Write(append(line, '\n'))
	return err
}
