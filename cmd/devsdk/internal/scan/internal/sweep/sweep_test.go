//go:build linux

package sweep

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

var tableOf = map[byte]modbus.Table{1: modbus.Coil, 2: modbus.Discrete, 3: modbus.Holding, 4: modbus.Input}

// unit is a device with a few addresses, and the habits of real ones.
type unit struct {
	has     string  // areas, of which the first begins with the probe
	silent  bool    // in place of exceptions
	maxRead int     // of registers
	pairs   bool    // it takes only whole, aligned pairs
	padding *uint16 // for the addresses that it lacks
	shifts  bool    // it leaves those out, if the first exists
	fills   bool    // it gives zeros for those, if the first exists
	mirrors bool    // input is holding
	off     bool    // every value is zero
	only    string  // the one table whose function it has

	link loopback.Link

	// meddle may delay, drop or replace the nth response.
	meddle func(n int, r *loopback.Response)

	exists map[modbus.Address]bool
	reads  []Area
	turn   chan struct{} // orders the requests of all connections; a mutex would stop virtual time
}

// valueAt tells every address from all others nearby.
func (u *unit) valueAt(a modbus.Address) uint16 {
	if u.off {
		return 0
	}
	if a.Table.HasBits() {
		return a.Offset % 2
	}
	return a.Offset*3 + 1 + uint16(a.Table)*7000
}

func areas(t *testing.T, list string) (all []Area) {
	for word := range strings.FieldsSeq(list) {
		a, err := ParseArea(word)
		require.NoError(t, err)
		all = append(all, a)
	}
	return all
}

func (u *unit) handle(r loopback.Request) loopback.Response {
	u.turn <- struct{}{}
	defer func() { <-u.turn }()
	table, isRead := tableOf[r.Payload[0]]
	if !isRead {
		panic(fmt.Sprintf("a sweep sent % x", r.Payload))
	}
	a := Area{table, int(binary.BigEndian.Uint16(r.Payload[1:])), int(binary.BigEndian.Uint16(r.Payload[3:]))}
	u.reads = append(u.reads, a)
	values, refusal := u.read(a)
	response := loopback.Response{Payload: []byte{r.Payload[0] | 0x80, byte(refusal)}, Silent: refusal != 0 && u.silent}
	if refusal == 0 {
		response.Payload = encode(r.Payload[0], table, values)
	}
	if u.meddle != nil {
		u.meddle(len(u.reads), &response)
	}
	return response
}

func (u *unit) read(a Area) (values []uint16, refusal modbus.Exception) {
	switch {
	case u.only != "" && a.Table.String() != u.only:
		return nil, modbus.IllegalFunction
	case u.maxRead > 0 && a.Count > u.maxRead:
		return nil, modbus.IllegalDataValue
	case u.pairs && (a.First%2 != 0 || a.Count%2 != 0):
		return nil, modbus.IllegalDataAddress
	case u.mirrors && a.Table == modbus.Input:
		a.Table = modbus.Holding
	}
	for at := a.First; len(values) < a.Count; at++ {
		switch place := (modbus.Address{Table: a.Table, Offset: uint16(at)}); {
		case u.exists[place]:
			values = append(values, u.valueAt(place))
		case u.padding != nil:
			values = append(values, *u.padding)
		case !u.shifts && !u.fills || at == a.First:
			return nil, modbus.IllegalDataAddress
		case u.fills || at > a.First+200:
			values = append(values, 0)
		}
	}
	return values, 0
}

func encode(function byte, table modbus.Table, values []uint16) []byte {
	var data []byte
	for i, v := range values {
		switch {
		case !table.HasBits():
			data = binary.BigEndian.AppendUint16(data, v)
		case i%8 == 0:
			data = append(data, byte(v&1))
		default:
			data[i/8] |= byte(v&1) << (i % 8)
		}
	}
	return append([]byte{function, byte(len(data))}, data...)
}

