package meterbus

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/mbus"
)

// duringError ends the name of a value that a meter gave while it had a fault.
const duringError = "_during_error"

// entry is a point, and what one readout says of it.
type entry struct {
	point points.Point
	value points.Value
	err   error // why there is no value

	place place
	doubt error // the status of its telegram, if that makes the value one during an error

	counterWhenWell bool // for a value during an error: its plain name is that of a counter
}

// recordEntries returns an entry for each record of a readout. Their names may repeat.
func recordEntries(readout []mbus.Telegram) []entry {
	var entries []entry
	for n := range readout {
		t := &readout[n]
		for i := range t.Records {
			e := recordEntry(t, &t.Records[i])
			e.place.telegram = n
			entries = append(entries, e)
		}
	}
	return entries
}

func recordEntry(t *mbus.Telegram, r *mbus.Record) entry {
	m := meaningOf(r, t.Fixed)
	current := r.Function == mbus.Instantaneous && r.Storage == 0
	e := entry{
		point: points.Point{
			Name:        recordName(m.name, r),
			Unit:        m.unit,
			Counter:     current && m.role == roleTotal,
			Description: m.description,
		},
		place:           place{unit: m.unit, scale: m.scale},
		counterWhenWell: r.Storage == 0 && m.role == roleTotal,
	}
	if step := m.scale.factor(); e.counterWhenWell && step.Cmp(big.NewRat(1, 1)) > 0 {
		// Without it a poller would take each whole MWh of a young meter for a wild jump.
		e.point.Step, _ = points.ParseNumber(step.RatString()) // or else it has no value
	}
	e.value, e.err = m.value(r)
	if m.isText(r) {
		e.point.Type, e.point.Unit = points.String, ""
	} else if current && m.role == roleMeasurement {
		e.doubt = statusDoubt(t.Status)
	}
	return e
}

// recordName adds what a record's DIF says to the name of its quantity.
func recordName(name string, r *mbus.Record) string {
	if r.Function == mbus.Maximum {
		name += "_max"
	}
	if r.Function == mbus.Minimum {
		name += "_min"
	}
	if r.Tariff != 0 {
		name += fmt.Sprint("_tariff", r.Tariff)
	}
	if r.Subunit != 0 {
		name += fmt.Sprint("_subunit", r.Subunit)
	}
	if r.Storage != 0 {
		name += fmt.Sprint("_storage", r.Storage)
	}
	if r.Function == mbus.DuringError {
		name += duringError
	}
	return name
}

// headerEntries returns what a readout has beside its records.
func headerEntries(readout []mbus.Telegram) []entry {
	meter := readout[0].Identity
	entries := []entry{textEntry("meter_id", meter.ID.String())}
	if !readout[0].Fixed {
		entries = append(entries, textEntry("meter_manufacturer", meter.Manufacturer.String()))
	}
	entries = append(entries,
		textEntry("meter_medium", meter.Medium.String()),
		entry{point: points.Point{Name: "meter_status"}, value: points.UintValue(uint64(jointStatus(readout)))},
	)
	var blocks []string
	for i := range readout {
		if data := readout[i].ManufacturerData; len(data) > 0 {
			blocks = append(blocks, fmt.Sprintf("%X", data))
		}
	}
	if blocks != nil {
		entries = append(entries, textEntry("manufacturer_data", strings.Join(blocks, " ")))
	}
	return entries
}

func textEntry(name, text string) entry {
	return entry{point: points.Point{Name: name, Type: points.String}, value: points.TextValue(text)}
}
