//go:build linux

package dsmr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/p1"
)

// field is one value of a telegram, with what its point is.
type field struct {
	name, unit      string
	code            string // of its line
	origin          string
	isText, isTotal bool

	value points.Value
	err   error // why it is not good

	captured time.Time // when a meter on a channel reported it, or zero
}

func numberField(name string, q quantity, err error) field {
	return field{name: name, unit: q.unit, value: q.value, err: err}
}

func textField(name, text string) field {
	return field{name: name, isText: true, value: points.TextValue(text)}
}

// reader turns the lines of one telegram into fields.
type reader struct {
	p1.Telegram
}

// fieldsOf returns all that a telegram says, in its order.
func fieldsOf(t p1.Telegram) (all []field) {
	r := reader{t}
	r.Objects = slices.Clone(t.Objects)
	for i := range r.Objects {
		r.Objects[i].Code = strings.TrimSuffix(r.Objects[i].Code, "*255") // which says only that it is current
	}
	meter := r.id(idCodes[:]...)
	for _, o := range r.Objects {
		var fields []field
		origin := meter
		if ch, item, is := r.channelOf(o.Code); is {
			fields, origin = r.channelFields(ch, item, o), ch.id
		} else {
			fields = r.meterFields(o)
		}
		for _, f := range fields {
			f.code, f.origin = o.Code, origin
			all = append(all, f)
		}
	}
	return all
}

// clockOf returns a telegram's own time, or zero.
func clockOf(t p1.Telegram) (clock time.Time) {
	if values := t.Values(clockCode); values != nil {
		clock, _ = parseStamp(values[0])
	}
	return clock
}

// id returns the first that is not empty, among those of some codes.
func (r reader) id(codes ...string) string {
	for _, code := range codes {
		if values := r.Values(code); values != nil && values[0] != "" {
			return decodeOctets(values[0])
		}
	}
	return ""
}

// meterFields reads a line of the electricity meter itself. Countries give some codes other
// meanings, so a line that does not have the expected form and unit counts as unknown.
func (r reader) meterFields(o p1.Object) []field {
	var fields []field
	switch m := meaningOf(o.Code); {
	case m.form == asPeak && len(o.Values) == 2:
		fields = r.peakFields(m, o.Values[0], o.Values[1])
	case m.form == asPeakLog:
		if log, ok := r.peakLogFields(m, o.Values); ok {
			return log // which may be empty
		}
	case m.form == asOutageLog:
		fields = r.outageLogFields(m, o.Values)
	case len(o.Values) == 1:
		fields = r.singleField(m, o.Values[0])
	}
	if fields == nil {
		return r.unknownFields(o)
	}
	return fields
}

// singleField returns nil for a value that does not fit the meaning.
func (r reader) singleField(m meaning, value string) []field {
	switch m.form {
	case asText:
		return []field{textField(m.name, plainText(value))}
	case asOctets:
		return []field{textField(m.name, decodeOctets(value))}
	case asTime:
		return []field{r.timeField(m.name, value)}
	case asNumber, asTotal, asLimit:
		q, err := parseQuantity(value)
		if err != nil {
			q.unit = m.unit
		}
		if q.unit == m.unit || m.form == asLimit {
			f := numberField(m.name, q, err)
			f.isTotal = m.form == asTotal
			return []field{f}
		}
	}
	return nil
}

// timeField gives a time as in RFC 3339. It has an offset only if the telegram has a season and a
// version, since meters of other time zones send telegrams of this form too.
func (r reader) timeField(name, stamp string) field {
	t, err := parseStamp(stamp)
	if err != nil {
		return field{name: name, isText: true, err: err}
	}
	if t.Location() == time.UTC || r.Version() == 0 {
		return textField(name, t.Format("2006-01-02T15:04:05"))
	}
	return textField(name, t.Format(time.RFC3339))
}

// stampedFields gives a number, and the time that it is of. Without that time it is a placeholder.
func (r reader) stampedFields(name, stamp, value string) []field {
	when := r.timeField(name+"_time", stamp)
	q, err := parseQuantity(value)
	return []field{numberField(name, q, cmp.Or(when.err, err)), when}
}

// unknownFields keeps a line as text, unless a unit or a decimal point shows that it is a number.
// Digits alone could be an id, or a status in hex.
func (r reader) unknownFields(o p1.Object) []field {
	name, last := nameAfter(o.Code), o.Values[len(o.Values)-1]
	q, err := parseQuantity(last)
	switch isNumber := err == nil && strings.ContainsAny(last, "*."); {
	case isNumber && len(o.Values) == 1:
		return []field{numberField(name, q, nil)}
	case isNumber && len(o.Values) == 2 && isStamp(o.Values[0]):
		return r.stampedFields(name, o.Values[0], last)
	case len(o.Values) == 1:
		return []field{textField(name, plainText(last))}
	}
	return []field{textField(name, listText(o.Values))}
}

// listText returns several values as the telegram has them.
func listText(values []string) string {
	return plainText(fmt.Sprintf("(%s)", strings.Join(values, ")(")))
}
