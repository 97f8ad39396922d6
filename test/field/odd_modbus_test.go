//go:build linux

package field

import (
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

func fromHex(s string) string {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return string(b)
}

// oddModbus is a device that bends the rules, and the setting that reads it.
type oddModbus struct {
	name         string
	dialects     []dialect
	request, pdu string                    // in hex; the device frames the PDU
	spoil        func(frame string) string // and then does this, unless nil
	want         string                    // in hex, if it is not the PDU
	advice       string
}

func mbapLength(n uint16) func(string) string {
	return func(f string) string { return f[:4] + words(n) + f[6:] }
}

func swapCRC(f string) string { return f[:len(f)-2] + f[len(f)-1:] + f[len(f)-2:len(f)-1] }

var (
	onlyTCP   = []dialect{mbTCP}
	onlyRTU   = []dialect{rtu, rtuTCP}
	onlyASCII = []dialect{ascii}
	framings  = []dialect{mbTCP, rtu, asciiTCP}
)

const (
	readOne, one = "03 0064 0001", "03 02 1234"
	readTwo, two = "03 0064 0002", "03 04 1234 5678"

	lenient, anyByteCount, anyWriteReply = "Lenient = true", "AnyByteCount = true", "AnyWriteReply = true"
)

var oddModbuses = []oddModbus{
	{"32-bit registers", framings, "03 02da 0001", "03 04 000186a0", nil, "", "RegisterSize = 4"},
	{"a 12-byte clock", framings, "04 0001 0001", "04 0c 07e6031d0205270900003c80", nil, "", "RegisterSize = 12"},
	{"padded reply", framings, readTwo, two + "ff", nil, two, lenient},
	{"padded write", framings, "06 0001 0003", "06 0001 0003 0000", nil, "06 0001 0003", lenient},
	{"padded exception", framings, readOne, "83 02 00", nil, "83 02", lenient},
	{"counted padding", framings, readOne, "03 03 1234 00", nil, one, lenient},
	{"exception to no function", framings, readOne, "80 02", nil, "83 02", lenient},
	{"count one too high", framings, readTwo, "03 05 1234 5678", nil, two, anyByteCount},
	{"count of registers", framings, readTwo, "03 02 1234 5678", nil, two, anyByteCount},
	{"count of zero", framings, readTwo, "03 00 1234 5678", nil, two, anyByteCount},
	{"count of two bytes", framings, readOne, "03 0002 1234", nil, one, anyByteCount},
	{"another address written", framings, "06 1388 0078", "06 0000 0078", nil, "06 1388 0078", anyWriteReply},
	{"another count written", framings, "10 0001 0001 02 0007", "10 0001 0002", nil, "10 0001 0001", anyWriteReply},

	{"a register too many", onlyTCP, readTwo, "03 06 1234 5678 9abc", nil, two, lenient},
	{"a byte of coils too many", onlyTCP, "01 0000 0008", "01 02 a5 00", nil, "01 01 a5", lenient},
	{"exception to another function", onlyTCP, readOne, "81 02", nil, "83 02", lenient},
	{"length 6, too long", onlyTCP, readOne, one, mbapLength(6), "", lenient},
	{"length 6, too short", onlyTCP, readTwo, two, mbapLength(6), "", lenient},
	{"length 6, exception", onlyTCP, readOne, "83 02", mbapLength(6), "", lenient},
	{"length 0", onlyTCP, readTwo, two, mbapLength(0), "", lenient},
	{"length low byte first", onlyTCP, readTwo, two, mbapLength(0x0700), "", lenient},
	{"protocol 1", onlyTCP, readTwo, two, func(f string) string { return f[:3] + "\x01" + f[4:] }, "", lenient},
	{"heartbeat", onlyTCP, readTwo, two, func(f string) string { return "\xff" + f }, "", lenient},
	{"greeting", onlyTCP, readTwo, two, func(f string) string { return "Welcome\r\n" + f }, "", lenient},

	{"swapped CRC", onlyRTU, readTwo, two, swapCRC, "", lenient},
	{"starts with >", onlyASCII, readTwo, two, func(f string) string { return ">" + f[1:] }, "", lenient},
	{"ends in CR", onlyASCII, readTwo, two, func(f string) string { return f[:len(f)-1] }, "", lenient},
	{"ends in LF", onlyASCII, readTwo, two, func(f string) string { return f[:len(f)-2] + "\n" }, "", lenient},

	{"answers as unit 0", onlyRTU, readTwo, two, func(f string) string { return rtuFrame("", 0, f[1:len(f)-2]) }, "", "Quirks.AnyUnit = true"},
	{"answers as unit 9", onlyRTU, readTwo, two, func(f string) string { return rtuFrame("", 9, f[1:len(f)-2]) }, "", "Quirks.AnyUnit = true"},
	{"echoes", onlyTCP, readTwo, two, func(f string) string { return mbap(f[:2], 1, fromHex(readTwo)) + f }, "", "Quirks.Echo = true"},
}

// exchange has the device answer one request in its way, and returns the ending.
func (o oddModbus) exchange(b *bench, options ...option) core.Event {
	if fromHex(o.request)[0] == 6 {
		b.readACoil()
	}
	c := b.submit(1, fromHex(o.request), options...)
	frame := b.reply(b.hear(1, fromHex(o.request)), 1, fromHex(o.pdu))
	if o.spoil != nil {
		frame = o.spoil(frame)
	}
	b.send(frame)
	return testrig.Next(b, c.events)
}

// diagnosed returns the diagnosis of an exchange that must fail. Its reply timeout
// grows if the test is too slow to answer within it.
func diagnosed(b *bench, o linux.Options, exchange func(*bench, ...option) core.Event) *core.Diagnosis {
	for timeout := 2 * brief; ; timeout *= 2 {
		fresh := newBench(b.T, b.dialect, b.backend)
		fresh.open(o)
		e := exchange(fresh, within(timeout))
		d, ok := errors.AsType[*core.Diagnosis](e.Err)
		require.True(b, ok, "%v: % x, %v", e.Kind, e.Payload, e.Err)
		if len(d.Seen)+len(d.Reply) > 0 || timeout > testrig.Patience {
			return d
		}
	}
}

// withAdvice returns options for p with a setting changed as advised.
func withAdvice(t *testing.T, p proto.Protocol, a core.Advice) (o linux.Options) {
	protocol := reflect.New(reflect.TypeOf(p)).Elem()
	protocol.Set(reflect.ValueOf(p))
	field := protocol.FieldByName(a.Option)
	if quirk, ok := strings.CutPrefix(a.Option, "Quirks."); ok {
		field = reflect.ValueOf(&o.Quirks).Elem().FieldByName(quirk)
	}
	_, err := fmt.Sscan(a.Value, field.Addr().Interface())
	require.NoError(t, err)
	o.Protocol = protocol.Interface().(proto.Protocol)
	return o
}

func TestOddModbusDeviceIsReadAsItsErrorAdvises(t *testing.T) {
	t.Parallel()
	for _, o := range oddModbuses {
		t.Run(o.name, func(t *testing.T) {
			each(t, o.dialects, func(b *bench) {
				d := diagnosed(b, linux.Options{}, o.exchange)
				require.NotEmpty(b, d.Advice, d)
				require.Equal(b, o.advice, d.Advice[0].String(), d)
				require.Contains(b, d.Expected, "from unit 1")

				want := o.want
				if want == "" {
					want = o.pdu
				}
				b.open(withAdvice(b.T, b.protocol, d.Advice[0]))
				for range 3 {
					e := o.exchange(b)
					require.NoError(b, e.Err)
					require.Equal(b, fromHex(want), string(e.Payload))
				}
			})
		})
	}
}

func TestReplyInAnotherFramingNamesItsProtocol(t *testing.T) {
	t.Parallel()
	names := map[string]string{"tcp": "modbus.TCP{}", "rtu": "modbus.RTU{}", "ascii": "modbus.ASCII{}"}
	all := []dialect{mbTCP, rtuTCP, asciiTCP}
	for _, spoken := range all {
		for _, tried := range all {
			if tried.name == spoken.name {
				continue
			}
			t.Run(spoken.name+" as "+tried.name, func(t *testing.T) {
				on(t, tried, func(b *bench) {
					o := oddModbus{request: readTwo, pdu: two, spoil: func(string) string { return spoken.reply("\x01\x03", 1, fromHex(two)) }}
					d := diagnosed(b, linux.Options{}, o.exchange)
					require.Equal(b, []core.Advice{{Option: "Protocol", Value: names[spoken.name]}}, d.Advice, d)

					b.dialect = spoken
					b.open(linux.Options{})
					b.ask(pointA).served()
				})
			})
		}
	}
}

func TestDamageAndOtherServicesGetNoModbusAdvice(t *testing.T) {
	t.Parallel()
	for _, o := range []oddModbus{
		{name: "damage", dialects: buses, spoil: func(f string) string { return f[:5] + "7" + f[6:] }, pdu: two},
		{name: "another function", dialects: framings, pdu: "04 04 1234 5678"},
		{name: "too little data", dialects: framings, pdu: one},
		{name: "a web server", dialects: onlyTCP, spoil: func(string) string { return "HTTP/1.1 400 Bad Request\r\n" }},
	} {
		o.request = readTwo
		t.Run(o.name, func(t *testing.T) {
			each(t, o.dialects, func(b *bench) { require.Empty(b, diagnosed(b, linux.Options{}, o.exchange).Advice) })
		})
	}
}

func TestSwappedCRCInBothDirections(t *testing.T) {
	each(t, onlyRTU, func(b *bench) {
		d := diagnosed(b, linux.Options{}, oddModbus{request: readTwo, pdu: two, spoil: swapCRC}.exchange)
		require.Len(b, d.Advice, 2)
		b.request = func(_ string, unit uint8, pdu string) string { return swapCRC(rtuFrame("", unit, pdu)) }
		b.reply = b.request
		b.open(withAdvice(b.T, b.protocol, d.Advice[1]))
		b.ask(pointA).served()
	})
}

// clientCall runs a call of the client, which must send request and is sent reply.
func (b *bench) clientCall(request, reply string, call func(modbus.Client) error) error {
	done := make(chan error, 1)
	go func() { done <- call(modbus.NewClient(b.dev, 1)) }()
	b.send(b.reply(b.hear(1, fromHex(request)), 1, fromHex(reply)))
	return testrig.Next(b, done)
}

func TestClientWithWideRegisters(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		wide := withAdvice(b.T, b.protocol, core.Advice{Option: "RegisterSize", Value: "4"})
		d := diagnosed(b, wide, oddModbus{request: "03 0bb9 0001", pdu: one}.exchange)
		require.Equal(b, "WideFrom = 5000", d.Advice[0].String())
		b.open(withAdvice(b.T, wide.Protocol, d.Advice[0]))

		ctx, got, ten := testrig.Context(b), make([]uint16, 2), modbus.AppendValue(nil, float32(10), modbus.ABCD)
		require.NoError(b, b.clientCall("03 1389 0001", "03 04 000186a0", func(c modbus.Client) error { return c.ReadHolding(ctx, 5001, got) }))
		require.EqualValues(b, 100000, modbus.Value[uint32](got, modbus.ABCD))
		require.NoError(b, b.clientCall("04 0bb9 0002", "04 04 0001 0002", func(c modbus.Client) error { return c.ReadInput(ctx, 3001, got) }))
		require.Equal(b, []uint16{1, 2}, got)
		require.NoError(b, b.clientCall("10 1b59 0001 04 41200000", "10 1b59 0001", func(c modbus.Client) error { return c.WriteRegisters(ctx, 7001, ten) }))
		require.NoError(b, b.clientCall("06 1b59 41200000", "06 1b59 41200000", func(c modbus.Client) error { return c.WriteWideRegister(ctx, 7001, ten) }))
		require.NoError(b, b.clientCall("17 1389 0001 1b59 0001 04 41200000", "17 04 0003 0004", func(c modbus.Client) error { return c.ReadWrite(ctx, 5001, got, 7001, ten) }))
		require.Equal(b, []uint16{3, 4}, got)

		require.NoError(b, b.clientCall("03 1389 0001", "03 04 0005 0006", func(modbus.Client) error {
			return b.dev.Exclusive(ctx, func(d core.Doer) error { return modbus.NewClient(d, 1).ReadHolding(ctx, 5001, got) })
		}))
		require.NoError(b, b.clientCall("03 1389 0001", "03 04 0007 0008", func(modbus.Client) error {
			return modbus.NewClient(struct{ core.Doer }{b.dev}, 1).WithRegisterSize(4).ReadHolding(ctx, 5001, got)
		}))
		require.Equal(b, []uint16{7, 8}, got)

		c := modbus.NewClient(b.dev, 1)
		require.ErrorContains(b, c.WriteRegister(ctx, 7001, 1), "has 4 bytes, not 2")
		require.ErrorContains(b, c.ReadHolding(ctx, 7001, got[:1]), "whole registers of 4 bytes")
		require.ErrorContains(b, c.ReadHolding(ctx, 7001, make([]uint16, 126)), "from 1 to 62")
		require.ErrorContains(b, c.ReadHolding(ctx, 4999, got), "run into the wide registers")
	})
}

