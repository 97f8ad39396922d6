package modbus_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/proto/modbus"
)

// device answers a command with what the function returns.
type device func(core.Command) ([]byte, error)

func (d device) Do(_ context.Context, c core.Command, dst []byte) ([]byte, error) {
	reply, err := d(c)
	return append(dst, reply...), err
}

func answering(reply []byte) device {
	return func(core.Command) ([]byte, error) { return reply, nil }
}

func bitsOf(s string) (bits []bool) {
	for _, c := range s {
		bits = append(bits, c == '1')
	}
	return bits
}

// results is where exampleCalls put what they read.
type results struct {
	coils     [19]bool
	discrete  [22]bool
	holding   [3]uint16
	input     [1]uint16
	readWrite [6]uint16
	revision  [5]byte
}

// exampleCalls are the calls that make the specification's example requests.
func exampleCalls(ctx context.Context, r *results) map[int]func(modbus.Client) error {
	coils := bitsOf("1011001110")
	return map[int]func(modbus.Client) error{
		1:  func(c modbus.Client) error { return c.ReadCoils(ctx, 19, r.coils[:]) },
		2:  func(c modbus.Client) error { return c.ReadDiscrete(ctx, 196, r.discrete[:]) },
		3:  func(c modbus.Client) error { return c.ReadHolding(ctx, 107, r.holding[:]) },
		4:  func(c modbus.Client) error { return c.ReadInput(ctx, 8, r.input[:]) },
		5:  func(c modbus.Client) error { return c.WriteCoil(ctx, 172, true) },
		6:  func(c modbus.Client) error { return c.WriteRegister(ctx, 1, 3) },
		15: func(c modbus.Client) error { return c.WriteCoils(ctx, 19, coils) },
		16: func(c modbus.Client) error { return c.WriteRegisters(ctx, 1, []uint16{10, 0x102}) },
		22: func(c modbus.Client) error { return c.MaskWrite(ctx, 4, 0xF2, 0x25) },
		23: func(c modbus.Client) error { return c.ReadWrite(ctx, 3, r.readWrite[:], 14, []uint16{255, 255, 255}) },
		43: func(c modbus.Client) error {
			return c.ReadDeviceID(ctx, modbus.BasicID, 0, func(_ uint8, value []byte) { copy(r.revision[:], value) })
		},
	}
}

func TestClientMakesTheSpecificationsExamples(t *testing.T) {
	var got results
	for function, call := range exampleCalls(t.Context(), &got) {
		assert.NoError(t, call(modbus.NewClient(device(func(c core.Command) ([]byte, error) {
			assert.Equal(t, core.Command{Unit: 7, Payload: examples[function].request}, c)
			return examples[function].reply, nil
		}), 7)))
	}
	assert.Equal(t, results{
		coils:     [19]bool(bitsOf("10110011" + "11010110" + "101")),
		discrete:  [22]bool(bitsOf("00110101" + "11011011" + "101011")),
		holding:   [3]uint16{555, 0, 100},
		input:     [1]uint16{10},
		readWrite: [6]uint16{0xFE, 0xACD, 1, 3, 13, 255},
		revision:  [5]byte([]byte("V2.11")),
	}, got)
}

func TestClientErrorsLeaveResultsAlone(t *testing.T) {
	var got results
	for function, call := range exampleCalls(t.Context(), &got) {
		reply := examples[function].reply
		for want, d := range map[error]device{
			modbus.IllegalDataAddress: answering([]byte{reply[0] | 0x80, 2}),
			core.ErrBadReply:          answering(reply[:len(reply)-1]),
			core.ErrNoReply:           func(core.Command) ([]byte, error) { return reply, core.ErrNoReply },
		} {
			assert.ErrorIs(t, call(modbus.NewClient(d, 1)), want, "function %d", function)
		}
	}
	assert.Zero(t, got)
}

func TestOnlyABroadcastWriteTakesAnEmptyReply(t *testing.T) {
	for function, call := range exampleCalls(t.Context(), new(results)) {
		assert.ErrorIs(t, call(modbus.NewClient(answering(nil), 1)), core.ErrBadReply)
		assert.Equal(t, function >= 5 && function <= 22, call(modbus.NewClient(answering(nil), 0)) == nil, "function %d", function)
	}
}

func TestClientDoesNotAllocate(t *testing.T) {
	for function, call := range exampleCalls(t.Context(), new(results)) {
		for _, reply := range [][]byte{examples[function].reply, {byte(function) | 0x80, 2}} {
			c := modbus.NewClient(answering(reply), 1)
			testalloc.None(t, 1000, fmt.Sprintf("% x", reply), func() { _ = call(c.Urgent().WithUnit(2).WithReplyTimeout(time.Second)) })
		}
	}
	c := modbus.NewClient(answering(unhex("41 01")), 1)
	testalloc.None(t, 1000, "Raw", func() { _, _ = c.Raw(t.Context(), []byte{0x41}, make([]byte, 0, 8)) })
}

