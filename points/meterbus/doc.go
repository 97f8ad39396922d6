// Package meterbus reads wired M-Bus meters (EN 13757-3) for a poller. A meter needs no map:
// its points are named from its own records, such as energy, volume_storage1 or
// flow_temperature_max, and a name always has the same unit. Values are exact, and current
// totals are counters.
//
// A record that is not understood is never guessed. It is named from its bytes, as in
// raw_acff01, and its value has no scale and no unit.
package meterbus
