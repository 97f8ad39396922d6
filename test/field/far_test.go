//go:build linux

package field

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

// request is one that the far end has read.
type request struct {
	id      string
	unit    uint8
	payload string
}

// readRequest reads a line, or a Modbus request of five bytes. Every read is one of
// those, and so is the write of one register.
func (d dialect) readRequest(from io.Reader) (request, error) {
	if !d.units {
		return d.readLine(from)
	}
	frame := make([]byte, len(d.request(strings.Repeat(" ", d.idSize), 1, "12345")))
	if _, err := io.ReadFull(from, frame); err != nil {
		return request{}, err
	}
	id, inner := string(frame[:d.idSize]), frame
	switch {
	case d.idSize > 0:
		inner = frame[len(frame)-6:]
	case len(frame) > len(rtuFrame("", 1, "12345")):
		var err error
		inner, err = hex.DecodeString(string(frame[1:13]))
		if err != nil {
			return request{}, err
		}
	}
	return request{id, inner[0], string(inner[1:6])}, nil
}

func (d dialect) readLine(from io.Reader) (request, error) {
	terminator := d.request("", 0, "")
	var text []byte
	for !strings.HasSuffix(string(text), terminator) {
		text = append(text, 0)
		if _, err := io.ReadFull(from, text[len(text)-1:]); err != nil {
			return request{}, err
		}
	}
	return request{payload: strings.TrimSuffix(string(text), terminator)}, nil
}

// constantAnswers are those of the queries that can be fences.
var constantAnswers = map[string]string{
	"*IDN?": "ACME,4,0,1.0", "SYST:VERS?": "1999.0",
	"ATS3?": "013\nOK", "ATS4?": "010\nOK",
	plainFence: "scale 7",
}

// fenceAnswer returns what a real device answers to a request that can be a fence. On
// Modbus that is any read, and its data is that of no point.
func (d dialect) fenceAnswer(payload string) (answer string, isFence bool) {
	if !d.units {
		answer, isFence = constantAnswers[payload]
		return answer, isFence
	}
	count := int(binary.BigEndian.Uint16([]byte(payload[3:])))
	switch payload[0] {
	case 1, 2:
		count = (count + 7) / 8
	case 3, 4:
		count *= 2
	default:
		return "", false
	}
	return string([]byte{payload[0], byte(count)}) + strings.Repeat("\xee", count), true
}

func (b *bench) nextRequest() request {
	b.Helper()
	r, err := b.readRequest(b.far)
	require.NoError(b, err)
	return r
}

// fenceReply returns the bytes of the reply to r, which must be a fence.
func (b *bench) fenceReply(r request) string {
	b.Helper()
	answer, isFence := b.fenceAnswer(r.payload)
	require.True(b, isFence, "%q is not a fence", r.payload)
	return b.reply(r.id, r.unit, answer)
}

// fenceHeard checks that the next request is a fence, and returns the bytes of its reply.
func (c *call) fenceHeard() string {
	c.Helper()
	r := c.nextRequest()
	require.NotEqual(c, c.payload, r.payload, "the command came with no fence before it")
	return c.fenceReply(r)
}

// mostFences is more than any command should wait for when each is answered.
const mostFences = 8

// pastFences answers fences until c comes, and returns c's id if it has one.
func (c *call) pastFences() (id string) {
	c.Helper()
	for range mostFences {
		r := c.nextRequest()
		if r.payload == c.payload && r.unit == c.unit {
			return r.id
		}
		c.send(c.fenceReply(r))
	}
	require.FailNow(c, "fences keep coming, though each is answered")
	return ""
}

// heardAfterFences is heard for a command that may have to wait for fences.
func (c *call) heardAfterFences() string {
	c.Helper()
	return c.reply(c.pastFences(), c.unit, c.answer(c.point))
}

// readACoil shows the driver that the adapter has no echo, so that it makes no read of
// its own before a write.
func (b *bench) readACoil() {
	b.Helper()
	c := b.submit(1, "\x01"+words(0, 1))
	b.send(b.reply(b.hear(1, c.payload), 1, "\x01\x01\x00"))
	c.gives("\x01\x01\x00")
}

