//go:build linux

package p1sim

import (
	"fmt"
	"math"
	"time"

	"github.com/devsdk/devsdk/proto/p1"
)

const (
	// gasEvery is far more often than a real gas meter reports, so that a short run sees it rise.
	gasEvery = 10 * time.Second

	gasFlow = 0.72 // m³/h
	voltage = 230.4

	// lifetime is when the totals start again, in seconds, so that they fit their digits.
	lifetime = 10 * 365 * 24 * 60 * 60

	baseLoad  = 1.2 // kW
	swing     = 0.6 // kW, above and below that
	swingTime = 60  // s
)

// winter is the meter's time zone all year.
var winter = time.FixedZone("", 60*60)

// telegramAt returns what the meter sends at a time.
func telegramAt(now time.Time) []byte {
	captured := now.Truncate(gasEvery)
	power, energy := loadAt(now)
	text := fmt.Appendf(nil, "/SIM5\\2DEVSDK\r\n\r\n"+
		"1-3:0.2.8(50)\r\n"+
		"0-0:1.0.0(%s)\r\n"+
		"0-0:96.1.1(%X)\r\n"+
		"1-0:1.8.1(002468.135*kWh)\r\n"+
		"1-0:1.8.2(%010.3f*kWh)\r\n"+
		"1-0:2.8.1(000321.004*kWh)\r\n"+
		"1-0:2.8.2(000876.250*kWh)\r\n"+
		"0-0:96.14.0(0002)\r\n"+
		"1-0:1.7.0(%06.3f*kW)\r\n"+
		"1-0:2.7.0(00.000*kW)\r\n"+
		"0-0:96.7.21(00003)\r\n"+
		"0-0:96.7.9(00001)\r\n"+
		"1-0:99.97.0(1)(0-0:96.7.19)(240214061530W)(0000000420*s)\r\n"+
		"1-0:32.32.0(00002)\r\n"+
		"1-0:32.36.0(00000)\r\n"+
		"0-0:96.13.0()\r\n"+
		"1-0:32.7.0(%05.1f*V)\r\n"+
		"1-0:31.7.0(%03.0f*A)\r\n"+
		"1-0:21.7.0(%06.3f*kW)\r\n"+
		"1-0:22.7.0(00.000*kW)\r\n"+
		"0-1:24.1.0(003)\r\n"+
		"0-1:96.1.0(%X)\r\n"+
		"0-1:24.2.1(%s)(%09.3f*m3)\r\n"+
		"!",
		stamp(now), "E0001SIM00000001", energy, power, voltage, 1000*power/voltage, power,
		"G0001SIM00000002", stamp(captured), gasFlow*secondsAt(captured)/3600)
	return fmt.Appendf(text, "%04X\r\n", p1.Checksum(text))
}

// loadAt returns a power that swings slowly, and its integral.
func loadAt(t time.Time) (kW, kWh float64) {
	const pace = 2 * math.Pi / swingTime
	s := secondsAt(t)
	return baseLoad + swing*math.Cos(pace*s), (baseLoad*s + swing*math.Sin(pace*s)/pace) / 3600
}

// secondsAt returns how long the meter has been counting. Going by the clock makes its totals go
// on rising after a restart.
func secondsAt(t time.Time) float64 { return float64(t.Unix() % lifetime) }

func stamp(t time.Time) string { return t.In(winter).Format("060102150405") + "W" }
