//go:build linux

package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/internal/presence"
)

var errNoPointsYet = errors.New("its points are not known yet")

func (s routes) readings(w http.ResponseWriter, r *http.Request) {
	devices := s.current().Devices
	if query := r.URL.Query(); query.Has("device") {
		name := query.Get("device")
		i := slices.IndexFunc(devices, func(d *site.Device) bool { return d.Name == name })
		if i < 0 {
			http.Error(w, fmt.Sprintf("there is no device %.80q", name), http.StatusNotFound)
			return
		}
		if m := devices[i].Map(); m == nil || m.Len() == 0 {
			err := cmp.Or(presence.WhyNoPoints(devices[i]), errNoPointsYet)
			http.Error(w, fmt.Sprintf("device %.80q: %s", name, report.Escape(advice.Keys.Describe(err))), http.StatusServiceUnavailable)
			return
		}
		devices = devices[i : i+1]
	}
	w.Header().Set("Content-Type", "application/json")
	writeReadings(w, devices)
}

// writeReadings writes an array with a reading on each line, and holds one device's at a time.
func writeReadings(w io.Writer, devices []*site.Device) {
	var readings []poll.Reading
	var errs errorWording
	var line []byte
	joint := "["
	for _, d := range devices {
		readings = d.Readings(readings[:0])
		for _, r := range readings {
			if r.Time.IsZero() {
				continue // not read yet
			}
			r.Err = errs.reword(r.Err)
			line = append(r.AppendJSON(append(line[:0], joint...)), '\n')
			if _, err := w.Write(line); err != nil {
				panic(http.ErrAbortHandler) // so that no client takes a part for the whole
			}
			joint = ","
		}
	}
	end := "]\n"
	if joint == "[" {
		end = "[]\n"
	}
	_, _ = io.WriteString(w, end) // without which the rest is not JSON
}

// errorWording remembers the last error that it worded. All the points of an absent device
// have the same one, and wording it takes longer than writing a reading.
type errorWording struct {
	text   string
	worded error
}

func (e *errorWording) reword(err error) error {
	if err == nil {
		return nil
	}
	if text := err.Error(); text != e.text {
		e.text, e.worded = text, advice.Keys.Reword(err)
	}
	return e.worded
}
