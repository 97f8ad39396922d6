//go:build linux

package query_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/points/query"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

const supplyList = `name,query,set,type,multiplier,unit,min,max
volts,V?,V {},,0.001,V,0,30
steps,S?,S {},int,0.25,,,
thirds,T?,T {},,3,,,
free,F?,F {},,,,,
on,O?,O {},bool,,,,
title,D?,"D ""{}""",string,,,,
mode,M?,M {},string,,,,
key,,K {},,,,,
`

const noError = `+0,"No error"`

// newSupply remembers what it is set to, but for 666, which it refuses.
func newSupply(t *testing.T) *bench {
	b := newBench(t, line.SCPI{}, supplyList, map[string]string{
		"V?": "0", "S?": "0", "T?": "0", "F?": "0", "O?": "0", "D?": `""`, "M?": "VOLT", "SYST:ERR?": noError,
	})
	b.change(func() {
		b.react = func(command string) {
			switch name, value, sets := strings.Cut(command, " "); {
			case value == "666":
				b.replies["SYST:ERR?"] = `-222,"Data out of range"`
			case sets:
				b.replies[name+"?"] = value
			case command == "SYST:ERR?":
				b.replies[command] = noError
			}
		}
	})
	return b
}

func TestAWriteIsSentOnceAndReadBack(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newSupply(t)
		for _, c := range [][3]string{
			{"volts", "12.3456", "V 12345.6"}, {"steps", "-0.75", "S -3"}, {"thirds", "1.5", "T 0.5"}, {"free", "1e-9", "F 0.000000001"},
			{"free", "1.23456789012345678901e22", "F 12345678901234567890100"}, {"on", "on", "O 1"},
			{"title", "Pump 3, why?", `D "Pump 3, why?"`}, {"mode", "CURR:DC", "M CURR:DC"},
		} {
			result, err := b.write(c[0], c[1])
			require.NoError(t, err, c)
			require.Equal(t, poll.WriteVerified, result.Outcome)
			require.Equal(t, 1, b.count(c[2]), c)
		}
		result, err := b.write("key", "7")
		require.NoError(t, err)
		require.Equal(t, poll.WriteUnknown, result.Outcome)
	})
}

func TestWhatCannotBeWrittenIsNotSent(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newSupply(t)
		for name, values := range map[string][]string{
			"volts": {"30.001"}, "steps": {"0.3"}, "free": {"9.9e37", "1e-300"},
			"title": {`a";*RST;D "b`, "a;b", "it's", "a\n*RST", "a\r", "a\x00", `a\`, "Ċ", strings.Repeat("a", 257)},
			"mode":  {"", "A;*RST", "A B", "A,B", "A?", "#15", `"`},
		} {
			for _, value := range values {
				result, err := b.write(name, value)
				require.ErrorIs(t, err, core.ErrInvalid, value)
				require.Equal(t, poll.WriteNotSent, result.Outcome)
			}
		}
		for _, prefix := range []string{"V ", "S ", "T ", "F ", "D ", "M ", "SYST:ERR?"} {
			require.Zero(t, b.count(prefix), prefix)
		}
		fallback := poll.Assignment{Point: "mode", Value: points.TextValue("A"), Fallback: points.TextValue("A;B")}
		require.ErrorContains(t, b.CheckChange(poll.Change{Set: []poll.Assignment{fallback}}), "its fallback")
	})
}

func TestRoundIfChangedAndUnlock(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newSupply(t)
		for range 2 {
			results, err := b.WriteChange(t.Context(), poll.Change{
				Set:    []poll.Assignment{{Point: "steps", Value: points.FloatValue(0.3), Round: true, IfChanged: true}},
				Unlock: []poll.Assignment{{Point: "key", Value: points.IntValue(1234)}},
			})
			require.NoError(t, err)
			require.Equal(t, "0.25", results[0].Value.String())
		}
		require.Equal(t, 1, b.count("K 1234"))
		require.Equal(t, 1, b.count("S 1"))
	})
}

func TestTheErrorQueue(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newSupply(t)
		result, err := b.write("free", "666")
		require.ErrorAs(t, err, new(*line.SCPIError))
		require.NotErrorIs(t, err, core.ErrInvalid)
		require.Equal(t, poll.Result{Outcome: poll.WriteRefused, Value: points.IntValue(0)}, result)

		b.change(func() { b.replies["SYST:ERR?"] = `-113,"Undefined header"` })
		_, err = b.write("key", "1")
		require.NoError(t, err, "an older entry is not the write's")

		b.change(func() { b.mute = true })
		result, err = b.write("free", "2")
		require.Equal(t, poll.WriteNotSent, result.Outcome)
		require.NotErrorIs(t, err, core.ErrInvalid, "it may work later")
		require.Zero(t, b.count("F 2"))
	})
}

