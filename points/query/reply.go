package query

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// maxText is the most bytes in the value of a string.
const maxText = 1024

// reply is an instrument's answer, taken apart.
type reply struct {
	text   string // without what its protocol puts around it
	fields []field

	// freeForm says that no standard applies, so that a value may follow a label, as in T=21.5.
	freeForm bool

	// doubtful is the first field that the next may be part of, counting from 1, or else 0.
	doubtful int

	fault     error // why it has no value for any point
	unsplit   error // why it has no fields, though it is still a text
	complaint error // why its numbers are no readings, though it is still a text
}

// findDoubts looks for a comma that divides two fields, and yet may be inside a number.
func (r *reply) findDoubts() {
	for i := 1; i < len(r.fields) && r.doubtful == 0; i++ {
		at := r.fields[i].start - 1
		if r.text[at] == ',' && betweenDigits(r.text, at) && mayJoin(r.fields[i-1].text, r.fields[i].text) {
			r.doubtful = i
		}
	}
}

func (r *reply) errorf(format string, args ...any) error {
	return fmt.Errorf("the reply %.60q: %w", r.text, fmt.Errorf(format, args...))
}

// value returns a point's raw value. Last is the highest field that the map names for this
// query. If the reply has just so many, that shows its commas to be separators.
func (r *reply) value(p *points.Point, last int) (points.Value, error) {
	if _, refused := errors.AsType[refusal](r.fault); refused {
		return points.Value{}, r.fault
	}
	if r.complaint != nil && p.Type != points.String {
		return points.Value{}, r.complaint
	}
	text, err := r.choose(p, last)
	var v points.Value
	switch {
	case err != nil:
	case p.Type == points.String:
		v, err = textOf(text)
	case p.Type == points.Bool:
		v, err = boolOf(unquote(text))
	case r.freeForm && (r.hasLooseMinus(p.Field, -1) || r.hasLooseMinus(p.Field, +1)):
		err = errors.New("the minus beside the field may be its sign")
	default:
		v, err = numberOf(unquote(text), r.fieldAt(max(p.Field, 1)+1), p)
	}
	if err != nil {
		return points.Value{}, r.errorf("%w", err)
	}
	return v, nil
}

// choose returns the part of the reply that is the point's.
func (r *reply) choose(p *points.Point, last int) (string, error) {
	n := len(r.fields)
	switch {
	case r.fault != nil:
		return "", r.fault
	case p.Field == 0 && p.Type == points.String:
		return r.text, nil
	case r.unsplit != nil:
		return "", r.unsplit
	case p.Field == 0 && n == 2 && r.doubtful > 0:
		return "", fmt.Errorf("its comma may be a decimal one, or divide %d fields; name the field, or have the instrument send a decimal point", n)
	case p.Field == 0 && n > 1:
		return "", fmt.Errorf("it has %d fields, and the map does not say which to take", n)
	case p.Field > n:
		return "", fmt.Errorf("it has no field %d", p.Field)
	case r.doubtful > 0 && p.Field >= r.doubtful && last != n:
		return "", fmt.Errorf("a comma in it may be part of a number; if it has %d fields, give field %[1]d a row too, which may be hidden", n)
	}
	text := r.fields[cmp.Or(p.Field, 1)-1].text
	if r.freeForm {
		_, text = cutLabel(text, p.Type == points.String)
	}
	return text, nil
}

// hasLooseMinus reports whether a minus stands between field n and the nearest digits in one
// direction, as in "- kg 12.5" or "GS-,12.5". Several dashes are a blank display, and no sign.
func (r *reply) hasLooseMinus(n, step int) bool {
	for n += step; n >= 1 && n <= len(r.fields); n += step {
		text := strings.ReplaceAll(r.fieldAt(n), "\u2212", "-")
		if strings.ContainsAny(text, digits+"=:") {
			return false
		}
		if strings.Count(text, "-") == 1 && strings.Trim(text, "-") != text {
			return true
		}
	}
	return false
}

// fieldAt returns field n, counting from 1, or "" if there is none.
func (r *reply) fieldAt(n int) string {
	if n < 1 || n > len(r.fields) {
		return ""
	}
	return unquote(r.fields[n-1].text)
}

// checkLabel is for a point that has been given a value from a free form.
func (r *reply) checkLabel(p *points.Point, usual *usualLabel) error {
	if p.Type == points.String {
		return nil
	}
	label, _ := cutLabel(r.fields[max(p.Field, 1)-1].text, false)
	if err := usual.check(label); err != nil {
		return r.errorf("%w", err)
	}
	return nil
}

func textOf(text string) (points.Value, error) {
	if len(text) > maxText {
		return points.Value{}, fmt.Errorf("a text of %d bytes is over the limit of %d", len(text), maxText)
	}
	return points.TextValue(strings.Clone(unquote(text))), nil // so that it does not keep a long reply
}

func boolOf(text string) (points.Value, error) {
	number, unit, _ := cutNumber(text)
	switch word := strings.ToUpper(text); {
	case word == "ON", word == "TRUE", unit == "" && number == points.IntValue(1):
		return points.BoolValue(true), nil
	case word == "OFF", word == "FALSE", unit == "" && number == points.IntValue(0):
		return points.BoolValue(false), nil
	}
	return points.Value{}, fmt.Errorf("%.40q is not 0, 1, ON or OFF", text)
}
