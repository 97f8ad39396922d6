//go:build linux

package loopback

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/devsdk/devsdk/proto/mbus"
)

// NewMeter returns the built-in meter for a unit. Its id is 12345000 plus the unit, and its
// manufacturer SIM. Its totals rise steadily from the time of this call.
//
//	Units      Medium       Telegrams
//	1, 4, ...  heat         present values; two tariffs; two stored totals
//	2, 5, ...  water        one, with a stored total
//	0, 3, ...  electricity  one, with two tariffs
func NewMeter(unit uint8) Meter {
	const sim = ('S'-'@')<<10 | ('I'-'@')<<5 | ('M' - '@')
	model, started := meterModels[unit%3], time.Now()
	return Meter{
		Unit:     unit,
		Identity: mbus.Identity{ID: mbus.ID(decimalDigits(12345000 + uint32(unit))), Manufacturer: sim, Version: 1, Medium: model.medium},
		Readout:  func() [][]byte { return model.readout(uint32(unit), time.Since(started).Hours()) },
	}
}

var meterModels = [...]struct {
	medium  mbus.Medium
	readout func(unit uint32, hours float64) [][]byte
}{{0x02, electricityReadout}, {0x04, heatReadout}, {0x07, waterReadout}}

// A record is a DIF and its extensions, which give the size, storage number and tariff; a VIF,
// which gives the quantity and its scale; and the value.
const (
	int16DIF, int32DIF, bcdDIF = 0x02, 0x04, 0x0C

	stored1                   = 0x40 // in the DIF
	extended                  = 0x80 // in the DIF, before one of the next three
	stored2, tariff1, tariff2 = 0x01, 0x10, 0x20

	wattHours, litres, hoursOn, watts, litresPerHour = 0x03, 0x13, 0x22, 0x2B, 0x3B
	flowDecidegrees, returnDecidegrees, date         = 0x5A, 0x5E, 0x6C
	secondTable, decivolts                           = 0xFD, 0x48

	moreFollow = 0x1F
)

// The dates of the stored totals: 31 December of 2025 and of 2024.
const lastYear, yearBefore = 0x3C3F, 0x3C1F

func heatReadout(unit uint32, hours float64) [][]byte {
	const power, flow = 12_000, 520
	energy := 40_000_000 + 100_000*unit + uint32(power*hours)
	return [][]byte{
		slices.Concat(
			record32(energy, int32DIF, wattHours),
			record32(1_700_000+uint32(flow*hours), int32DIF, litres),
			record16(power, int16DIF, watts),
			record16(flow, int16DIF, litresPerHour),
			record16(652, int16DIF, flowDecidegrees),
			record16(453, int16DIF, returnDecidegrees),
			[]byte{moreFollow},
		),
		slices.Concat(
			record32(energy-15_000_000, int32DIF|extended, tariff1, wattHours),
			record32(15_000_000, int32DIF|extended, tariff2, wattHours),
			record32(26_000+uint32(hours), int32DIF, hoursOn),
			[]byte{moreFollow},
		),
		slices.Concat(
			record16(lastYear, int16DIF|stored1, date),
			record32(31_000_000, int32DIF|stored1, wattHours),
			record16(yearBefore, int16DIF|extended, stored2, date),
			record32(16_000_000, int32DIF|extended, stored2, wattHours),
		),
	}
}

func waterReadout(unit uint32, hours float64) [][]byte {
	const flow = 900
	return [][]byte{slices.Concat(
		record32(decimalDigits(250_000+1000*unit+uint32(flow*hours)), bcdDIF, litres),
		record16(flow, int16DIF, litresPerHour),
		record16(lastYear, int16DIF|stored1, date),
		record32(decimalDigits(180_000), bcdDIF|stored1, litres),
	)}
}

func electricityReadout(unit uint32, hours float64) [][]byte {
	const power = 3600
	energy := 8_000_000 + 10_000*unit + uint32(power*hours)
	return [][]byte{slices.Concat(
		record32(energy, int32DIF, wattHours),
		record32(energy-3_000_000, int32DIF|extended, tariff1, wattHours),
		record32(3_000_000, int32DIF|extended, tariff2, wattHours),
		record16(power, int16DIF, watts),
		record16(2304, int16DIF, secondTable, decivolts),
	)}
}

func record16(value uint16, head ...byte) []byte {
	return binary.LittleEndian.AppendUint16(head, value)
}

func record32(value uint32, head ...byte) []byte {
	return binary.LittleEndian.AppendUint32(head, value)
}

// decimalDigits returns the last eight digits of n, in four bits each.
func decimalDigits(n uint32) (digits uint32) {
	for shift := 0; shift < 32; shift += 4 {
		digits |= n % 10 << shift
		n /= 10
	}
	return digits
}
