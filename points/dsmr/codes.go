//go:build linux

package dsmr

import (
	"strconv"
	"strings"
)

// This file says what the OBIS codes mean. A code is A-B:C.D.E, in which A is the medium, B the
// channel, C the quantity, D how it is processed, and E the tariff.

// form is how a line's values are read.
type form uint8

const (
	asUnknown   form = iota
	asNumber         // in the meaning's unit
	asTotal          // the same, and it only rises
	asLimit          // a number in kW or in A
	asText           // as it stands
	asOctets         // text in hex
	asTime           // a stamp
	asPeak           // a time and a number
	asPeakLog        // the peaks of past months
	asOutageLog      // the ends and lengths of long power failures
)

// meaning is what a code stands for.
type meaning struct {
	name string
	form form
	unit string
}

const clockCode = "0-0:1.0.0"

// idCodes are those that may name the electricity meter, the best first.
var idCodes = [...]string{"0-0:96.1.1", "0-0:96.1.0", "0-0:42.0.0", "0-0:96.1.255", "1-0:0.0.0"}

var singleCodes = [...]struct {
	code string
	meaning
}{
	{"1-3:0.2.8", meaning{"dsmr_version", asText, ""}},
	{"0-0:96.1.4", meaning{"emucs_version", asText, ""}},
	{clockCode, meaning{"time", asTime, ""}},
	{"0-0:96.1.1", meaning{"equipment_id", asOctets, ""}},
	{"0-0:96.1.0", meaning{"serial_number", asOctets, ""}},
	{"0-0:96.1.2", meaning{"ean", asOctets, ""}},
	{"0-0:42.0.0", meaning{"device_name", asOctets, ""}},
	{"0-0:96.14.0", meaning{"tariff", asNumber, ""}},
	{"0-0:96.3.10", meaning{"breaker", asNumber, ""}},
	{"0-1:96.3.10", meaning{"relay_1", asNumber, ""}},
	{"0-2:96.3.10", meaning{"relay_2", asNumber, ""}},
	{"0-3:96.3.10", meaning{"relay_3", asNumber, ""}},
	{"0-4:96.3.10", meaning{"relay_4", asNumber, ""}},
	{"0-0:17.0.0", meaning{"limit", asLimit, ""}},
	{"0-0:96.13.0", meaning{"message", asOctets, ""}},
	{"0-0:96.13.1", meaning{"message_code", asOctets, ""}},
	{"0-0:96.7.21", meaning{"power_failures", asTotal, ""}},
	{"0-0:96.7.9", meaning{"long_power_failures", asTotal, ""}},
	{"1-0:99.97.0", meaning{"power_failure", asOutageLog, "s"}},
	{"1-0:1.4.0", meaning{"demand", asNumber, "kW"}},
	{"1-0:1.6.0", meaning{"peak_demand", asPeak, "kW"}},
	{"0-0:98.1.0", meaning{"peak_demand", asPeakLog, "kW"}},
}

// The values of D.
const (
	average       = 4
	instantaneous = 7
	integral      = 8
	sags          = 32
	swells        = 36
)

// measurements are the codes of electricity, by C for all phases together. Each phase has its
// own, 20 further on.
var measurements = [...]struct {
	c, d int
	meaning
}{
	{1, integral, meaning{"energy_import", asTotal, "kWh"}},
	{2, integral, meaning{"energy_export", asTotal, "kWh"}},
	{3, integral, meaning{"reactive_energy_import", asTotal, "kvarh"}},
	{4, integral, meaning{"reactive_energy_export", asTotal, "kvarh"}},
	{5, integral, meaning{"reactive_energy_q1", asTotal, "kvarh"}},
	{6, integral, meaning{"reactive_energy_q2", asTotal, "kvarh"}},
	{7, integral, meaning{"reactive_energy_q3", asTotal, "kvarh"}},
	{8, integral, meaning{"reactive_energy_q4", asTotal, "kvarh"}},
	{15, integral, meaning{"energy_absolute", asTotal, "kWh"}},
	{1, instantaneous, meaning{"power_import", asNumber, "kW"}},
	{2, instantaneous, meaning{"power_export", asNumber, "kW"}},
	{3, instantaneous, meaning{"reactive_power_import", asNumber, "kvar"}},
	{4, instantaneous, meaning{"reactive_power_export", asNumber, "kvar"}},
	{5, instantaneous, meaning{"reactive_power_q1", asNumber, "kvar"}},
	{6, instantaneous, meaning{"reactive_power_q2", asNumber, "kvar"}},
	{7, instantaneous, meaning{"reactive_power_q3", asNumber, "kvar"}},
	{8, instantaneous, meaning{"reactive_power_q4", asNumber, "kvar"}},
	{11, instantaneous, meaning{"current", asNumber, "A"}},
	{12, instantaneous, meaning{"voltage", asNumber, "V"}},
	{13, instantaneous, meaning{"power_factor", asNumber, ""}},
	{14, instantaneous, meaning{"frequency", asNumber, "Hz"}},
	{11, average, meaning{"fuse_limit", asNumber, "A"}}, // which is what P1 ports use it for
	{12, sags, meaning{"voltage_sags", asTotal, ""}},
	{12, swells, meaning{"voltage_swells", asTotal, ""}},
}

// meaningOf returns the zero meaning for a code that is not known. It is not for the meters on
// M-Bus channels.
func meaningOf(code string) meaning {
	for _, single := range singleCodes {
		if single.code == code {
			return single.meaning
		}
	}
	c, d, tariff, ok := splitElectric(code)
	phase := (c - 1) / 20
	if !ok || phase > 3 || tariff != 0 && d != integral {
		return meaning{}
	}
	for _, m := range measurements {
		if m.c == c-20*phase && m.d == d {
			m.name += suffix("_l", phase) + suffix("_t", tariff)
			return m.meaning
		}
	}
	return meaning{}
}

// splitElectric reads a code of the form 1-0:C.D.E.
func splitElectric(code string) (c, d, e int, ok bool) {
	rest, ok := strings.CutPrefix(code, "1-0:")
	parts := strings.Split(rest, ".")
	if !ok || len(parts) != 3 {
		return 0, 0, 0, false
	}
	var groups [3]int
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 7) // from 128 on they are a maker's own
		if err != nil {
			return 0, 0, 0, false
		}
		groups[i] = int(n)
	}
	return groups[0], groups[1], groups[2], true
}

func suffix(prefix string, n int) string {
	if n == 0 {
		return ""
	}
	return prefix + strconv.Itoa(n)
}

// nameAfter returns the name of a point whose code is not known: obis_1_0_9_7_0 for 1-0:9.7.0.
func nameAfter(code string) string {
	return "obis_" + strings.Map(func(r rune) rune {
		if strings.ContainsRune("-:.*&", r) {
			return '_'
		}
		return r
	}, strings.ToLower(code))
}
