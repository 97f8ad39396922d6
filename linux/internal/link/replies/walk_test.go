package replies

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

var (
	faults   = flag.Int("faults", 2, "how many drops and delays the walk puts in each history")
	requests = flag.Int("requests", 4, "how many requests each history has before the unit is well")
)

// calmRequests is how many requests a unit that is well again may be sent before a
// command has its reply.
const calmRequests = 80

// treatment is what a unit does with a kind of request.
type treatment string

const (
	data      treatment = "data"
	exception treatment = "exception"
	silence   treatment = "silence"
	fixed     treatment = "fixed" // data of one length, whatever was asked for
)

var (
	readFour = []byte{3, 0, 10, 0, 4}
	readOdd  = []byte{3, 0, 20, 0, 4} // which a unit may refuse or ignore
	readOne  = []byte{3, 0, 30, 0, 1}
	writeOne = []byte{6, 0, 40, 0, 7}
)

// modbusDevice treats the read at 20, other reads of function 3, and reads of function 4
// each in its own way.
func modbusDevice(odd, part, other treatment, converter bool) *device {
	d := &device{
		name:     fmt.Sprintf("modbus/read=%s,part=%s,other=%s,converter=%t", odd, part, other, converter),
		config:   Config{Protocol: modbus.RTU{}, Holds: true},
		commands: [][]byte{readFour, readOdd, readOne, writeOne},
		served:   readFour,
	}
	if odd == data {
		d.commands = slices.Delete(d.commands, 1, 2)
	}
	d.answer = func(request []byte) []byte {
		t := part
		switch {
		case bytes.Equal(request, writeOne):
			return request
		case bytes.Equal(request, readOdd):
			t = odd
		case bytes.Equal(request, readFour), bytes.Equal(request, readOne):
			t = data
		case request[0] == 4:
			t = other
		}
		size := 2 * request[4]
		switch t {
		case silence:
			return nil
		case exception:
			return []byte{request[0] | 0x80, 2}
		case fixed:
			size = 8
		}
		return append([]byte{request[0], size}, make([]byte, size)...)
	}
	if converter {
		d.config = Config{Protocol: modbus.TCP{}, IDs: true}
		d.report = func(request []byte) []byte { return []byte{request[0] | 0x80, 11} }
	}
	return d
}

// textDevice gives every command the same reply, which is the hardest to tell from a
// constant answer. One of the commands is the first fence itself.
func textDevice(name string, c Config, first, second treatment, greeting int) *device {
	c.Holds = true
	queries := append(slices.Clone(NewBook(c).queries), "none", "none")
	d := &device{
		name:     fmt.Sprintf("%s/first=%s,second=%s,greeting=%d", name, first, second, greeting),
		config:   c,
		commands: [][]byte{[]byte("AT+A?"), []byte("AT+BAD?"), []byte(queries[0])},
		served:   []byte("AT+A?"),
		greeting: greeting,
	}
	d.answer = func(request []byte) []byte {
		t, reply := data, "0\nOK"
		switch string(request) {
		case queries[0]:
			t, reply = first, "first\nOK"
		case queries[1]:
			t, reply = second, "second\nOK"
		case "AT+BAD?":
			t = exception
		}
		return map[treatment][]byte{data: []byte(reply), exception: []byte("ERROR")}[t]
	}
	return d
}

func devices() (all []*device) {
	ways := []treatment{data, exception, silence}
	for _, odd := range ways {
		for _, part := range append(ways, fixed) {
			for _, other := range ways {
				all = append(all, modbusDevice(odd, part, other, false), modbusDevice(odd, part, other, true))
			}
		}
	}
	for _, greeting := range []int{0, 2} {
		for _, first := range ways {
			for _, second := range ways {
				all = append(all, textDevice("at", Config{Protocol: line.AT{}}, first, second, greeting))
				if first != exception && second != exception { // an instrument refuses in silence
					all = append(all, textDevice("scpi", Config{Protocol: line.SCPI{}}, first, second, greeting))
				}
			}
		}
		echoing := textDevice("at with echo", Config{Protocol: line.AT{}}, exception, exception, greeting)
		echoing.echoes = true
		all = append(all, echoing,
			textDevice("plain", Config{Protocol: line.Plain{}}, data, data, greeting),
			textDevice("plain with a fence", Config{Protocol: line.Plain{}, Fence: "ID"}, data, data, greeting))
	}
	return all
}