func TestRefusedWideWriteNamesTheRegisterSize(t *testing.T) {
	each(t, framings, func(b *bench) {
		b.open(linux.Options{})
		for _, o := range []oddModbus{{request: "10 1b59 0001 04 41200000", pdu: "10 1b59 0001"}, {request: "06 1b59 41200000", pdu: "06 1b59 41200000"}} {
			_, err := b.dev.Do(testrig.Context(b), core.Command{Unit: 1, Payload: []byte(fromHex(o.request))}, nil)
			require.ErrorIs(b, err, core.ErrInvalid)
			d, ok := errors.AsType[*core.Diagnosis](err)
			require.True(b, ok, err)
			wide := newBench(b.T, b.dialect, b.backend)
			wide.open(withAdvice(b.T, b.protocol, d.Advice[0]))
			require.Equal(b, fromHex(o.pdu), string(o.exchange(wide).Payload))
		}
	})
}

func TestClientPassesOnTheReplyThatFailed(t *testing.T) {
	each(t, onlyTCP, func(b *bench) {
		b.open(linux.Options{})
		err := b.clientCall(readOne, two, func(c modbus.Client) error { return c.ReadHolding(testrig.Context(b), 100, make([]uint16, 1)) })
		d, ok := errors.AsType[*core.Diagnosis](err)
		require.True(b, ok, err)
		require.Equal(b, fromHex(two), string(d.Reply))
	})
}

