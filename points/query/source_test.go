//go:build linux

package query_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/points/query"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// eachProtocol runs a test on virtual time. Its function ends a reply as the protocol does.
func eachProtocol(t *testing.T, test func(t *testing.T, p proto.Protocol, reply func(string) string)) {
	for p, end := range map[string]string{"scpi": "", "at": "\nOK", "line": ""} {
		protocol := map[string]proto.Protocol{"scpi": line.SCPI{}, "at": line.AT{}, "line": line.Plain{}}[p]
		t.Run(p, func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) { test(t, protocol, func(s string) string { return s + end }) })
		})
	}
}

func TestColumnsHaveTheirUsualMeaning(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newBench(t, line.SCPI{}, `name,query,field,type,multiplier,offset,unit,access,values,invalid,every,formula
voltage,ALL?,1,,0.001,,V,,,,,
current,ALL?,2,,,,A,hidden,,,,
over,ALL?,3,,1e-37,,,,,,,
power,,,,,,W,,,,,voltage * current
kelvin,TEMP?,,,,273.15,K,,,,1h,
probe,PROBE?,,,0.1,,,,,-999,,
mode,MODE?,,uint16,,,,,1=slow;2=fast,,,
small,SMALL?,,uint16,,,,,,,,
twice,MODE?,,,,,,,,,,x * 2
`, map[string]string{"ALL?": "12345.6,2,9.91E37", "TEMP?": "0.1", "PROBE?": "-999.0", "MODE?": "+2.0E0", "SMALL?": "70000"})
		time.Sleep(9250 * time.Millisecond)
		for name, want := range map[string]string{
			"voltage": "12.3456", "over": "invalid", "power": "24.6912", "kelvin": "273.25", "probe": "invalid",
			"mode": "2", "small": "invalid", "twice": "4",
		} {
			require.Equal(t, want, b.shows(name), name)
		}
		mode, _ := b.Reading("mode")
		require.Equal(t, "fast", mode.Label)
		require.EqualValues(t, b.Status().Cycles, b.count("ALL?"), "a shared query is asked once in a cycle")
		require.Equal(t, 1, b.count("TEMP?"))
	})
}

func TestAnErrorOfAModemIsRefused(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newBench(t, line.AT{}, "name,query,field\nsim,AT+CPIN?,\nsignal,AT+CSQ,1\n",
			map[string]string{"AT+CPIN?": "+CME ERROR: 10", "AT+CSQ": "+CSQ: 20,99\nOK"})
		r, _ := b.Reading("sim")
		require.Equal(t, poll.Refused, r.Quality)
		require.ErrorAs(t, r.Err, new(*line.ATError))
		require.Equal(t, "20", b.shows("signal"))
	})
}

func TestAnIgnoredQueryCostsTheOthersLittle(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p proto.Protocol, reply func(string) string) {
		b := newBench(t, p, "name,query\nodd,AT+X?\na,AT+A?\nb,AT+B?\n", map[string]string{"AT+A?": reply("1"), "AT+B?": reply("2")})
		require.Equal(t, 100, b.share(5*time.Minute, "b", "2"))
		require.Equal(t, "unreachable", b.shows("odd"))
		require.Greater(t, b.count("AT+A?"), 280)
		require.Less(t, b.count("AT+X?"), 8)
		require.Zero(t, b.link.Reconnects())

		b.change(func() { b.replies["AT+X?"] = reply("3") })
		time.Sleep(5*time.Minute + time.Second)
		require.Equal(t, "3", b.shows("odd"))
	})
}

func TestAnIgnoredQueryWithAPeriodOfItsOwn(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newBench(t, line.SCPI{}, "name,query,every\na,A?,1h\nodd,X?,\n", map[string]string{"A?": "1", "X?": "2"})
		b.change(func() { delete(b.replies, "X?") })
		require.Equal(t, 100, b.share(5*time.Minute, "a", "1"))
		require.Equal(t, 1, b.count("A?"))
		require.Zero(t, b.link.Reconnects())
	})
}

func TestASilentInstrumentCostsFewTimeouts(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p proto.Protocol, reply func(string) string) {
		list, replies := "name,query\n", map[string]string{}
		for i := range 30 {
			list += fmt.Sprintf("p%d,AT+P%[1]d?\n", i)
			replies[fmt.Sprintf("AT+P%d?", i)] = reply(fmt.Sprint(i))
		}
		b := newBench(t, p, list, replies)
		before := b.Status().Cycles
		b.change(func() { b.mute = true })
		time.Sleep(time.Minute)
		require.Greater(t, b.Status().Cycles-before, uint64(12))
		require.Equal(t, "unreachable", b.shows("p29"))
		require.ErrorIs(t, b.Status().SourceErr, core.ErrNoReply)

		b.change(func() { b.mute = false })
		time.Sleep(20 * time.Second)
		for i := range 30 {
			require.Equal(t, fmt.Sprint(i), b.shows(fmt.Sprint("p", i)))
		}
	})
}

func TestASlowPointReturnsAfterASilence(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newBench(t, line.SCPI{}, "name,query,every\nslow,A?,1h\nquick,B?,\n", map[string]string{"A?": "1", "B?": "2"})
		b.change(func() { b.mute = true })
		time.Sleep(time.Minute)
		require.Equal(t, "unreachable", b.shows("slow"))
		b.change(func() { b.mute = false })
		time.Sleep(time.Minute)
		require.Equal(t, "1", b.shows("slow"))
	})
}

