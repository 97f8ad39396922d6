package query

import (
	"fmt"
	"strings"
)

// cutLabel takes the "T=" or "Temp:" from before a value. In a text a colon is just as often part of it.
func cutLabel(text string, isText bool) (label, value string) {
	marks := "=:"
	if isText {
		marks = "="
	}
	at := strings.IndexAny(text, marks)
	if at < 1 || !isLetter(text[0]) || strings.Contains(text[:at], `"`) {
		return "", text
	}
	return strings.TrimSpace(text[:at]), strings.TrimSpace(text[at+1:])
}

// usualLabel is the label that a point's number comes with, which may be none. A number with
// another is something else, such as "Firmware: 1.2" after a reboot, or "H=40" where "T=21.5" was
// left out. The first reply may be the odd one, so it takes two in a row to settle the label.
type usualLabel struct {
	text string
	seen int // in a row, up to two
}

func (u *usualLabel) check(label string) error {
	const settled = 2
	switch {
	case label == u.text:
		u.seen = min(u.seen+1, settled)
	case u.seen < settled:
		u.text, u.seen = strings.Clone(label), 1
	default:
		return fmt.Errorf("its label is %.20q, and has so far been %.20q", label, u.text)
	}
	return nil
}
