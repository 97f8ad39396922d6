//go:build linux

package registers_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/registers"
)

// row reads "NAME ADDRESS TYPE FORMULA", where the address may be a dash and the formula absent.
// The point has whatever else like has.
func row(t *testing.T, text string, like ...points.Point) points.Point {
	p, fields := append(like, points.Point{})[0], strings.SplitN(text, " ", 4)
	var errs [3]error
	p.Name, p.NoAddress = fields[0], fields[1] == "-"
	if !p.NoAddress {
		p.Address, p.Bits, errs[0] = points.ParseAddress(fields[1])
	}
	if p.Access != points.Reserved {
		p.Type, p.Length, errs[1] = points.ParseType(fields[2])
	}
	if len(fields) > 3 {
		p.Formula, errs[2] = points.ParseFormula(fields[3], nil)
	}
	require.NoError(t, errors.Join(errs[:]...))
	return p
}

func invalid(raw int64) points.Point {
	return points.Point{Invalid: []points.Value{points.IntValue(raw)}}
}

func mapOf(t *testing.T, rows ...points.Point) *points.Map {
	m, err := points.NewMap(rows)
	require.NoError(t, err)
	return m
}

// rig is a site with a server, and two devices that have the points a and b: meter, which
// answers, and gone, which does not.
type rig struct {
	t      *testing.T
	site   *site.Site
	config site.Config
	meter  *loopback.Device
	client modbus.Client // which has one connection, and fails once that is lost
}

// announcing tells where it listens.
type announcing struct {
	registers.Config
	address chan string
}

func (a announcing) Run(ctx context.Context, v *site.View) error {
	a.address <- v.Listener().Addr().String()
	return a.Config.Run(ctx, v)
}

func serve(t *testing.T, rows ...points.Point) *rig {
	r := &rig{t: t, meter: testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Link: loopback.TCP})}
	require.NoError(t, r.meter.Holding(1).Set(0, 2305, 7))
	polled := poll.Config{Unit: 1, Every: 5 * time.Millisecond, Map: mapOf(t, row(t, "a holding:0 uint16"), row(t, "b holding:1 uint16"))}
	o := linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience}
	hasty := linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: 50 * time.Millisecond}
	server := announcing{registers.Config{Address: "127.0.0.1:0", Map: mapOf(t, rows...)}, make(chan string, 2)}
	r.config = site.Config{
		Links:   []site.LinkConfig{{Name: "up", Address: r.meter.Address(), Options: o}, {Name: "down", Address: "unix://" + t.TempDir() + "/absent", Options: hasty}},
		Devices: []site.DeviceConfig{{Name: "meter", Link: "up", Poll: polled}, {Name: "gone", Link: "down", Poll: polled}},
		Outputs: []site.Output{server},
	}
	require.Empty(t, r.config.CheckFormulas())
	var err error
	r.site, err = site.Start(t.Context(), r.config, linux.LoopOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.site.Close()) })
	o.NoReconnect, o.Fence, o.ReopenAfter = true, linux.NoFence, -1
	r.client = modbus.NewClient(testrig.Open(t, testrig.Next(t, server.address), o), 9)
	return r
}

func (r *rig) read(from uint16, count int) ([]uint16, error) {
	got := make([]uint16, count)
	return got, r.client.ReadHolding(testrig.Context(r.t), from, got)
}

// gives waits until holding registers have these values.
func (r *rig) gives(from uint16, want ...uint16) {
	r.t.Helper()
	testrig.Until(r.t, "the registers are as wanted", func() bool {
		got, err := r.read(from, len(want))
		return err == nil && slices.Equal(got, want)
	})
}

func (r *rig) refuses(from uint16, count int, want modbus.Exception) {
	r.t.Helper()
	_, err := r.read(from, count)
	assert.ErrorIs(r.t, err, want, "%d from %d", count, from)
}

