package line

import (
	"bytes"
	"slices"

	"github.com/devsdk/devsdk/internal/fold"
)

// Fences implements [proto.Fencer]. IEEE 488.2 requires the first query and SCPI the
// second. *OPC? is not among them, since it waits for whatever the instrument is doing.
func (SCPI) Fences() []string { return slices.Clone(scpiFences[:]) }

var scpiFences = [...]string{"*IDN?", "SYST:VERS?"}

// Resembles implements [proto.Fencer]. Older instruments also answer ID? with their name.
func (SCPI) Resembles(command []byte, n int) bool {
	if n == 0 {
		return fold.Contains(command, "IDN") || fold.Contains(command, "ID?")
	}
	return fold.Contains(command, "VERS")
}

// Fences implements [proto.Fencer]. V.250 requires both registers, which hold the
// characters that end a line.
func (AT) Fences() []string { return []string{"ATS3?", "ATS4?"} }

// Resembles implements [proto.Fencer]. Any register may hold the same number.
func (AT) Resembles(command []byte, _ int) bool {
	for {
		before, after, isQuery := bytes.Cut(command, []byte("?"))
		if !isQuery {
			return false
		}
		name := bytes.TrimRight(before, "0123456789 ")
		if len(name) > 0 && upper(name[len(name)-1]) == 'S' && len(name) < len(bytes.TrimRight(before, " ")) {
			return true
		}
		command = after
	}
}
