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

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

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

// Writes is what came of one write to several points. Its values are what was read back.
type Writes struct {
	Time    time.Time               `json:"time"`
	Unit    uint8                   `json:"unit"`
	Outcome poll.Outcome            `json:"outcome"`
	Values  map[string]points.Value `json:"values,omitempty"`
	Error   string                  `json:"error,omitempty"`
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
