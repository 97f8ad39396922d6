package mapfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/devsdk/devsdk/points"
)

var listSeparator = regexp.MustCompile(`[;|]|, | or `)

func (r *row) readInvalid() error {
	cell := r.get(invalidField)
	if cell == "" {
		return nil
	}
	var items []string
	if json.Unmarshal([]byte(cell), &items) != nil {
		items = listSeparator.Split(cell, points.MaxLabels+1)
	}
	for _, item := range cleanAll(items) {
		if err := r.addInvalid(item); err != nil {
			return r.unclearInvalid(cell, err)
		}
	}
	return nil
}

// unclearInvalid offers a meaning for a maker's "0x8000 (sensor fault)", or for mere words.
func (r *row) unclearInvalid(cell string, err error) error {
	first, rest, _ := strings.Cut(cell, " ")
	switch {
	case r.place.isCanonical, strings.ContainsAny(rest, digits):
	case !strings.ContainsAny(cell, digits):
		return unclear(err, invalidField, cell, "-")
	case rest != "":
		return unclear(err, invalidField, cell, first)
	}
	return err
}

// rangeMark joins the ends of a range of invalid values. Unlike a dash, it cannot be a sign.
const rangeMark = ".."

func (r *row) addInvalid(item string) error {
	p := &r.point
	if p.Type == points.String {
		p.Invalid = append(p.Invalid, points.TextValue(item))
		return nil
	}
	if !isFloat(p.Type) && strings.Contains(item, ",") {
		return fmt.Errorf("%s may be one number or several; divide several by semicolons", quote(item))
	}
	if from, to, isRange := strings.Cut(strings.Replace(item, "~", rangeMark, 1), rangeMark); isRange {
		low, err := r.rangeEnd(from)
		high, err2 := r.rangeEnd(to)
		if err != nil || err2 != nil || strings.HasPrefix(to, ".") {
			return fmt.Errorf("%s is not a range such as -32768..-32000", quote(item))
		}
		p.InvalidRanges = append(p.InvalidRanges, points.RawRange{Low: low, High: high})
		return nil
	}
	raw, err := parseRaw(p, respellHex(item))
	if err == nil && !raw.IsNone() { // a NaN is never a reading anyway
		p.Invalid = append(p.Invalid, raw)
	}
	return err
}

// rangeEnd reads a pattern of bits in hex, or else a number, which the type need not hold.
func (r *row) rangeEnd(text string) (points.Value, error) {
	text = respellHex(strings.TrimSpace(text))
	if strings.HasPrefix(text, "0x") {
		return parseRaw(&r.point, text)
	}
	return points.ParseNumber(text)
}

// respellHex turns 8000H and the like into 0x8000.
func respellHex(s string) string {
	if n, ok := parseHex(strings.ToLower(s)); ok {
		return fmt.Sprintf("%#x", n)
	}
	return s
}