// sweep samples every table, or else tries the given ranges. It checks that no value is wrong.
func (u *unit) sweep(ctx context.Context, t *testing.T, p proto.Protocol, ranges string) (Result, error) {
	has := areas(t, u.has)
	u.exists, u.turn = map[modbus.Address]bool{}, make(chan struct{}, 1)
	for _, a := range has {
		for at := a.First; at < a.end(); at++ {
			u.exists[modbus.Address{Table: a.Table, Offset: uint16(at)}] = true
		}
	}
	peer := testrig.Serve(t, loopback.Options{Protocol: p, Link: u.link, Handler: u.handle})
	dev := testrig.Open(t, peer.Address(), linux.Options{Protocol: p, DeadAfter: -1, ReopenAfter: -1, History: 4096})
	c := Config{
		Unit: 1, Probe: Area{has[0].Table, has[0].First, 1}, Ranges: areas(t, ranges),
		Timeout: 40 * time.Millisecond, Patience: 2 * time.Second, Progress: func(Area, int, int) {},
	}
	if u.pairs {
		c.Probe.Count = 2
	}
	if ranges == "" {
		c.Tables = Tables
	}
	r, err := Run(ctx, dev, c)
	for _, v := range r.Values {
		if u.padding != nil && !u.exists[v.Address] {
			require.Equal(t, u.padding, v.Seen, v.Address)
			continue
		}
		require.True(t, u.exists[v.Address], "%v does not exist", v.Address)
		if v.Seen != nil {
			require.Equal(t, u.valueAt(v.Address), *v.Seen, v.Address)
		}
	}
	return r, err
}

func found(r Result) string {
	var all []string
	for _, c := range r.Tables {
		for _, a := range c.Found {
			all = append(all, a.String())
		}
	}
	return strings.Join(all, " ")
}

func TestFindsTheAddressesOfEachKindOfUnit(t *testing.T) {
	const sparse = "holding:1-9 holding:12 holding:990-1040 input:100-399 input:30001-30004 coil:0-4 discrete:100-119"
	const even = "input:0-71 input:76-77 input:200-399"
	busyAtTimes := func(n int, r *loopback.Response) {
		if n%7 == 0 {
			r.Payload = []byte{r.Payload[0] | 0x80, byte(modbus.ServerDeviceBusy)}
		}
	}
	hangsUp := func(_ int, r *loopback.Response) { r.HangUp, r.Silent = r.Silent, false }
	behindAGateway := func(_ int, r *loopback.Response) {
		if r.Silent {
			r.Payload[1], r.Silent = byte(modbus.GatewayTargetFailed), false
		}
	}
	blamesTheFunction := func(_ int, r *loopback.Response) {
		if modbus.ReplyError(r.Payload) != nil {
			r.Payload[1] = byte(modbus.IllegalFunction)
		}
	}
	for name, c := range map[string]struct {
		unit             unit
		ranges, want     string
		maxRead, atWorst int
	}{
		"exceptions":     {unit: unit{has: sparse}, atWorst: 1000},
		"silence":        {unit: unit{has: sparse, silent: true}, atWorst: 500},
		"hanging up":     {unit: unit{has: sparse, silent: true, meddle: hangsUp}, atWorst: 500},
		"a gateway":      {unit: unit{has: sparse, silent: true, meddle: behindAGateway}, atWorst: 500},
		"busy":           {unit: unit{has: sparse, meddle: busyAtTimes}, atWorst: 1200},
		"short reads":    {unit: unit{has: sparse, maxRead: 20}, maxRead: 16, atWorst: 1000},
		"single reads":   {unit: unit{has: "holding:0-49", maxRead: 1}, maxRead: 1, atWorst: 1000},
		"pairs":          {unit: unit{has: even, pairs: true}, maxRead: 124, atWorst: 1500},
		"silent pairs":   {unit: unit{has: even, pairs: true, silent: true}, maxRead: 124, atWorst: 500},
		"zeros":          {unit: unit{has: "holding:100-140 input:1010-1020", padding: new(uint16(0))}, atWorst: 600},
		"ones":           {unit: unit{has: "holding:100-140", only: "holding", padding: new(uint16(0xffff))}, atWorst: 300},
		"shifted values": {unit: unit{has: "holding:0-9 holding:12-40 holding:45-47", shifts: true}, atWorst: 1000},
		"filled values":  {unit: unit{has: "holding:0-8 holding:20-23 holding:26-40", fills: true}, atWorst: 1000},
		"switched off":   {unit: unit{has: "holding:0-199 holding:1000 input:0-59 coil:0-47", off: true}, atWorst: 1000},
		"exception 1":    {unit: unit{has: "holding:0 input:1000-1020", meddle: blamesTheFunction}, atWorst: 1000},
		"a mirror":       {unit: unit{has: "holding:0-9 holding:100", mirrors: true}, atWorst: 1000},
		"lone registers": {unit: unit{has: "holding:100 holding:103 holding:1000", silent: true}, atWorst: 500},
		"a full range":   {unit: unit{has: "holding:0-9999"}, ranges: "holding:0-4999", want: "holding:0-4999", atWorst: 100},
		"a sparse range": {unit: unit{has: "input:7 input:333-340 input:499-600"}, ranges: "input:5-500", want: "input:7 input:333-340 input:499-500", atWorst: 520},
		"the very end":   {unit: unit{has: "input:65530-65535"}, ranges: "input:65500-65535", atWorst: 50},
	} {
		for _, p := range []proto.Protocol{modbus.RTU{}, modbus.TCP{}} {
			t.Run(fmt.Sprintf("%s %T", name, p), func(t *testing.T) {
				testrig.OnVirtualTime(t, func(t *testing.T) {
					u := c.unit
					r, err := u.sweep(t.Context(), t, p, c.ranges)
					require.NoError(t, err)
					if c.want == "" {
						require.Equal(t, u.has, found(r))
					} else {
						require.Equal(t, c.want, found(r))
					}
					require.Equal(t, c.maxRead, r.MaxRead)
					t.Log(r.Requests, "requests")
					require.Len(t, u.reads, r.Requests, "the driver sent none of its own")
					require.LessOrEqual(t, r.Requests, c.atWorst)
				})
			})
		}
	}
}