func TestEveryTableIsServedAndNoneIsWritten(t *testing.T) {
	t.Parallel()
	r := serve(t,
		row(t, "volts - float64 {meter/a} / 10"),
		row(t, "rounded holding:0 uint16 volts"),
		row(t, "swapped holding:1 int32 -volts", points.Point{Order: modbus.CDAB, Multiplier: points.FloatValue(0.01)}),
		row(t, "low holding:3.low uint8 {meter/b}"),
		row(t, "top holding:3.15 bool volts > 230"),
		row(t, "exact holding:4 uint16 rounded * 2"),
		row(t, "float input:0 float32 volts"),
		row(t, "on coil:1 bool {meter/b} == 7"), row(t, "off coil:2 bool {meter/b} != 7"),
		row(t, "set discrete:65535 bool 1"),
	)
	r.gives(0, 231, 0xa5f6, 0xffff, 0x8007, 461)
	r.gives(2, 0xffff)
	ctx, words, bits := testrig.Context(t), make([]uint16, 2), make([]bool, 2)
	require.NoError(t, r.client.ReadInput(ctx, 0, words))
	assert.EqualValues(t, 230.5, modbus.Value[float32](words, modbus.ABCD))
	require.NoError(t, r.client.ReadCoils(ctx, 1, bits))
	assert.Equal(t, []bool{true, false}, bits)
	require.NoError(t, r.client.ReadDiscrete(ctx, 65535, bits[1:]))
	assert.True(t, bits[1])

	assert.ErrorIs(t, r.client.WriteRegister(ctx, 0, 1), modbus.IllegalFunction)
	assert.ErrorIs(t, r.client.WriteRegister(ctx, 99, 1), modbus.IllegalFunction)
	assert.ErrorIs(t, r.client.WriteCoil(ctx, 1, true), modbus.IllegalFunction)
}

func TestARowWithNoValueIsItsPatternOrAnException(t *testing.T) {
	t.Parallel()
	r := serve(t,
		row(t, "good holding:0 uint16 {meter/b}"),
		row(t, "marked holding:1 int32 {gone/a}", invalid(-1<<31)),
		row(t, "marked_large holding:3 uint16 {meter/a} * 100", invalid(0xffff)),
		row(t, "second_pattern holding:4 uint16 {meter/b}", points.Point{Invalid: []points.Value{points.IntValue(9), points.IntValue(7)}}),
		row(t, "marked_byte holding:5.high uint8 {gone/a}", invalid(0xff)), row(t, "good_byte holding:5.low uint8 {meter/b}"),
		row(t, "absent holding:6 uint32 {gone/a} + {meter/a}"),
		row(t, "good_bit holding:8.0 bool 1"), row(t, "absent_bit holding:8.1 bool {gone/b} > 0"),
		row(t, "negative holding:9 uint16 -{meter/b}"),
		row(t, "undefined holding:10 uint16 1 / ({meter/b} - 7)"),
		row(t, "defaulted holding:11 uint16 default({gone/a}, 0) + {meter/b}"),
	)
	r.gives(0, 7, 0x8000, 0, 0xffff, 9, 0xff07)
	r.gives(11, 7)
	r.refuses(0, 7, modbus.GatewayTargetFailed)
	r.refuses(7, 1, modbus.GatewayTargetFailed)
	r.refuses(8, 1, modbus.GatewayTargetFailed)
	testrig.Until(t, "all rows have been worked out", func() bool {
		_, negative := r.read(9, 1)
		_, undefined := r.read(10, 1)
		return errors.Is(negative, modbus.ServerDeviceFailure) && errors.Is(undefined, modbus.ServerDeviceFailure)
	})
}

