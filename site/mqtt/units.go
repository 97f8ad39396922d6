//go:build linux

package mqtt

import "strings"

// unitSpellings gives Home Assistant's spelling of a unit, by the lower case of those in
// register lists and SunSpec's models. It has none whose case is its meaning, as in mW and MW.
var unitSpellings = map[string]string{
	"v": "V", "volt": "V", "volts": "V", "vac": "V", "vdc": "V", "kv": "kV",
	"amp": "A", "amps": "A", "ampere": "A", "amperes": "A", "ah": "Ah",
	"w": "W", "watt": "W", "watts": "W", "kw": "kW", "wh": "Wh", "kwh": "kWh",
	"va": "VA", "kva": "kVA", "vah": "VAh", "kvah": "kVAh",
	"var": "var", "vars": "var", "kvar": "kvar", "varh": "varh", "kvarh": "kvarh",
	"hz": "Hz", "hertz": "Hz", "khz": "kHz",
	"c": "°C", "°c": "°C", "ºc": "°C", "℃": "°C", "degc": "°C", "deg c": "°C", "celsius": "°C",
	"°f": "°F", "ºf": "°F", "℉": "°F", "degf": "°F", "deg f": "°F", "fahrenheit": "°F",
	"sec": "s", "secs": "s", "second": "s", "seconds": "s",
	"mins": "min", "minutes": "min", "hr": "h", "hrs": "h", "hours": "h",
	"percent": "%", "ohm": "Ω", "ohms": "Ω", "siemens": "S",
	"hpa": "hPa", "kpa": "kPa", "bar": "bar", "psi": "psi", "m3": "m³", "m3/h": "m³/h",
}

// spellUnit returns a unit as Home Assistant spells it, or else as it is.
func spellUnit(unit string) string {
	if spelling, ok := unitSpellings[strings.ToLower(unit)]; ok {
		return spelling
	}
	if strings.HasSuffix(unit, "Pct") { // SunSpec's percentages, such as VNomPct
		return "%"
	}
	return unit
}

// deviceClasses has the units that name one quantity. Home Assistant refuses an entity whose
// unit is not one that it knows for the class.
var deviceClasses = map[string]string{
	"V": "voltage", "mV": "voltage",
	"A": "current", "mA": "current",
	"W": "power", "kW": "power",
	"VA": "apparent_power", "var": "reactive_power",
	"Wh": "energy", "kWh": "energy", "MWh": "energy", "GJ": "energy",
	"Hz": "frequency", "kHz": "frequency",
	"°C": "temperature", "°F": "temperature",
	"Pa": "pressure", "hPa": "pressure", "kPa": "pressure", "bar": "pressure", "mbar": "pressure", "psi": "pressure",
	"ms": "duration", "s": "duration", "min": "duration", "h": "duration",
}

// volumeClass returns the class of a total of gas or water, which the Energy dashboard needs.
// Only its name tells which it is.
func volumeClass(name, unit string) string {
	first, _, _ := strings.Cut(strings.ToLower(name), "_")
	if unit == "m³" && (first == "gas" || first == "water") {
		return first
	}
	return ""
}