// A zero after a frame leaves its CRC good, so a reply that was ended by silence
// would be a byte too long.
func TestStandardFunctionsAreFramedByTheirLengths(t *testing.T) {
	each(t, onlyRTU, func(b *bench) {
		b.open(linux.Options{})
		b.readACoil()
		for request, reply := range map[string]string{
			"07":                                   "07 6d",
			"08 0000 a537 0102":                    "08 0000 a537 0102",
			"08 000b 0000":                         "08 000b 0108",
			"0b":                                   "0b ffff 0108",
			"0c":                                   "0c 08 0000 0108 0121 2000",
			"11":                                   "11 03 2a ff 01",
			"14 0e 06000400010002 06000300090002":  "14 0c 05060dfe0020 050633cd0040",
			"15 0d 06 0004 0007 0003 06af04be100d": "15 0d 06 0004 0007 0003 06af04be100d",
			"18 04de":                              "18 0006 0002 01b8 1284",
		} {
			c := b.submit(1, fromHex(request))
			b.hear(1, fromHex(request))
			b.trickle(rtuFrame("", 1, fromHex(reply))+"\x00", 3, time.Millisecond)
			c.gives(fromHex(reply))
		}
	})
}

// bent returns d with every lenient setting, and a device that needs some of them.
func bent(d dialect, name string, pdu, frame func(string) string) dialect {
	switch d.protocol.(type) {
	case modbus.TCP:
		d.protocol = modbus.TCP{Lenient: true, AnyByteCount: true, AnyWriteReply: true}
	case modbus.RTU:
		d.protocol = modbus.RTU{Lenient: true, AnyByteCount: true, AnyWriteReply: true}
	case modbus.ASCII:
		d.protocol = modbus.ASCII{Lenient: true, AnyByteCount: true, AnyWriteReply: true}
	}
	standard := d.reply
	d.name += "-" + name
	d.reply = func(id string, unit uint8, payload string) string { return frame(standard(id, unit, pdu(payload))) }
	return d
}