func TestReadsNothingOutsideItsRanges(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		u := unit{has: "holding:10-30 holding:0-9 input:0-50", silent: true}
		r, err := u.sweep(t.Context(), t, modbus.RTU{}, "holding:10-39")
		require.NoError(t, err)
		for _, a := range u.reads {
			require.True(t, a.Table == modbus.Holding && a.First >= 10 && a.end() <= 40, a)
		}
		require.Equal(t, []Coverage{{Table: modbus.Holding, Found: areas(t, "holding:10-30"), Silent: areas(t, "holding:31-39")}}, r.Tables)
	})
}

func TestWithholdsAValueThatCannotBeProved(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		u := unit{has: "holding:10 holding:14", silent: true}
		r, err := u.sweep(t.Context(), t, modbus.RTU{}, "holding:10-20")
		require.NoError(t, err)
		require.Equal(t, u.has, found(r))
		require.Nil(t, r.Values[1].Seen, "every reply of this unit looks like every other")

		u = unit{has: "holding:10 holding:14 holding:18-19", silent: true}
		r, err = u.sweep(t.Context(), t, modbus.RTU{}, "holding:10-20")
		require.NoError(t, err)
		for _, v := range r.Values {
			require.NotNil(t, v.Seen, v.Address)
		}
	})
}

func TestLateAndLostRepliesGiveNoWrongValue(t *testing.T) {
	// The last seeds lose an anchor, whose reply then comes for another address.
	for _, seed := range []uint64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 131, 2435, 3922} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				dice := rand.New(rand.NewPCG(seed, 0))
				u := unit{has: "holding:0 holding:2 holding:5 holding:7 holding:9", silent: seed%2 == 0, link: loopback.PTY}
				if seed%4 < 2 {
					u.has += " holding:12-30 holding:33 holding:35"
				}
				u.meddle = func(_ int, r *loopback.Response) {
					switch dice.IntN(12) {
					case 0:
						r.Silent = true
					case 1, 2:
						time.Sleep(time.Duration(dice.IntN(5000)) * time.Millisecond) // and later requests wait
					}
				}
				r, _ := u.sweep(t.Context(), t, modbus.RTU{}, "holding:0-40") // which may give up
				t.Log(found(r))
			})
		})
	}
}

