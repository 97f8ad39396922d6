package meterbus

import "slices"

// form is how a record's data becomes a value.
type form uint8

const (
	formNumber   form = iota // signed and scaled
	formDuration             // the same, but never below zero
	formCode                 // flags, a count or a version: a number with no sign, or a text
	formLabel                // a text, even if it is sent as a number, so that leading zeros stay
	formDate
	formSecret // never shown
	formCustom // the meter spells out its unit: a number or a text
	formRaw    // not understood
)

// role is what becomes of a quantity's current value.
type role uint8

const (
	roleFact        role = iota // a setting, a date or the like
	roleTotal                   // it only rises
	roleMeasurement             // it is doubted while the meter reports an error
)

// quantity is a run of codes with one meaning. Each code is worth ten times the one before,
// except that the codes of a duration are for seconds, minutes, hours and days.
type quantity struct {
	first, last byte
	name, unit  string
	form        form
	role        role
	scale       scale // of the first code, or of a second in a duration
}

// scale is the factor times / over × 10^power, where a times or an over of zero stands for 1.
type scale struct {
	power       int16
	times, over int32
}

// scaleOf returns the scale of one of q's codes.
func (q *quantity) scaleOf(code byte) scale {
	s := q.scale
	switch {
	case q.first == q.last:
	case q.form == formDuration:
		s.times = secondsIn(code)
	default:
		s.power += int16(code - q.first)
	}
	return s
}

// secondsIn returns the unit of time that a code has in its two lowest bits.
func secondsIn(code byte) int32 { return [...]int32{1, 60, 3600, 86400}[code&3] }

func findQuantity(table []quantity, code byte) *quantity {
	i := slices.IndexFunc(table, func(q quantity) bool { return q.first <= code && code <= q.last })
	if i < 0 {
		return nil
	}
	return &table[i]
}

// A name has one unit, whichever code it comes from, so that a formula stays right when a
// meter is replaced. Energy in joules or calories is billed as such, and so has its own names.

// mainQuantities has the codes of a VIF.
var mainQuantities = []quantity{
	{0x00, 0x07, "energy", "kWh", formNumber, roleTotal, scale{power: -6}},
	{0x08, 0x0f, "energy_gj", "GJ", formNumber, roleTotal, scale{power: -9}},
	{0x10, 0x17, "volume", "m³", formNumber, roleTotal, scale{power: -6}},
	{0x18, 0x1f, "mass", "kg", formNumber, roleTotal, scale{power: -3}},
	{0x20, 0x23, "on_time", "h", formDuration, roleFact, scale{over: 3600}}, // some meters restart it
	{0x24, 0x27, "operating_time", "h", formDuration, roleTotal, scale{over: 3600}},
	{0x28, 0x2f, "power", "kW", formNumber, roleMeasurement, scale{power: -6}},
	{0x30, 0x37, "power", "kW", formNumber, roleMeasurement, scale{power: -3, over: 3600}},
	{0x38, 0x3f, "volume_flow", "m³/h", formNumber, roleMeasurement, scale{power: -6}},
	{0x40, 0x47, "volume_flow", "m³/h", formNumber, roleMeasurement, scale{power: -7, times: 60}},
	{0x48, 0x4f, "volume_flow", "m³/h", formNumber, roleMeasurement, scale{power: -9, times: 3600}},
	{0x50, 0x57, "mass_flow", "kg/h", formNumber, roleMeasurement, scale{power: -3}},
	{0x58, 0x5b, "flow_temperature", "°C", formNumber, roleMeasurement, scale{power: -3}},
	{0x5c, 0x5f, "return_temperature", "°C", formNumber, roleMeasurement, scale{power: -3}},
	{0x60, 0x63, "temperature_difference", "K", formNumber, roleMeasurement, scale{power: -3}},
	{0x64, 0x67, "external_temperature", "°C", formNumber, roleMeasurement, scale{power: -3}},
	{0x68, 0x6b, "pressure", "bar", formNumber, roleMeasurement, scale{power: -3}},
	{0x6c, 0x6c, "date", "", formDate, roleFact, scale{}},
	{0x6d, 0x6d, "date_time", "", formDate, roleFact, scale{}},
	{0x6e, 0x6e, "heat_cost_units", "", formNumber, roleTotal, scale{}},
	{0x70, 0x73, "averaging_duration", "s", formDuration, roleFact, scale{}},
	{0x74, 0x77, "actuality_duration", "s", formDuration, roleFact, scale{}},
	{0x78, 0x78, "fabrication_number", "", formLabel, roleFact, scale{}},
	{0x79, 0x79, "identification", "", formLabel, roleFact, scale{}},
	{0x7a, 0x7a, "bus_address", "", formCode, roleFact, scale{}},
}