func TestLateAndLostRepliesGiveNoWrongValue(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p proto.Protocol, reply func(string) string) {
		want := map[string]string{"a": "1", "b": "2", "c": "3"}
		b := newBench(t, p, "name,query\na,AT+A?\nb,AT+B?\nc,AT+C?\n", map[string]string{"AT+A?": reply("1"), "AT+B?": reply("2"), "AT+C?": reply("3")})
		require.NoError(t, b.sim.SetFaults(loopback.Faults{Drop: 0.03, Late: 0.03, Split: 0.1}))
		good := 0
		for range 1000 {
			time.Sleep(300 * time.Millisecond)
			for name, value := range want {
				if got := b.shows(name); got != "unreachable" {
					require.Equal(t, value, got)
					good++
				}
			}
		}
		require.Greater(t, good, 2000)
	})
}

func TestALineTooManyGivesNoWrongValue(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p proto.Protocol, _ func(string) string) {
		if _, isModem := p.(line.AT); isModem {
			return
		}
		replies := map[string]string{"A?": "1", "B?": "2", "C?": "3", "*IDN?": "maker"}
		sim := testrig.Serve(t, loopback.Options{Protocol: p, Handler: func(r loopback.Request) loopback.Response {
			return loopback.Response{Payload: []byte(replies[string(r.Payload)]), Delay: 100 * time.Millisecond}
		}})
		link := testrig.Open(t, sim.Address(), linux.Options{Protocol: p})
		poller := poll.New(poll.Options{Cycles: 30, EveryReading: true})
		defer poller.Close()
		source := query.Instrument{Map: mapOf(t, "name,query\nA?,A?\nB?,B?\nC?,C?\n")}.NewSource(link)
		_, err := poller.Add(link, poll.Config{Every: poll.BackToBack, Source: source})
		require.NoError(t, err)
		time.AfterFunc(5*time.Second, func() { _ = sim.Push(t.Context(), []byte("9")) })
		for _, readings := range poller.Updates(t.Context()) {
			for _, r := range readings {
				require.NoError(t, r.Err)
				require.Equal(t, replies[r.Point.Name], r.Value.String())
			}
		}
		require.NotZero(t, link.Snapshot().Strays)
	})
}

func TestANumberWithAnotherLabelIsInvalid(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newBench(t, line.Plain{}, "name,query,every\nt,T,10s\n", map[string]string{"T": "Boot: 1"})
		for _, step := range [][2]string{{"T=21.5", "21.5"}, {"Firmware: 1.2", "invalid"}, {"7", "invalid"}, {"T = 22", "22"}} {
			b.change(func() { b.replies["T"] = step[0] })
			time.Sleep(30 * time.Second)
			require.Equal(t, step[1], b.shows("t"))
		}
	})
}

func TestALostReplyIsRetried(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		asked := 0
		sim := testrig.Serve(t, loopback.Options{Protocol: line.SCPI{}, Handler: func(r loopback.Request) loopback.Response {
			if string(r.Payload) != "A?" {
				return loopback.Response{}
			}
			asked++
			return loopback.Response{Payload: []byte("1"), Silent: asked == 1}
		}})
		link := testrig.Open(t, sim.Address(), linux.Options{Protocol: line.SCPI{}})
		poller := poll.New(poll.Options{Cycles: 1})
		defer poller.Close()
		_, err := poller.Add(link, poll.Config{Retries: 1, Source: query.Instrument{Map: mapOf(t, "name,query\na,A?\n")}.NewSource(link)})
		require.NoError(t, err)
		var seen []poll.Quality
		for _, readings := range poller.Updates(t.Context()) {
			seen = append(seen, readings[0].Quality)
		}
		require.Equal(t, []poll.Quality{poll.Good}, seen)
	})
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		protocol   proto.Protocol
		list, want string
	}{
		{line.SCPI{}, "name,query\nv,MEAS:VOLT\n", `point "v": query: "MEAS:VOLT" has no question mark`},
		{line.SCPI{}, "name,query,set\nv,V?,V {};*OPC?\n", "set: \"V {};*OPC?\" has a query in it"},
		{line.SCPI{}, "name,query,set\nv,V?,T '{}\n", "no closing '"},
		{line.Plain{}, `name,query` + "\n" + `v,A\x0dB` + "\n", "two commands"},
		{line.Plain{Terminator: ";"}, "name,query\nv,A;B\n", `point "v": query: `},
		{line.Plain{MaxCommand: 8}, "name,query\nv," + strings.Repeat("A", 9) + "\n", "MaxCommand"},
		{line.AT{}, "name,set,type\nv,ATS0={},string\n", "further commands"},
		{modbus.TCP{}, "name,query\nv,V?\n", "must speak SCPI, AT or plain lines"},
		{nil, "name,query\nv,V?\n", "must speak SCPI, AT or plain lines"},
		{line.SCPI{}, "name,address\nv,holding:0\n", "has no queries"},
	} {
		err := query.Instrument{Map: mapOf(t, c.list)}.Check(c.protocol)
		require.ErrorIs(t, err, core.ErrInvalid, c.list)
		require.ErrorContains(t, err, c.want)
	}
	m := mapOf(t, "name,query,multiplier\nv,V?,0.001\n")
	require.NoError(t, poll.Check(line.SCPI{}, poll.Config{Source: query.Instrument{Map: m}.NewSource(nil)}))
	require.ErrorContains(t, poll.Check(modbus.TCP{}, poll.Config{Map: m}), "has queries and no registers")
}