func TestAMetersOwnMapIsServed(t *testing.T) {
	t.Parallel()
	rows := []points.Point{
		row(t, "energy holding:0 uint16 {meter/a}", points.Point{
			Counter: true, Every: time.Hour, Min: points.IntValue(2300), Max: points.IntValue(2310),
			Labels: []points.Label{{Raw: points.IntValue(1), Text: "one"}},
		}),
		row(t, "flag holding:0.3 bool"),
		row(t, "gap holding:0 -", points.Point{Access: points.Reserved, Length: 3}),
		row(t, "setting holding:3 uint16", points.Point{Access: points.ReadWrite, Invalid: invalid(0xffff).Invalid}),
		row(t, "serial holding:4 string[2]"),
		row(t, "secret holding:6 uint16 5", points.Point{Access: points.Hidden}),
		row(t, "command holding:7 uint16", points.Point{Access: points.WriteOnly}),
		row(t, "high holding:10 uint16 secret"), row(t, "whole holding:10 uint32", invalid(0)),
	}
	assert.Equal(t, []string{"setting", "serial", "whole"}, registers.Config{Map: mapOf(t, rows...)}.Unfilled())
	r := serve(t, rows...)
	r.gives(0, 2305, 0, 0, 0xffff)
	require.NoError(t, r.meter.Holding(1).Set(0, 1000))
	r.gives(0, 1000)
	r.refuses(3, 2, modbus.ServerDeviceFailure)
	r.refuses(6, 1, modbus.IllegalDataAddress)
	r.refuses(7, 1, modbus.IllegalDataAddress)
	r.refuses(9, 2, modbus.IllegalDataAddress)
	r.gives(10, 5)
	r.refuses(10, 2, modbus.ServerDeviceFailure)
}

func TestAReplyIsOfOneMoment(t *testing.T) {
	t.Parallel()
	rows := []points.Point{row(t, "a - float64 {meter/a}"), row(t, "wide holding:0 uint32 a * 65537")}
	for i := range 123 {
		p := row(t, strings.Repeat("r", 1+i)+" holding:0 uint16 a")
		p.Address.Offset = uint16(2 + i)
		rows = append(rows, p)
	}
	r := serve(t, rows...)
	r.gives(0, 2305)
	seen, next := map[uint16]bool{}, uint16(0)
	for len(seen) < 30 {
		next++
		require.NoError(t, r.meter.Holding(1).Set(0, next))
		got, err := r.read(0, 125)
		if errors.Is(err, modbus.GatewayTargetFailed) { // a busy machine has made the poll overdue
			continue
		}
		require.NoError(t, err)
		require.Len(t, slices.Compact(got), 1)
		seen[got[0]] = true
	}
}

func TestAClientOutlastsAReloadOfTheDevices(t *testing.T) {
	t.Parallel()
	r := serve(t, row(t, "a holding:0 uint16 {meter/a}"))
	r.gives(0, 2305)
	r.config.Devices[0].Poll.Map = mapOf(t, row(t, "a holding:1 uint16"))
	require.NoError(t, r.site.Apply(t.Context(), r.config))
	r.gives(0, 7)
}

func TestFaultsNameTheirRows(t *testing.T) {
	for want, rows := range map[string][]points.Point{
		`point "a": formula: a served row has no x`:                {row(t, "a holding:0 uint16 x * 2")},
		`point "a": formula: "b" has no formula`:                   {row(t, "a holding:0 uint16 b"), row(t, "b holding:1 uint16")},
		`point "b": address: it overlaps "a" at holding:1`:         {row(t, "a holding:0 uint32 1"), row(t, "b holding:1.3 bool 1")},
		`point "a": scalefactor: "sf" needs a formula that is a c`: {row(t, "a holding:0 uint16 1", points.Point{ScaleFactor: "sf"}), row(t, "sf holding:1 int16")},
		"there is nothing to serve":                                {row(t, "a holding:0 uint16"), row(t, "b - float64 1")},
	} {
		assert.ErrorContains(t, registers.Config{Map: mapOf(t, rows...)}.Check(), want)
	}
	assert.ErrorContains(t, registers.Config{}.Check(), "needs a map")
}