// This breaks what proof assumes: the reply comes after those to later requests.
func TestAReplyThatIsOvertakenGivesNoWrongValue(t *testing.T) {
	for delay := 100 * time.Millisecond; delay < 500*time.Millisecond; delay += 25 * time.Millisecond {
		t.Run(delay.String(), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				u := unit{has: "holding:0-1 holding:5", silent: true}
				u.meddle = func(n int, r *loopback.Response) {
					if u.reads[n-1] == (Area{modbus.Holding, 5, 1}) {
						r.Delay = delay
					}
				}
				_, err := u.sweep(t.Context(), t, modbus.RTU{}, "holding:0-20")
				require.NoError(t, err)
			})
		})
	}
}

func TestGivesASlowUnitMoreTime(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		u := unit{has: "holding:0-3 holding:6 holding:9-20", silent: true, meddle: func(n int, r *loopback.Response) {
			if n > 10 && !r.Silent {
				time.Sleep(700 * time.Millisecond)
			}
		}}
		r, err := u.sweep(t.Context(), t, modbus.RTU{}, "holding:0-30")
		require.NoError(t, err)
		require.Equal(t, u.has, found(r))
	})
}

func TestKeepsWhatItHasFoundIfItMustStop(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		u := unit{has: "holding:0-9", silent: true}
		r, err := u.sweep(ctx, t, modbus.RTU{}, "holding:0-999")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, u.has, found(r))
		c, accounted := r.Tables[0], 0
		for _, a := range slices.Concat(c.Found, c.Silent, c.Untried) {
			accounted += a.Count
		}
		require.Equal(t, 1000, accounted)
		require.Equal(t, 1000, c.Untried[len(c.Untried)-1].end())

		// The silence of a unit that has gone says nothing of its addresses.
		u = unit{has: "holding:0-9", meddle: func(n int, r *loopback.Response) { r.Silent = n > 40 }}
		r, err = u.sweep(t.Context(), t, modbus.RTU{}, "holding:0-999")
		require.EqualError(t, err, "unit 1 has stopped answering")
		require.Equal(t, u.has, found(r))
		require.Empty(t, r.Tables[0].Silent)
	})
}

func TestTakesOnlySoMuchOfATable(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		u := unit{has: "holding:0-65535", only: "holding"}
		r, err := u.sweep(t.Context(), t, modbus.TCP{}, "")
		require.NoError(t, err)
		require.InDelta(t, mostSampled, len(r.Values), 125)
		require.True(t, r.Tables[0].Full)
		require.True(t, r.Tables[1].Unsupported)
		require.Less(t, r.Requests, 100)
	})
}

func TestParseArea(t *testing.T) {
	for text, want := range map[string]string{
		"holding:7": "holding:7", "input:0x10:4": "input:16-19", "40101:2": "holding:100-101", "30001-30010": "input:0-9",
		"input-registers:5..9": "input:5-9", "coil:1-coil:3": "coil:1-3", "holding:0-65535": "holding:0-65535",
		"holding:9-1": "", "holding:1-input:5": "", "holding:65535:2": "", "holding:1:0": "", "holding": "", "7": "", "holding:1:2-5": "",
	} {
		a, err := ParseArea(text)
		if want == "" {
			require.Error(t, err, text)
			continue
		}
		require.NoError(t, err, text)
		require.Equal(t, want, a.String())
	}
}

func FuzzParseArea(f *testing.F) {
	for _, seed := range []string{"holding:0-9", "40101:2", "input-registers:5..9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseArea(text)
		if err != nil {
			return
		}
		require.True(t, a.First >= 0 && a.Count > 0 && a.end() <= tableSize, a)
		again, err := ParseArea(a.String())
		require.NoError(t, err)
		require.Equal(t, a, again)
	})
}
