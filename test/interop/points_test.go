//go:build linux && interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/points/sunspec"
	"github.com/devsdk/devsdk/proto/modbus"
)

// pointCase is a value that testdata/points.py serves, with the registers that Python made of it.
type pointCase struct {
	Type, Bits, Order, Value string
	Offset                   uint16
	Registers                []uint16
}

func (c pointCase) name() string { return c.Type + c.Bits + " " + c.Order }

func (c pointCase) point(t *testing.T, table modbus.Table, access points.Access) (p points.Point) {
	var err error
	p.Name, p.Access, p.OrderStated = c.name(), access, true
	p.Address, p.Bits, err = points.ParseAddress(fmt.Sprintf("%v:%d%s", table, c.Offset, c.Bits))
	require.NoError(t, err)
	p.Type, p.Length, err = points.ParseType(c.Type)
	require.NoError(t, err)
	p.Order, err = modbus.ParseOrder(c.Order)
	require.NoError(t, err)
	return p
}

func openPointServer(t *testing.T, b linux.Backend) (link *linux.Device, cases []pointCase) {
	file := filepath.Join(t.TempDir(), "cases.json")
	port := serve(t, "/usr/bin/python3", "testdata/points.py", file)
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &cases))
	return testrig.Open(t, "127.0.0.1:"+port, linux.Options{Backend: b, Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience}), cases
}

func configOf(t *testing.T, list ...points.Point) poll.Config {
	m, err := points.NewMap(list)
	require.NoError(t, err)
	return poll.Config{Unit: unit, Map: m}
}

// pollCycles returns the different readings that each point had: values, or else qualities.
func pollCycles(t *testing.T, link *linux.Device, c poll.Config, cycles int) map[string]map[string]bool {
	poller := poll.New(poll.Options{EveryReading: true, Cycles: cycles})
	defer poller.Close()
	c.Every = poll.BackToBack
	_, err := poller.Add(link, c)
	require.NoError(t, err)
	seen := map[string]map[string]bool{}
	for _, readings := range poller.Updates(testrig.Context(t)) {
		for _, r := range readings {
			text := r.Quality.String()
			if r.Quality == poll.Good {
				text = r.Value.String() + r.Label
			}
			if seen[r.Point.Name] == nil {
				seen[r.Point.Name] = map[string]bool{}
			}
			seen[r.Point.Name][text] = true
		}
	}
	return seen
}

func only(text string) map[string]bool { return map[string]bool{text: true} }

func writeText(t *testing.T, link *linux.Device, c poll.Config, name, text string) (poll.Result, error) {
	i, err := c.Map.Index(name)
	require.NoError(t, err)
	v, err := c.Map.Point(i).Parse(text)
	require.NoError(t, err)
	return poll.Write(testrig.Context(t), link, c, name, v)
}

func holdingAt(t *testing.T, link *linux.Device, offset uint16, count int) []uint16 {
	registers := make([]uint16, count)
	require.NoError(t, modbus.NewClient(link, unit).ReadHolding(testrig.Context(t), offset, registers))
	return registers
}

func TestEveryTypeAndOrderInBothDirections(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		link, cases := openPointServer(t, b)
		inputs := []points.Point{{Name: "contact", Address: modbus.Address{Table: modbus.Discrete, Offset: 1}}}
		outputs := []points.Point{{Name: "relay", Address: modbus.Address{Table: modbus.Coil, Offset: 1}, Access: points.ReadWrite}}
		want, types := map[string]map[string]bool{"contact": only("true")}, map[points.Type]bool{}
		for _, c := range cases {
			inputs, outputs = append(inputs, c.point(t, modbus.Input, points.ReadOnly)), append(outputs, c.point(t, modbus.Holding, points.ReadWrite))
			want[c.name()], types[inputs[len(inputs)-1].Type] = only(c.Value), true
		}
		require.Len(t, types, int(points.String)+1)
		assert.Equal(t, want, pollCycles(t, link, configOf(t, inputs...), 2))

		config := configOf(t, outputs...)
		for _, c := range cases {
			result, err := writeText(t, link, config, c.name(), c.Value)
			require.NoError(t, err, c.name())
			assert.Equal(t, poll.WriteVerified, result.Outcome, c.name())
			assert.Equal(t, c.Registers, holdingAt(t, link, c.Offset, len(c.Registers)), c.name())
		}
		_, err := writeText(t, link, config, "relay", "on")
		require.NoError(t, err)
		coils := make([]bool, 2)
		require.NoError(t, modbus.NewClient(link, unit).ReadCoils(testrig.Context(t), 0, coils))
		assert.Equal(t, []bool{false, true}, coils)
	})
}