// quantitiesFB has the codes that follow the VIF 0xFB. Those for US gallons are left out,
// since the editions of the standard differ on them.
var quantitiesFB = []quantity{
	{0x00, 0x01, "energy", "kWh", formNumber, roleTotal, scale{power: 2}},
	{0x02, 0x03, "reactive_energy", "kvarh", formNumber, roleTotal, scale{}},
	{0x04, 0x05, "apparent_energy", "kVAh", formNumber, roleTotal, scale{}},
	{0x08, 0x09, "energy_gj", "GJ", formNumber, roleTotal, scale{power: -1}},
	{0x0c, 0x0f, "energy_gcal", "Gcal", formNumber, roleTotal, scale{power: -4}},
	{0x10, 0x11, "volume", "m³", formNumber, roleTotal, scale{power: 2}},
	{0x14, 0x17, "reactive_power", "kvar", formNumber, roleMeasurement, scale{power: -3}},
	{0x18, 0x19, "mass", "kg", formNumber, roleTotal, scale{power: 5}},
	{0x1a, 0x1b, "relative_humidity", "%", formNumber, roleMeasurement, scale{power: -1}},
	{0x20, 0x20, "volume_ft3", "ft³", formNumber, roleTotal, scale{}},
	{0x21, 0x21, "volume_ft3", "ft³", formNumber, roleTotal, scale{power: -1}},
	{0x28, 0x29, "power", "kW", formNumber, roleMeasurement, scale{power: 2}},
	{0x2a, 0x2a, "angle_between_voltages", "°", formNumber, roleMeasurement, scale{power: -1}},
	{0x2b, 0x2b, "angle_voltage_to_current", "°", formNumber, roleMeasurement, scale{power: -1}},
	{0x2c, 0x2f, "frequency", "Hz", formNumber, roleMeasurement, scale{power: -3}},
	{0x30, 0x31, "power", "kW", formNumber, roleMeasurement, scale{power: 5, over: 3600}},
	{0x34, 0x37, "apparent_power", "kVA", formNumber, roleMeasurement, scale{power: -3}},
	{0x58, 0x5b, "flow_temperature_f", "°F", formNumber, roleMeasurement, scale{power: -3}},
	{0x5c, 0x5f, "return_temperature_f", "°F", formNumber, roleMeasurement, scale{power: -3}},
	{0x60, 0x63, "temperature_difference_f", "°F", formNumber, roleMeasurement, scale{power: -3}},
	{0x64, 0x67, "external_temperature_f", "°F", formNumber, roleMeasurement, scale{power: -3}},
	{0x70, 0x73, "temperature_limit_f", "°F", formNumber, roleFact, scale{power: -3}},
	{0x74, 0x77, "temperature_limit", "°C", formNumber, roleFact, scale{power: -3}},
	{0x78, 0x7f, "cumulated_peak_power", "kW", formNumber, roleFact, scale{power: -6}},
}

