package replies

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// lose sends a command whose reply never comes.
func (w *world) lose(command []byte) {
	w.submit(command, false)
	w.queue = nil
	w.wait()
}

// outage lets so many requests go unanswered.
func (w *world) outage(requests int) {
	for last := w.number + requests; w.number < last; {
		if w.account.State() == Idle {
			w.submit(w.device.commands[w.number%len(w.device.commands)], false)
		}
		w.queue = nil
		w.wait()
	}
}

// working are units for which some fence works.
func working() []*device {
	echoing := textDevice("at with echo", Config{Protocol: line.AT{}}, exception, exception, 0)
	echoing.echoes = true
	return []*device{
		modbusDevice(data, data, data, false),
		modbusDevice(data, data, silence, false),
		modbusDevice(exception, exception, exception, true),
		modbusDevice(data, fixed, exception, false),
		modbusDevice(silence, silence, exception, false),
		textDevice("scpi", Config{Protocol: line.SCPI{}}, data, silence, 0),
		textDevice("at", Config{Protocol: line.AT{}}, data, data, 2),
		textDevice("plain with a fence", Config{Protocol: line.Plain{}, Fence: "ID"}, data, data, 0),
		echoing,
	}
}

// The walk allows the rule of time for a unit that has yet to answer two fences. It
// should not come to that.
func TestOneLossIsNeverForgivenWhereAFenceWorks(t *testing.T) {
	for _, d := range working() {
		w := newWorld(d)
		for range 3 {
			require.True(t, calm(w, d.served), d.name)
			w.lose(d.served)
		}
		require.True(t, calm(w, d.served), d.name)
		require.False(t, w.gaveUp, d.name)
	}
}

// These go further than the walk can: the list fills, and its runs are merged.
func TestServiceResumesAfterALongOutage(t *testing.T) {
	for _, d := range devices() {
		for _, requests := range []int{7, 40, 1000} {
			for _, warm := range []bool{false, true} {
				w := newWorld(d)
				if warm {
					warmUp(w)
				}
				w.outage(requests)
				require.LessOrEqual(t, len(w.runs()), maxRuns)
				// At worst it takes two more fences for each that was lost.
				for last := w.number + 2*requests + calmRequests; !calm(w, d.served); {
					require.Less(t, w.number, last, "%s after %d, warm: %t", d.name, requests, warm)
				}
				require.Empty(t, w.violated, d.name)
			}
		}
	}
}

func TestTwoShapesEndAnyOutageAtOnce(t *testing.T) {
	for _, d := range []*device{modbusDevice(data, data, exception, false), textDevice("scpi", Config{Protocol: line.SCPI{}}, data, data, 0)} {
		w := newWorld(d)
		warmUp(w)
		w.outage(10_000)
		before := w.number
		require.True(t, calm(w, d.served), d.name)
		require.LessOrEqual(t, w.number-before, 5, d.name)
		require.False(t, w.gaveUp, d.name)
	}
}

// TestLongBacklogGivesNoWrongReply is an outage in which nothing is lost.
func TestLongBacklogGivesNoWrongReply(t *testing.T) {
	for _, d := range devices() {
		w := newWorld(d)
		for w.number < 300 {
			if w.account.State() == Idle {
				w.submit(d.commands[w.number%len(d.commands)], w.number%50 == 0)
			} else {
				w.wait()
			}
		}
		// One reply comes in each wait, so a command is always there to be given it.
		for len(w.queue) > 0 && w.number < 1000 {
			if w.account.State() == Idle {
				w.submit(d.served, false)
			}
			w.answer()
			if w.account.State() == OnWire || w.account.State() == Held {
				w.wait()
			}
		}
		require.Empty(t, w.violated, d.name)
	}
}

func TestNoteCarriesAnIncidentThroughProcessesOfOneCommand(t *testing.T) {
	for _, d := range devices() {
		w := newWorld(d)
		w.lose(d.served)
		for processes := 0; !w.served; processes++ {
			require.Less(t, processes, calmRequests, d.name)
			note := w.account.Note()
			w.account = NewBook(d.config).NewAccount()
			if note != nil {
				require.NoError(t, w.account.Restore(note))
			}
			w.submit(d.served, false)
			for w.command != nil || w.account.State() == OnWire {
				w.step(d.served)
			}
			require.Empty(t, w.violated, d.name)
		}
	}
}

func TestNoteThatCannotBeAnAccountsIsRefused(t *testing.T) {
	for _, note := range []string{``, `{}`, `{"Runs":[{"Count":0}],"Next":1}`, `{"Runs":[{"Count":1,"Last":1}],"Next":1}`} {
		a := NewBook(Config{Protocol: line.Plain{}}).NewAccount()
		require.Error(t, a.Restore([]byte(note)), note)
		require.False(t, a.InDoubt())
	}
}

func TestRestOfACutReplyStrikesOutNothing(t *testing.T) {
	w := newWorld(textDevice("plain", Config{Protocol: line.Plain{}}, data, data, 0))
	w.lose(w.device.served)
	w.account.InputLost(0)
	w.receive(&proto.Message{Kind: proto.Reply, Payload: []byte("tail")})
	require.Zero(t, w.account.TakeLate())
}