func TestASunSpecInverter(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		link, _ := openPointServer(t, b)
		m, models, err := sunspec.Discover(testrig.Context(t), modbus.NewClient(link, unit), nil)
		require.NoError(t, err)
		var found []string
		for _, model := range models {
			found = append(found, fmt.Sprint(model.Name, " ", model.Known, model.Notes))
		}
		require.Equal(t, []string{"1 true []", "103 true []", "64321 false []", "160 true []", "123 true []"}, found)

		config := poll.Config{Unit: unit, Map: m}
		seen := pollCycles(t, link, config, 30)
		assert.Len(t, seen["103.W_SF"], 3, "the scale factor changes, and the values below do not")
		for name, want := range map[string]string{
			"1.Mn": "Acme Solar", "1.Md": "X-3000", "1.Opt": "invalid", "1.SN": "0042",
			"103.A": "12.34", "103.AphB": "invalid", "103.PhVphA": "invalid", "103.W": "1200", "103.Hz": "49.98", "103.VA": "invalid",
			"103.VAr": "-50", "103.WH": "40000001230", "103.TmpCab": "41.5", "103.St": "4MPPT", "103.Evt1": "0", "103.Evt2": "invalid",
			"160.module.1.DCW": "1500", "160.module.2.DCW": "700", "160.module.2.IDStr": "String 2", "160.module.2.DCWH": "invalid",
		} {
			assert.Equal(t, only(want), seen[name], name)
		}

		result, err := writeText(t, link, config, "123.WMaxLimPct", "72.5")
		require.NoError(t, err)
		assert.Equal(t, poll.WriteVerified, result.Outcome)
		result, err = writeText(t, link, config, "123.OutPFSet", "1")
		require.ErrorContains(t, err, "scale factor")
		assert.Equal(t, poll.WriteNotSent, result.Outcome)
		assert.Equal(t, []uint16{123, 24, 0, 0, 0, 7250, 0, 0, 0, 0, 0}, holdingAt(t, link, models[4].Range.Start.Offset, 11))
	})
}

func TestEachOutcomeOfAWrite(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		link, _ := openPointServer(t, b)
		at := func(name string, offset uint16) points.Point {
			return points.Point{Name: name, Address: modbus.Address{Offset: offset}, Access: points.ReadWrite, Max: points.IntValue(500)}
		}
		config := configOf(t, at("clamped", 1000), at("missing", 1001), at("hangs up", 1002))
		// To function 6 pymodbus would answer with the clamped value, which is a bad reply.
		config.Retries, config.WriteMultiple = 2, true
		for _, c := range []struct {
			name, text string
			outcome    poll.Outcome
			readBack   string
			cause      error
			writes     uint16 // that the device has taken so far
		}{
			{"clamped", "80", poll.WriteVerified, "80", nil, 1},
			{"clamped", "120", poll.WriteDiffers, "100", nil, 2},
			{"clamped", "501", poll.WriteNotSent, "", core.ErrInvalid, 2},
			{"clamped", "1.5", poll.WriteNotSent, "", core.ErrInvalid, 2},
			{"missing", "1", poll.WriteRefused, "", modbus.IllegalDataAddress, 2},
			{"hangs up", "1", poll.WriteUnknown, "", core.ErrLinkDown, 3},
		} {
			result, err := writeText(t, link, config, c.name, c.text)
			assert.Equal(t, c.outcome, result.Outcome, "%s %s: %v", c.name, c.text, err)
			if c.outcome != poll.WriteUnknown { // which is read back only if the link is up again in time
				assert.Equal(t, c.readBack, result.Value.String())
			}
			assert.Equal(t, c.outcome == poll.WriteVerified, err == nil)
			if c.cause != nil {
				assert.ErrorIs(t, err, c.cause)
			}
			assert.Equal(t, []uint16{c.writes}, holdingAt(t, link, 1003, 1), "%s %s", c.name, c.text)
		}
	})
}
