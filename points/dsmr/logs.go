//go:build linux

package dsmr

import (
	"slices"
	"strconv"
	"time"
)

// This file is about the lines that tell of the past. A log has the number of its entries, the
// codes of their columns, and then the entries.

// peakMonths is how far back a Belgian meter keeps the peaks of demand.
const peakMonths = 13

// peakFields returns nil unless the peak has the meaning's unit.
func (r reader) peakFields(m meaning, stamp, value string) []field {
	fields := r.stampedFields(m.name, stamp, value)
	if fields[0].unit != m.unit || !isStamp(stamp) {
		return nil
	}
	return fields
}

// peakLogFields names each month's peak by how long ago that month was, since meters list them
// in either order. An entry is the start of the next month, the time of the peak, and the peak.
func (r reader) peakLogFields(m meaning, values []string) (fields []field, ok bool) {
	const head, columns = 3, 3
	clock := clockOf(r.Telegram)
	if clock.IsZero() || len(values) < head || values[1] != "1-0:1.6.0" || (len(values)-head)%columns != 0 {
		return nil, false
	}
	for entry := range slices.Chunk(values[head:], columns) {
		closed, err := parseStamp(entry[0])
		ago := monthOf(clock) - monthOf(closed) + 1
		if err != nil || ago < 1 || ago > peakMonths {
			continue
		}
		month := meaning{name: m.name + "_m" + strconv.Itoa(ago), unit: m.unit}
		fields = append(fields, r.peakFields(month, entry[1], entry[2])...)
	}
	return fields, true
}

func monthOf(t time.Time) int { return 12*t.Year() + int(t.Month()) }

// outageLogFields gives the log as text, and its latest entry as values. An entry is the end of
// a failure and its length.
func (r reader) outageLogFields(m meaning, values []string) []field {
	const head, columns = 2, 2
	var latest []field
	var latestEnd time.Time
	for i := head; i+columns <= len(values); i += columns {
		end, err := parseStamp(values[i])
		if err != nil || end.Before(latestEnd) {
			continue
		}
		if q, err := parseQuantity(values[i+1]); err == nil && q.unit == m.unit {
			latestEnd = end
			latest = []field{r.timeField(m.name+"_end", values[i]), numberField(m.name+"_duration", q, nil)}
		}
	}
	return append(latest, textField(m.name+"_log", listText(values)))
}