// quantitiesFD has the codes that follow the VIF 0xFD.
var quantitiesFD = []quantity{
	{0x00, 0x03, "credit", "", formNumber, roleFact, scale{power: -3}},
	{0x04, 0x07, "debit", "", formNumber, roleFact, scale{power: -3}},
	{0x08, 0x08, "access_number", "", formCode, roleFact, scale{}},
	{0x09, 0x09, "medium", "", formCode, roleFact, scale{}},
	{0x0a, 0x0a, "manufacturer", "", formCode, roleFact, scale{}},
	{0x0b, 0x0b, "parameter_set", "", formLabel, roleFact, scale{}},
	{0x0c, 0x0c, "model", "", formLabel, roleFact, scale{}},
	{0x0d, 0x0d, "hardware_version", "", formCode, roleFact, scale{}},
	{0x0e, 0x0e, "firmware_version", "", formCode, roleFact, scale{}},
	{0x0f, 0x0f, "software_version", "", formCode, roleFact, scale{}},
	{0x10, 0x10, "customer_location", "", formLabel, roleFact, scale{}},
	{0x11, 0x11, "customer", "", formLabel, roleFact, scale{}},
	{0x12, 0x12, "user_code", "", formSecret, roleFact, scale{}},
	{0x13, 0x13, "operator_code", "", formSecret, roleFact, scale{}},
	{0x14, 0x14, "system_operator_code", "", formSecret, roleFact, scale{}},
	{0x15, 0x15, "developer_code", "", formSecret, roleFact, scale{}},
	{0x16, 0x16, "password", "", formSecret, roleFact, scale{}},
	{0x17, 0x17, "error_flags", "", formCode, roleFact, scale{}},
	{0x18, 0x18, "error_mask", "", formCode, roleFact, scale{}},
	{0x19, 0x19, "security_key", "", formSecret, roleFact, scale{}},
	{0x1a, 0x1a, "digital_output", "", formCode, roleFact, scale{}},
	{0x1b, 0x1b, "digital_input", "", formCode, roleFact, scale{}},
	{0x1c, 0x1c, "baud_rate", "Bd", formCode, roleFact, scale{}},
	{0x1d, 0x1d, "response_delay", "bit times", formCode, roleFact, scale{}},
	{0x1e, 0x1e, "retries", "", formCode, roleFact, scale{}},
	{0x20, 0x20, "first_storage_number", "", formCode, roleFact, scale{}},
	{0x21, 0x21, "last_storage_number", "", formCode, roleFact, scale{}},
	{0x22, 0x22, "storage_block_size", "", formCode, roleFact, scale{}},
	{0x24, 0x27, "storage_interval", "s", formDuration, roleFact, scale{}},
	{0x28, 0x28, "storage_interval_months", "months", formDuration, roleFact, scale{}},
	{0x29, 0x29, "storage_interval_months", "months", formDuration, roleFact, scale{times: 12}},
	{0x2c, 0x2f, "time_since_readout", "s", formDuration, roleFact, scale{}},
	{0x30, 0x30, "tariff_start", "", formDate, roleFact, scale{}},
	{0x31, 0x33, "tariff_duration", "s", formDuration, roleFact, scale{}},
	{0x34, 0x37, "tariff_period", "s", formDuration, roleFact, scale{}},
	{0x38, 0x38, "tariff_period_months", "months", formDuration, roleFact, scale{}},
	{0x39, 0x39, "tariff_period_months", "months", formDuration, roleFact, scale{times: 12}},
	{0x3a, 0x3a, "dimensionless", "", formNumber, roleMeasurement, scale{}},
	{0x40, 0x4f, "voltage", "V", formNumber, roleMeasurement, scale{power: -9}},
	{0x50, 0x5f, "current", "A", formNumber, roleMeasurement, scale{power: -12}},
	{0x60, 0x60, "reset_count", "", formCode, roleFact, scale{}},
	{0x61, 0x61, "cumulation_count", "", formCode, roleFact, scale{}},
	{0x62, 0x62, "control_signal", "", formCode, roleFact, scale{}},
	{0x63, 0x63, "day_of_week", "", formCode, roleFact, scale{}},
	{0x64, 0x64, "week_number", "", formCode, roleFact, scale{}},
	{0x66, 0x66, "parameter_activation", "", formCode, roleFact, scale{}},
	{0x67, 0x67, "supplier_information", "", formCode, roleFact, scale{}},
	{0x68, 0x68, "time_since_cumulation", "h", formDuration, roleFact, scale{}},
	{0x69, 0x69, "time_since_cumulation", "h", formDuration, roleFact, scale{times: 24}},
	{0x6a, 0x6a, "time_since_cumulation_months", "months", formDuration, roleFact, scale{}},
	{0x6b, 0x6b, "time_since_cumulation_months", "months", formDuration, roleFact, scale{times: 12}},
	{0x6c, 0x6c, "battery_time", "h", formDuration, roleFact, scale{}},
	{0x6d, 0x6d, "battery_time", "h", formDuration, roleFact, scale{times: 24}},
	{0x6e, 0x6e, "battery_time_months", "months", formDuration, roleFact, scale{}},
	{0x6f, 0x6f, "battery_time_months", "months", formDuration, roleFact, scale{times: 12}},
	{0x70, 0x70, "battery_change", "", formDate, roleFact, scale{}},
	{0x71, 0x71, "radio_level", "dBm", formNumber, roleFact, scale{}},
	{0x74, 0x74, "battery_remaining", "d", formDuration, roleFact, scale{}},
	{0x75, 0x75, "stop_count", "", formCode, roleFact, scale{}},
}

// fixedQuantities has the codes of the fixed structure.
var fixedQuantities = []quantity{
	{0x02, 0x0a, "energy", "kWh", formNumber, roleTotal, scale{power: -3}},
	{0x0b, 0x13, "energy_gj", "GJ", formNumber, roleTotal, scale{power: -6}},
	{0x14, 0x1c, "power", "kW", formNumber, roleMeasurement, scale{power: -3}},
	{0x1d, 0x25, "power", "kW", formNumber, roleMeasurement, scale{over: 3600}},
	{0x26, 0x2e, "volume", "m³", formNumber, roleTotal, scale{power: -6}},
	{0x2f, 0x37, "volume_flow", "m³/h", formNumber, roleMeasurement, scale{power: -6}},
	{0x38, 0x38, "temperature", "°C", formNumber, roleMeasurement, scale{power: -3}},
	{0x39, 0x39, "heat_cost_units", "", formNumber, roleTotal, scale{}},
	{0x3f, 0x3f, "dimensionless", "", formNumber, roleMeasurement, scale{}},
}