// servedAfterFences is served for a command that may have to wait for fences.
func (c *call) servedAfterFences() {
	c.Helper()
	c.send(c.heardAfterFences())
	c.right()
}

// servedPastALateReply is served for a command that was queued as a late reply came.
// Modbus TCP holds no unit, so there a fence may have left first.
func (c *call) servedPastALateReply() {
	c.Helper()
	if c.fencedDespiteIDs() {
		c.servedAfterFences()
	} else {
		c.served()
	}
}

// servedAfterALoss reads p from a unit that owes one reply, which never comes. No
// request goes unanswered meanwhile, so nothing counts against the unit or the link.
func (b *bench) servedAfterALoss(p point) {
	b.Helper()
	switch {
	case b.namesCommands:
		b.ask(p).served()
	case b.lacksFences:
		b.servedAfterLosses(p)
	default:
		b.ask(p).servedAfterFences()
	}
}

// servedAfterLosses is servedAfterALoss for any number of them, or for a link without
// fences. A command may then be sent while its reply could be an owed one. It fails as
// doubtful at its timeout, and another is tried.
func (b *bench) servedAfterLosses(p point) {
	b.Helper()
	if b.namesCommands {
		b.ask(p).served()
		return
	}
	const mostDoubtful = 2
	for range mostDoubtful + 1 {
		e := b.converse(p, b.properReply(p))
		if !errors.Is(e.Err, core.ErrDoubtful) {
			require.NoError(b, e.Err)
			require.Equal(b, b.answer(p), string(e.Payload))
			return
		}
	}
	require.FailNow(b, "every request is answered, and replies stay doubtful")
}

// outlives has the device send a late reply before its answer to the next request. No
// command may be given that, and service must resume.
func (b *bench) outlives(owed string, options ...option) {
	b.Helper()
	e := b.converse(pointB, func(r request) string {
		reply := b.properReply(pointB)(r)
		if owed != "" {
			reply = stamped(owed, r) + reply
		}
		owed = ""
		return reply
	}, options...)
	if b.lacksFences && errors.Is(e.Err, core.ErrDoubtful) {
		b.servedAfterLosses(pointB)
	} else {
		require.Equal(b, b.answer(pointB), string(e.Payload), "%v", e.Err)
	}
	b.ask(pointC).served()
}

// properReply returns the part of a healthy device, which is asked for p or sent a fence.
func (b *bench) properReply(p point) func(request) string {
	return func(r request) string {
		if r.payload == b.question(p) {
			return b.reply(r.id, r.unit, b.answer(p))
		}
		return b.fenceReply(r)
	}
}

// mostRequests is more than one command should cause, whatever the device does.
const mostRequests = 50

// converse asks for p with a brief timeout, and returns how that ends. Until then the
// device sends what play returns for each request.
//
// The driver is stopped after each write until the device has had its say, and it reads
// all its input before it judges a timeout. So no reply is late, however busy the machine.
func (b *bench) converse(p point, play func(request) string, options ...option) core.Event {
	b.Helper()
	turns := make(chan struct{})
	b.turns.Store(&turns)
	defer close(turns)
	defer b.turns.Store(nil)

	c := b.ask(p, append([]option{within(brief), deadline(testrig.Patience)}, options...)...)
	for requests := 0; ; requests++ {
		require.Less(b, requests, mostRequests, "the driver keeps sending fences")
		select {
		case e := <-c.events:
			return e
		case <-b.wrote:
			if reply := play(b.nextRequest()); reply != "" {
				b.send(reply)
			}
			turns <- struct{}{}
		}
	}
}

// tap is the driver's Tap. During converse it waits for the device after each write.
func (b *bench) tap(_ *linux.Device, what linux.Traffic, _ []byte) {
	turns := b.turns.Load()
	if turns == nil || what != linux.Sent {
		return
	}
	select {
	case b.wrote <- struct{}{}:
		<-*turns
	case <-*turns: // the conversation is over
	}
}

// missed has a read of p time out, whether the device is sent that or a fence for it.
func (b *bench) missed(p point, options ...option) request {
	b.Helper()
	c := b.ask(p, append(options, within(brief))...)
	r := b.nextRequest()
	e := c.ends(core.TimedOut, core.ErrNoReply)
	require.Equal(b, r.payload == c.payload, e.MaybeSent)
	return r
}