func TestAnInstrumentWithNoErrorQueue(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newBench(t, line.SCPI{}, "name,query,set\nv,V?,V {}\n", map[string]string{"V?": "5"})
		for range 5 {
			_, err := b.write("v", "5")
			require.NoError(t, err)
		}
		require.Equal(t, 5, b.count("V 5"))
		require.Equal(t, 2, b.count("SYST:ERR?"))
	})
}

func TestAWriteThatIsLimitedIsNotRefused(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newSupply(t)
		b.change(func() {
			react := b.react
			b.react = func(command string) {
				react(command)
				if command == "F 666" {
					b.replies["F?"] = "20"
				}
			}
		})
		result, err := b.write("free", "666")
		require.Equal(t, poll.Result{Outcome: poll.WriteUnknown, Value: points.IntValue(20)}, result)
		require.ErrorAs(t, err, new(*line.SCPIError))
	})
}

func TestAWriteThatNothingAcknowledgesMayBeLost(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p proto.Protocol, _ func(string) string) {
		if _, isModem := p.(line.AT); isModem {
			return
		}
		b := newBench(t, p, "name,query,set\nv,V?,V {}\nkey,,K {}\n", map[string]string{"V?": "5"})
		result, err := b.write("v", "6")
		require.Equal(t, poll.Result{Outcome: poll.WriteUnknown, Value: points.IntValue(5)}, result)
		require.ErrorIs(t, err, poll.ErrUnacknowledged)

		key := []poll.Assignment{{Point: "key", Value: points.IntValue(1)}}
		_, err = b.WriteChange(t.Context(), poll.Change{Set: key, Unlock: key})
		require.NoError(t, err)
	})
}

func TestABrokenErrorQueueStopsNoWrite(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newBench(t, line.SCPI{}, "name,query,set\nv,V?,V {}\n", map[string]string{"V?": "5", "SYST:ERR?": "1"})
		_, err := b.write("v", "5")
		require.NoError(t, err, "it is never empty")

		time.Sleep(10 * time.Minute)
		b.change(func() { delete(b.replies, "SYST:ERR?") })
		for range 3 {
			time.Sleep(5 * time.Second)
			_, err = b.write("v", "5")
		}
		require.NoError(t, err, "it is no longer answered")
	})
}

func TestAModemRefusesAWrite(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newBench(t, line.AT{}, "name,query,set\nv,AT+V?,AT+V={}\n", map[string]string{"AT+V?": "+V: 1\nOK", "AT+V=1": "OK", "AT+V=2": "ERROR"})
		_, err := b.write("v", "1")
		require.NoError(t, err)
		result, err := b.write("v", "2")
		require.ErrorAs(t, err, new(*line.ATError))
		require.Equal(t, poll.WriteRefused, result.Outcome)
	})
}

func TestPlainWrites(t *testing.T) {
	const list = "name,query,set\nv,V,V={}\n"
	t.Run("answered", func(t *testing.T) {
		testrig.OnVirtualTime(t, func(t *testing.T) {
			b := newBench(t, line.Plain{}, list, map[string]string{"V": "1", "V=2": "2", "V=3": "ERR 7"})
			result, _ := b.write("v", "2")
			require.Equal(t, poll.Result{Outcome: poll.WriteDiffers, Value: points.IntValue(1)}, result, "the answer is no read-back")
			result, _ = b.write("v", "3")
			require.Equal(t, poll.WriteRefused, result.Outcome)
		})
	})
	t.Run("unanswered", func(t *testing.T) {
		testrig.OnVirtualTime(t, func(t *testing.T) {
			b := newBench(t, line.Plain{}, list, map[string]string{"V": "1"})
			for range 2 {
				_, err := b.write("v", "1")
				require.NoError(t, err)
			}
			require.Equal(t, 2, b.count("V=1"))
		})
	})
	for _, delay := range []time.Duration{1500 * time.Millisecond, 2500 * time.Millisecond} {
		t.Run("answered after "+delay.String(), func(t *testing.T) {
			testrig.OnVirtualTime(t, func(t *testing.T) {
				sim := testrig.Serve(t, loopback.Options{Protocol: line.Plain{}, Handler: func(r loopback.Request) loopback.Response {
					if string(r.Payload) == "V" {
						return loopback.Response{Payload: []byte("1")}
					}
					return loopback.Response{Payload: []byte("2"), Delay: delay}
				}})
				link := testrig.Open(t, sim.Address(), linux.Options{Protocol: line.Plain{}})
				c := poll.Config{Source: query.Instrument{Map: mapOf(t, list)}.NewSource(link)}
				for range 3 {
					result, _ := poll.Write(t.Context(), link, c, "v", points.IntValue(2))
					require.NotEqual(t, poll.WriteVerified, result.Outcome, "the answer is no read-back")
				}
			})
		})
	}
}
