//go:build linux

package dsmr

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/devsdk/devsdk/points"
)

// This file reads what stands between one pair of parentheses.

// usualUnits gives each unit that meters use, in lower case, its usual form and a power of ten.
var usualUnits = [...]struct{ sent, usual, exponent string }{
	{"kwh", "kWh", ""}, {"wh", "kWh", "e-3"},
	{"kw", "kW", ""}, {"w", "kW", "e-3"},
	{"kvarh", "kvarh", ""}, {"varh", "kvarh", "e-3"},
	{"kvar", "kvar", ""}, {"var", "kvar", "e-3"},
	{"m3", "m³", ""}, {"gj", "GJ", ""},
}

// quantity is a number with its unit, which may be empty.
type quantity struct {
	value points.Value
	unit  string
}

// parseQuantity reads "001.25*kW" or "0002".
func parseQuantity(text string) (quantity, error) {
	number, unit, _ := strings.Cut(text, "*")
	q, exponent := quantity{unit: plainText(unit)}, ""
	for _, u := range usualUnits {
		if strings.EqualFold(unit, u.sent) {
			q.unit, exponent = u.usual, u.exponent
		}
	}
	if strings.Trim(number, "+-.0123456789") == "" {
		var err error
		q.value, err = points.ParseNumber(number + exponent)
		if err == nil {
			return q, nil
		}
	}
	return q, fmt.Errorf("%.40q is not a number", text)
}

const stampLayout = "060102150405"

var errNoTime = errors.New("the meter gives a placeholder, and no time")

// isStamp reports whether a text has the form of a time: twelve digits, and from version 4 on
// an S for summer or a W for winter.
func isStamp(text string) bool {
	season := strings.TrimLeft(text, "0123456789")
	return len(text)-len(season) == len(stampLayout) && (season == "" || season == "S" || season == "W")
}

// parseStamp reads a time, in the zone of the Netherlands and Belgium if it has a season. For a
// time that they lack, meters give the year 1970 or 2000, or digits that make no date.
func parseStamp(text string) (time.Time, error) {
	if !isStamp(text) {
		return time.Time{}, fmt.Errorf("%.40q is not a time", text)
	}
	zone := time.UTC
	switch text[len(stampLayout):] {
	case "W":
		zone = time.FixedZone("", 1*60*60)
	case "S":
		zone = time.FixedZone("", 2*60*60)
	}
	t, err := time.ParseInLocation(stampLayout, text[:len(stampLayout)], zone)
	if err != nil || t.Year() <= 2000 {
		return time.Time{}, errNoTime
	}
	return t, nil
}

// decodeOctets returns the text that some hex digits stand for. Not every meter encodes its
// ids, so what gives no printable text is left as it is.
func decodeOctets(digits string) string {
	octets, err := hex.DecodeString(digits)
	text := strings.Trim(string(octets), " \x00")
	if err != nil || text == "" || !utf8.ValidString(text) || strings.ContainsFunc(text, isUnprintable) {
		return plainText(digits)
	}
	return text
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) && r != '\r' && r != '\n' }

func plainText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
