//go:build linux

package poll

import (
	"strconv"
	"time"

	"github.com/devsdk/devsdk/points"
)

// AppendJSON appends the reading as an object, in the form that the command line, MQTT and
// HTTP give it:
//
//	{"device":"grid","time":"…","unit":1,"name":"power","quality":"good","value":2893,"units":"W"}
//
// It may also have a "label" and an "error". A text that is empty is left out, and so is the
// value of a reading that is not good.
func (r Reading) AppendJSON(dst []byte) []byte {
	var point points.Point
	if r.Point != nil {
		point = *r.Point
	}
	dst = append(dst, '{')
	if r.Device != "" {
		dst = append(appendText(dst, `"device":`, r.Device), ',')
	}
	dst = r.Time.AppendFormat(append(dst, `"time":"`...), time.RFC3339Nano)
	dst = strconv.AppendUint(append(dst, `","unit":`...), uint64(r.Unit), 10)
	dst = appendText(dst, `,"name":`, point.Name)
	dst = appendText(dst, `,"quality":`, r.Quality.String())
	if !r.Value.IsNone() {
		dst = r.Value.AppendJSON(append(dst, `,"value":`...))
	}
	dst = appendText(dst, `,"units":`, point.Unit)
	dst = appendText(dst, `,"label":`, r.Label)
	if r.Err != nil {
		dst = appendText(dst, `,"error":`, r.Err.Error())
	}
	return append(dst, '}')
}

// MarshalJSON is [Reading.AppendJSON].
func (r Reading) MarshalJSON() ([]byte, error) { return r.AppendJSON(nil), nil }

// appendText appends a key and its text, unless that is empty.
func appendText(dst []byte, key, text string) []byte {
	if text == "" {
		return dst
	}
	return points.TextValue(text).AppendJSON(append(dst, key...))
}
