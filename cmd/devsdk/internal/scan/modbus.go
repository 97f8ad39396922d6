//go:build linux

package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/scan/internal/sweep"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/proto/modbus"
)

var modbusProtocol = protocol{
	speaks: config.ProtoName.IsModbus,
	lines: []line{
		{9600, address.None, 0}, {19200, address.Even, 0}, {9600, address.Even, 0}, {19200, address.None, 0},
		{38400, address.None, 0}, {115200, address.None, 0}, {38400, address.Even, 0}, {4800, address.None, 0},
		{9600, address.None, 2}, {19200, address.None, 2}, {57600, address.None, 0}, {2400, address.None, 0},
		{9600, address.Odd, 0}, {19200, address.Odd, 0}, {115200, address.Even, 0}, {57600, address.Even, 0},
		{4800, address.Even, 0}, {2400, address.Even, 0}, {1200, address.None, 0}, {1200, address.Even, 0},
	},
	flags: []string{"probe", "sweep", "sweep-time", "save"},
	plan:  planModbus,
	tips:  modbusTips,
}

// patientTimeout outlasts the half second for which a device that is built on libmodbus takes
// whatever follows a request to another unit for that unit's reply.
const patientTimeout = 700 * time.Millisecond

// likelyUnits are those that devices often have from the factory, or are given first.
var likelyUnits = []uint8{1, 2, 3, 247, 10, 4, 5, 11, 100, 126, 20, 16, 6, 7, 8, 9, 30, 32, 50, 101, 200, 240, 246, 255, 0}

// usualProbes are the reads that "any" stands for. The first is the default. A unit that
// ignores bad addresses may still refuse a table that it lacks, so one is of coils.
var usualProbes = []sweep.Area{
	{Table: modbus.Holding, First: 0, Count: 1},
	{Table: modbus.Input, First: 0, Count: 1},
	{Table: modbus.Holding, First: 1, Count: 1},
	{Table: modbus.Holding, First: 1000, Count: 1},
	{Table: modbus.Holding, First: 100, Count: 1},
	{Table: modbus.Input, First: 1, Count: 1},
	{Table: modbus.Coil, First: 0, Count: 1},
	{Table: modbus.Input, First: 0, Count: 2},
	{Table: modbus.Input, First: 30001, Count: 1},
	{Table: modbus.Holding, First: 40000, Count: 2},
}

// modbusFlags are those that only Modbus takes.
type modbusFlags struct {
	probeList []string
	sweepFlags
}

func (f *modbusFlags) add(t *config.Table) {
	t.List(&f.probeList, "probe", "a `list` of reads to ask a unit for, such as input:30001 or holding:0:2, or any for the usual ones (default holding:0)")
	f.sweepFlags.add(t)
}

// unitFind is a Modbus unit that has answered.
type unitFind struct {
	Unit uint8 `json:"unit"`
	line
	Exception *modbus.Exception `json:"exception,omitempty"`

	// Probe is the read that it has answered, if the scan had several.
	Probe *sweep.Area `json:"probe,omitempty"`
}

func (f unitFind) String() string {
	text := fmt.Sprintf("unit %d%s", f.Unit, f.suffix())
	if f.Probe != nil {
		text += fmt.Sprintf(", by %v", *f.Probe)
	}
	if f.Exception != nil {
		text += fmt.Sprintf(" (%v)", *f.Exception)
	}
	return text
}

// modbusScan is a scan's state, from one round and one setting to the next.
type modbusScan struct {
	cmd    *command
	passes []pass
	probes int
	search *unitSearch // of the link that was opened last
	survey *survey     // nil unless --sweep was given
}