func TestClientRefusesUnsent(t *testing.T) {
	ctx, bits, registers := t.Context(), make([]bool, 65537), make([]uint16, 65537)
	c := modbus.NewClient(nil, 1) // panics if it sends
	_, rawErr := c.Raw(ctx, nil, nil)
	for err, complaint := range map[error]string{
		c.ReadCoils(ctx, 0, bits[:2001]):                       "1 to 2000",
		c.ReadDiscrete(ctx, 0, bits):                           "1 to 2000",
		c.ReadHolding(ctx, 0, registers[:126]):                 "1 to 125",
		c.ReadInput(ctx, 0, nil):                               "1 to 125",
		c.ReadInput(ctx, 65535, registers[:2]):                 "65535",
		c.WriteCoils(ctx, 0, bits[:1969]):                      "1 to 1968",
		c.WriteRegisters(ctx, 0, registers[:124]):              "1 to 123",
		c.ReadWrite(ctx, 0, registers[:1], 0, registers[:122]): "1 to 121",
		c.ReadWrite(ctx, 0, registers[:126], 0, registers[:1]): "1 to 125",
		c.ReadDeviceID(ctx, 0, 0, nil):                         "1 to 4",
		rawErr:                                                 "1 to 253",
	} {
		assert.ErrorIs(t, err, core.ErrInvalid)
		assert.ErrorContains(t, err, complaint)
	}
}

func TestDerivedClients(t *testing.T) {
	var got core.Command
	base := modbus.NewClient(device(func(c core.Command) ([]byte, error) {
		got, got.Payload = c, nil
		return c.Payload, nil
	}), 1)
	require.NoError(t, base.WithUnit(2).Urgent().WithReplyTimeout(time.Minute).WriteCoil(t.Context(), 0, false))
	assert.Equal(t, core.Command{Unit: 2, Urgent: true, ReplyTimeout: time.Minute}, got)
	require.NoError(t, base.WriteCoil(t.Context(), 0, false))
	assert.Equal(t, core.Command{Unit: 1}, got)
}

func TestRaw(t *testing.T) {
	out, err := modbus.NewClient(answering(unhex("41 AB")), 1).Raw(t.Context(), unhex("41"), unhex("00"))
	require.NoError(t, err)
	assert.Equal(t, unhex("00 41 AB"), out)

	out, err = modbus.NewClient(answering(unhex("C1 63")), 1).Raw(t.Context(), unhex("41"), unhex("00"))
	exception, _ := errors.AsType[modbus.Exception](err)
	assert.EqualError(t, exception, "modbus exception 99")
	assert.Equal(t, unhex("00"), out)
}

func TestClientIsSafeConcurrently(t *testing.T) {
	c := modbus.NewClient(device(func(c core.Command) ([]byte, error) {
		return []byte{3, 2, c.Payload[1], c.Payload[2]}, nil
	}), 1)
	var wg sync.WaitGroup
	for address := range uint16(8) {
		wg.Go(func() {
			for range 200 {
				var got [1]uint16
				assert.NoError(t, c.ReadHolding(t.Context(), address, got[:]))
				assert.Equal(t, address, got[0])
			}
		})
	}
	wg.Wait()
}

func TestReadDeviceIDIsBounded(t *testing.T) {
	for _, c := range []struct {
		name    string
		level   modbus.IDLevel
		step    byte
		last    int
		objects int
		err     error
	}{
		{"three replies", modbus.BasicID, 1, 2, 3, nil},
		{"a single object", modbus.SingleID, 1, 2, 1, nil},
		{"the same object for ever", modbus.BasicID, 0, -1, 1, core.ErrBadReply},
		{"round and round", modbus.ExtendedID, 1, -1, 256, core.ErrBadReply},
	} {
		client := modbus.NewClient(device(func(command core.Command) ([]byte, error) {
			object, more := command.Payload[3], byte(0xFF)
			if int(object) == c.last {
				more = 0
			}
			return []byte{43, 14, command.Payload[2], 0x83, more, object + c.step, 1, object, 1, 'x'}, nil
		}), 1)
		objects := 0
		err := client.ReadDeviceID(t.Context(), c.level, 0, func(object uint8, _ []byte) {
			require.Equal(t, objects, int(object), c.name)
			objects++
		})
		assert.ErrorIs(t, err, c.err, c.name)
		assert.Equal(t, c.objects, objects, c.name)
	}
}

func TestParsersRefuseAnotherFunctionsReply(t *testing.T) {
	assert.ErrorIs(t, modbus.ParseRegisters(unhex("01 02 0000"), make([]uint16, 1)), core.ErrBadReply)
	assert.ErrorIs(t, modbus.ParseBits(unhex("03 02 0000"), make([]bool, 16)), core.ErrBadReply)
	assert.ErrorIs(t, modbus.ReplyError(unhex("83")), core.ErrBadReply)
}
