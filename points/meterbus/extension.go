package meterbus

import (
	"cmp"
	"fmt"
	"slices"
)

// effect is what an extension of a VIF (a VIFE) makes of a quantity.
type effect uint8

const (
	effectPart     effect = iota // a part of it, such as one phase: a total is still a total
	effectDerived                // a rate, a mean or a balance, which may fall
	effectFact                   // a limit, a constant or the like, in the same unit
	effectCount                  // how often something happened to it
	effectDate                   // when that was
	effectDuration               // how long that took; there is a code for each unit of time
)

type extension struct {
	code   byte
	word   string // is added to the name
	unit   string // is added to the unit
	effect effect
}

// extensions leaves out what is not understood: compact profiles, OBIS declarations, the
// switch to US units, and additive corrections, which decoders take in different ways.
var extensions = []extension{
	{0x12, "average", "", effectDerived},
	{0x20, "per_second", "/s", effectDerived},
	{0x21, "per_minute", "/min", effectDerived},
	{0x22, "per_hour", "/h", effectDerived},
	{0x23, "per_day", "/d", effectDerived},
	{0x24, "per_week", "/week", effectDerived},
	{0x25, "per_month", "/month", effectDerived},
	{0x26, "per_year", "/year", effectDerived},
	{0x27, "per_revolution", "", effectFact},
	{0x28, "per_pulse_input0", "", effectFact},
	{0x29, "per_pulse_input1", "", effectFact},
	{0x2a, "per_pulse_output0", "", effectFact},
	{0x2b, "per_pulse_output1", "", effectFact},
	{0x2c, "per_litre", "/L", effectDerived},
	{0x2d, "per_m3", "/m³", effectDerived},
	{0x2e, "per_kg", "/kg", effectDerived},
	{0x2f, "per_kelvin", "/K", effectDerived},
	{0x30, "per_kwh", "/kWh", effectDerived},
	{0x31, "per_gj", "/GJ", effectDerived},
	{0x32, "per_kw", "/kW", effectDerived},
	{0x33, "per_kelvin_litre", "/(K·L)", effectDerived},
	{0x34, "per_volt", "/V", effectDerived},
	{0x35, "per_ampere", "/A", effectDerived},
	{0x36, "times_second", "·s", effectDerived},
	{0x37, "times_second_per_volt", "·s/V", effectDerived},
	{0x38, "times_second_per_ampere", "·s/A", effectDerived},
	{0x39, "start", "", effectDate},
	{0x3a, "uncorrected", "", effectPart},
	{0x3b, "forward", "", effectPart},
	{0x3c, "backward", "", effectPart},
	{0x3e, "at_base_conditions", "", effectPart},
	{0x40, "lower_limit", "", effectFact},
	{0x41, "below_limit_count", "", effectCount},
	{0x42, "below_limit_first_begin", "", effectDate},
	{0x43, "below_limit_first_end", "", effectDate},
	{0x46, "below_limit_last_begin", "", effectDate},
	{0x47, "below_limit_last_end", "", effectDate},
	{0x48, "upper_limit", "", effectFact},
	{0x49, "above_limit_count", "", effectCount},
	{0x4a, "above_limit_first_begin", "", effectDate},
	{0x4b, "above_limit_first_end", "", effectDate},
	{0x4e, "above_limit_last_begin", "", effectDate},
	{0x4f, "above_limit_last_end", "", effectDate},
	{0x50, "below_limit_first_duration", "", effectDuration},
	{0x54, "below_limit_last_duration", "", effectDuration},
	{0x58, "above_limit_first_duration", "", effectDuration},
	{0x5c, "above_limit_last_duration", "", effectDuration},
	{0x60, "first_duration", "", effectDuration},
	{0x64, "last_duration", "", effectDuration},
	{0x68, "below_limit", "", effectFact},
	{0x69, "leakage", "", effectFact},
	{0x6a, "first_begin", "", effectDate},
	{0x6b, "first_end", "", effectDate},
	{0x6c, "above_limit", "", effectFact},
	{0x6d, "overflow", "", effectFact},
	{0x6e, "last_begin", "", effectDate},
	{0x6f, "last_end", "", effectDate},
	{0x7e, "future", "", effectFact},
}