// TestWalk tries every history in which a unit drops and delays its replies a few times.
// At each point it also lets the unit be well, and service must then resume.
func TestWalk(t *testing.T) {
	for _, d := range devices() {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			for _, warm := range []bool{false, true} {
				if walkFrom(d, warm, nil).found != nil {
					w := walkFrom(d, warm, []string{}).found // again, to keep the trace
					t.Fatalf("%s after:\n%s", w.violated, strings.Join(w.trace, "\n"))
				}
			}
		})
	}
}

func walkFrom(d *device, warm bool, trace []string) *walker {
	w := newWorld(d)
	w.trace = trace
	if warm {
		warmUp(w)
	}
	k := &walker{seen: map[uint64]budget{}}
	k.walk(w, budget{*faults, *requests})
	return k
}

// warmUp takes a world through incidents that show it the unit's fences.
func warmUp(w *world) {
	for _, command := range w.device.commands {
		calm(w, w.device.served)
		w.submit(command, false)
		w.queue = nil
		w.wait()
		calm(w, command)
	}
	calm(w, w.device.served)
	w.gaveUp = false
}

type budget struct{ faults, requests int }

type walker struct {
	seen  map[uint64]budget
	found *world // the first that breaks a rule
}

func (k *walker) walk(w *world, b budget) {
	k.check(w)
	key := w.key()
	before, seen := k.seen[key]
	if seen && before.faults >= b.faults && before.requests >= b.requests {
		return
	}
	k.seen[key] = b
	a := &w.account
	if !seen && a.State() == Idle {
		well := w.clone()
		if !calm(well, w.device.served) && well.violated == "" {
			well.violated = "service did not resume"
		}
		k.check(well)
	}

	try := func(cost budget, step func(*world)) {
		if k.found == nil && cost.faults <= b.faults && cost.requests <= b.requests {
			next := w.clone()
			step(next)
			k.walk(next, budget{b.faults - cost.faults, b.requests - cost.requests})
		}
	}
	delay := min(len(w.queue), 1) // time that passes with a reply due is a fault
	if len(w.queue) > 0 {
		try(budget{}, (*world).answer)
		try(budget{faults: 1}, (*world).drop)
	}
	switch a.State() {
	case OnWire:
		try(budget{faults: delay}, (*world).wait)
		if w.device.report != nil {
			try(budget{faults: delay}, (*world).report)
		}
	case Idle:
		for _, command := range w.device.commands {
			try(budget{requests: 1}, func(w *world) { w.submit(command, false) })
		}
		if a.InDoubt() {
			try(budget{faults: 1, requests: 1}, func(w *world) { w.submit(w.device.served, true) })
		}
	default:
		try(budget{}, (*world).wait)
	}
}

func (k *walker) check(w *world) {
	if inDoubt := w.account.book.Counts.InDoubt; w.violated == "" && (inDoubt == 1) != w.account.InDoubt() {
		w.violated = fmt.Sprintf("%d accounts are counted as in doubt", inDoubt)
	}
	if w.violated != "" && k.found == nil {
		k.found = w
	}
}

// calm lets the unit answer at once, and reports whether a command gets its reply.
func calm(w *world, command []byte) bool {
	w.note("calm")
	w.command, w.served = nil, false
	for last := w.number + calmRequests; !w.served && w.violated == ""; {
		if w.number >= last && len(w.queue) == 0 && w.account.State() == Idle {
			return false
		}
		w.step(command)
	}
	return w.served
}

// step does what comes next while the unit is well.
func (w *world) step(command []byte) {
	switch {
	case len(w.queue) > 0:
		w.answer()
	case w.account.State() != Idle:
		w.wait()
	default:
		w.submit(command, false)
	}
}