func planModbus(c *command) ([]round, error) {
	units, err := c.units("1-247")
	if err != nil {
		return nil, err
	}
	probes, err := c.modbus.probes(c.anything)
	if err != nil {
		return nil, err
	}
	for _, p := range probes {
		if err := c.Check(&c.options, core.Command{Payload: p.request, Unit: slices.Min(units)}); err != nil {
			return nil, err
		}
	}
	m := &modbusScan{cmd: c, probes: len(probes)}
	m.survey, err = newSurvey(c)
	if err != nil {
		return nil, err
	}
	c.first = c.first || m.survey != nil
	m.passes = []pass{{probe: probes[0], units: units, patient: true}}
	// A list that is to be searched to its end, in one way, keeps the order in which it was given.
	if c.unitList == nil || c.first || len(c.lines) > 1 || len(probes) > 1 {
		m.passes = planPasses(likeliestFirst(units), probes)
	}
	rounds := make([]round, lastRound(m.passes, len(c.lines))+1)
	for i := range rounds {
		rounds[i] = func(ctx context.Context, b *bus) error { return m.runRound(ctx, b, i) }
	}
	return rounds, nil
}

// probes reads --probe, and drops repeats.
func (f *modbusFlags) probes(anyByDefault bool) (probes []probe, err error) {
	var areas []sweep.Area
	for _, word := range f.probeList {
		if isAny(word) {
			areas = append(areas, usualProbes...)
			continue
		}
		a, err := sweep.ParseArea(word)
		if err != nil {
			return nil, config.Invalid("--probe %.40q: %w", word, err)
		}
		areas = append(areas, a)
	}
	switch {
	case areas != nil:
	case anyByDefault:
		areas = usualProbes
	default:
		areas = usualProbes[:1]
	}
	for i, a := range areas {
		if a.Count > a.Table.MaxRead() {
			return nil, config.Invalid("--probe %v: a read has at most %d of these", a, a.Table.MaxRead())
		}
		request, err := a.Request()
		if err != nil {
			return nil, err
		}
		if slices.Index(areas, a) == i {
			probes = append(probes, probe{a, request})
		}
	}
	return probes, nil
}

func (m *modbusScan) runRound(ctx context.Context, b *bus, n int) error {
	if m.search == nil || m.search.bus != b {
		m.search = newUnitSearch(b, m.probes > 1)
	}
	setting := slices.Index(m.cmd.lines, b.line)
	for _, p := range m.passes {
		if p.roundAt(setting) != n {
			continue
		}
		err := m.search.run(ctx, p)
		if errors.Is(err, errEnough) && m.survey != nil {
			if err := m.survey.run(ctx, m.search); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// modbusTips says what else could make a unit answer.
func modbusTips(c *command) (tips []tip) {
	if len(c.modbus.probeList) == 0 && !c.anything {
		tips = append(tips, tip{when: "if it ignores addresses that it lacks, `--probe any`"})
	} else {
		tips = append(tips, tip{when: "if it ignores addresses that it lacks, --probe with a register from its manual"})
	}
	if c.Name == config.ModbusRTU && c.options.ReplyTimeout < patientTimeout {
		tips = append(tips, tip{when: "if it is deaf for a while after a request to another unit, `--first --timeout " + patientTimeout.String() + "`"})
	}
	switch {
	case c.address.HasLine() && c.Name == config.ModbusRTU && c.triedEverySetting():
		tips = append(tips, tip{when: "for a device in ASCII mode", change: []string{"--proto", string(config.ModbusASCII)}})
	case c.address.ReachesSerialLine():
	case c.Name == config.ModbusTCP:
		// A server that has spoken Modbus TCP could take a checksum of RTU for a function that writes.
		if !c.clues.converter {
			tips = append(tips, tip{when: "for a serial server that passes RTU through", change: []string{"--proto", string(config.ModbusRTU)}})
		}
		if c.unitList == nil {
			tips = append(tips, tip{when: "for a device that takes no unit", change: []string{"--units", "255,0"}})
		}
	default:
		tips = append(tips, tip{when: "if the port converts", change: []string{"--proto", string(config.ModbusTCP)}})
	}
	return tips
}