func TestLenientSettingsGiveNoCommandAnothersReply(t *testing.T) {
	t.Parallel()
	same := func(s string) string { return s }
	padded := func(s string) string { return s + "\x00\x00" }
	miscounted := func(s string) string { return s[:1] + "\x05" + s[2:] }
	dialects := []dialect{
		bent(mbTCP, "padded", func(s string) string { return s + "\x00" }, same), // it is whole without its padding
		bent(mbTCP, "miscounted", miscounted, same),
		bent(mbTCP, "length", same, func(f string) string { return "\xff" + mbapLength(6)(f) }),
		bent(rtu, "padded", padded, same),
		bent(rtuTCP, "miscounted", miscounted, swapCRC),
		bent(ascii, "padded", padded, func(f string) string { return ">" + f[1:] }),
	}
	t.Run("delayed", func(t *testing.T) { each(t, dialects, suffer(ample, cut, abandoned, delayed)) })
	t.Run("lost", func(t *testing.T) { each(t, dialects, suffer(0, cut, abandoned, dropped)) })
}

func TestLateEchoOfAWriteIsNotTheNextWritesReply(t *testing.T) {
	same := func(s string) string { return s }
	each(t, []dialect{bent(rtu, "any", same, same), bent(asciiTCP, "any", same, same)}, func(b *bench) {
		b.open(linux.Options{Hold: time.Millisecond})
		b.readACoil()
		first, second := fromHex("06 0007 0001"), fromHex("06 0007 0002")
		c := b.submit(1, first, within(brief))
		b.hear(1, first)
		c.timesOut()

		c = b.submit(1, second, urgent, within(2*brief)) // so that no fence parts the two
		b.hear(1, second)
		b.send(b.reply("", 1, first))
		c.unanswered()
	})
}

func TestLenientTCPWithChangedIDs(t *testing.T) {
	d := bent(mbTCP, "swapped", func(s string) string { return s }, func(f string) string {
		return "\xff" + f[1:2] + f[:1] + mbapLength(6)(f)[2:]
	})
	d.protocol = modbus.TCP{Lenient: true}
	on(t, d, func(b *bench) {
		b.open(linux.Options{Hold: ample, Quirks: linux.Quirks{AnyID: true}})
		b.ask(pointA).served()
		late := b.overdue(pointB)
		c := b.ask(pointC)
		b.send(late)
		c.served()
	})
}
