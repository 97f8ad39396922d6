//go:build linux

package loopback

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Faults are probabilities from 0 to 1, drawn separately for each reply. The
// request has been acted on whatever becomes of its reply.
//
// A fault is left out where no client could tell it from a good reply, so a
// wrong result is always the client's mistake.
type Faults struct {
	Drop       float64 // the reply is lost
	Late       float64 // it comes after [Options.LateBy]
	Duplicate  float64 // it comes twice
	Corrupt    float64 // a bit flips: frame, Modbus RTU and ASCII, M-Bus, or by a [Corrupter]
	Stale      float64 // a false reply to something else comes first: frame, Modbus and M-Bus, or by a [Forger]
	Split      float64 // it comes in two writes
	Disconnect float64 // the connection drops instead
}

var faultNames = []string{"drop", "late", "duplicate", "corrupt", "stale", "split", "disconnect"}

// rates returns the fields in the order of faultNames.
func (f *Faults) rates() []*float64 {
	return []*float64{&f.Drop, &f.Late, &f.Duplicate, &f.Corrupt, &f.Stale, &f.Split, &f.Disconnect}
}

var (
	faultEquals  = regexp.MustCompile(`\s*[=:]\s*`)
	faultPercent = regexp.MustCompile(`\s+%`)
	faultItem    = regexp.MustCompile(`[^\s,;]+`)
)

// ParseFaults parses a list such as "drop=0.01,late=5%". Case and spaces do not
// matter. An empty list, or "none", is no faults.
func ParseFaults(s string) (Faults, error) {
	s = faultPercent.ReplaceAllString(faultEquals.ReplaceAllString(strings.ToLower(s), "="), "%")
	if strings.TrimSpace(s) == "none" {
		return Faults{}, nil
	}
	var f Faults
	given := make([]bool, len(faultNames))
	for _, item := range faultItem.FindAllString(s, -1) {
		name, value, _ := strings.Cut(item, "=")
		if name == "dup" {
			name = "duplicate"
		}
		i := slices.Index(faultNames, name)
		if i < 0 {
			return Faults{}, invalid("fault %q is not one of %s", name, strings.Join(faultNames, ", "))
		}
		rate, ok := parseRate(value)
		if !ok {
			return Faults{}, invalid("fault %q needs a probability from 0 to 1, as in %s=0.01 or %[2]s=1%%", item, name)
		}
		if given[i] {
			return Faults{}, invalid("fault %s is given twice", name)
		}
		*f.rates()[i], given[i] = rate, true
	}
	return f, nil
}

func parseRate(s string) (float64, bool) {
	if number, percent := strings.CutSuffix(s, "%"); percent {
		s = number + "e-2" // exact, where dividing by 100 would round twice
	}
	rate, err := strconv.ParseFloat(s, 64)
	return rate, err == nil && isProbability(rate)
}

func isProbability(p float64) bool { return p >= 0 && p <= 1 }

// String returns the faults in the form that [ParseFaults] reads.
func (f Faults) String() string {
	var items []string
	for i, rate := range f.rates() {
		if *rate != 0 {
			items = append(items, faultNames[i]+"="+strconv.FormatFloat(*rate, 'f', -1, 64))
		}
	}
	if items == nil {
		return "none"
	}
	return strings.Join(items, ",")
}

func (f Faults) check() error {
	for i, rate := range f.rates() {
		if !isProbability(*rate) {
			return invalid("fault %s=%v is not a probability from 0 to 1", faultNames[i], *rate)
		}
	}
	return nil
}

// fate is the faults that one reply suffers.
type fate struct {
	drop, late, duplicate, corrupt, stale, split, disconnect bool
}

func (f *Faults) roll(dice *rand.Rand) fate {
	if f == nil {
		return fate{}
	}
	hit := func(p float64) bool { return dice.Float64() < p }
	return fate{hit(f.Drop), hit(f.Late), hit(f.Duplicate), hit(f.Corrupt), hit(f.Stale), hit(f.Split), hit(f.Disconnect)}
}

// maxWhole is the longest write that is counted on to arrive in one piece: it
// fits one TCP segment on Ethernet, and one buffer of a pty.
const maxWhole = 1400

// misbehave sends a reply, which it may alter, as its fate decrees.
func (c *conn) misbehave(reply []byte, delay time.Duration, f fate) {
	if f.disconnect {
		c.hangUpAfter(delay)
		return
	}
	if f.stale {
		// At once, even if the reply is late: it is harmless only as things stand.
		c.out = c.session.stale(c.out, reply, c.dice)
	}
	if f.drop {
		return
	}
	if f.late {
		delay += c.device.lateBy
	}
	if f.corrupt {
		c.session.corrupt(reply, c.dice)
	}
	cut := 0
	if f.split && len(reply) > 1 {
		cut = 1 + c.dice.IntN(len(reply)-1)
	}
	// Without an id, a copy that the client reads after its next request is that
	// request's reply. So it must arrive in one piece with the original.
	d := &c.device.dialect
	if f.duplicate && !d.unframed && (d.hasID || cut == 0 && len(c.out)+2*len(reply) <= maxWhole) {
		reply = append(reply, reply...)
	}
	if delay <= 0 {
		c.session.answered()
	}
	c.send(reply, cut, delay)
}