// extensionsFC has the codes that follow the extension 0xFC.
var extensionsFC = []extension{
	{0x01, "l1", "", effectPart},
	{0x02, "l2", "", effectPart},
	{0x03, "l3", "", effectPart},
	{0x04, "neutral", "", effectPart},
	{0x05, "l1_l2", "", effectPart},
	{0x06, "l2_l3", "", effectPart},
	{0x07, "l3_l1", "", effectPart},
	{0x08, "q1", "", effectPart},
	{0x09, "q2", "", effectPart},
	{0x0a, "q3", "", effectPart},
	{0x0b, "q4", "", effectPart},
	{0x0c, "net", "", effectDerived},
	{0x10, "absolute", "", effectPart},
}

const (
	vifeNoError  = 0x00
	vifeTableFC  = 0x7c
	vifeThousand = 0x7d
)

// extend applies the extensions of a VIF. It stops with an error at one that is not understood.
func (m *meaning) extend(codes []byte) error {
	for i := 0; i < len(codes); i++ {
		code := codes[i] & codeMask
		ok := true
		switch {
		case code == vifeNoError:
		case code <= 0x0f, code >= 0x15 && code <= 0x1c:
			m.fault = recordError(code)
		case code >= 0x70 && code <= 0x77:
			ok = m.correct(int16(code-0x70) - 6)
		case code == vifeThousand:
			ok = m.correct(3)
		case code == codeManufacturer:
			return fmt.Errorf("only the maker knows what it adds to %s", m.name)
		case code == vifeTableFC && i+1 < len(codes):
			i++
			ok = m.apply(extensionsFC, codes[i]&codeMask)
		default:
			ok = m.apply(extensions, code)
		}
		if !ok {
			return fmt.Errorf("the extension 0x%02X of %s is not known", codes[i]&codeMask, m.name)
		}
	}
	return nil
}

// correct multiplies the value by a power of ten, and reports whether that has a meaning.
func (m *meaning) correct(power int16) bool {
	m.scale.power += power
	m.corrected = true
	return m.scaled()
}

// apply looks a code up, and reports whether it has a meaning for the quantity so far.
func (m *meaning) apply(table []extension, code byte) bool {
	i := slices.IndexFunc(table, func(e extension) bool {
		return e.code == code || e.effect == effectDuration && e.code == code&^3
	})
	if i < 0 {
		return false
	}
	e := &table[i]
	if e.unit != "" && !m.scaled() || e.effect >= effectCount && m.corrected || m.form == formSecret {
		return false
	}
	m.name += "_" + e.word
	if e.unit != "" {
		m.unit = cmp.Or(m.unit, "1") + e.unit
	}
	switch e.effect {
	case effectPart:
	case effectDerived:
		if m.role == roleTotal {
			m.role = roleMeasurement
		}
	case effectFact:
		m.role = roleFact
	case effectCount:
		m.become(formCode, "", scale{})
	case effectDate:
		m.become(formDate, "", scale{})
	case effectDuration:
		m.become(formDuration, "s", scale{times: secondsIn(code)})
	}
	return true
}

// become is for a record that is about a quantity, but has no value of it.
func (m *meaning) become(f form, unit string, s scale) {
	m.form, m.unit, m.scale, m.role = f, unit, s, roleFact
}

// recordError is an extension by which a meter says that a record has no value.
type recordError byte

func (e recordError) Error() string {
	switch e {
	case 0x15:
		return "the meter has no data for it"
	case 0x16:
		return "the meter reports that it has overflowed"
	case 0x17:
		return "the meter reports that it has underflowed"
	case 0x18:
		return "the meter reports that its data is wrong"
	}
	return fmt.Sprintf("the meter marks it with the error 0x%02X", byte(e))
}
