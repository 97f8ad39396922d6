package modbus_test

import (
	"bytes"
	"encoding/hex"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

type framing struct {
	name     string
	protocol proto.Protocol
	frame    func(unit uint8, pdu []byte) []byte
}

var (
	overTCP   = framing{"tcp", modbus.TCP{}, func(u uint8, pdu []byte) []byte { return mbwire.AppendMBAP(nil, 0, u, pdu) }}
	overRTU   = framing{"rtu", modbus.RTU{}, func(u uint8, pdu []byte) []byte { return mbwire.AppendRTU(nil, u, pdu) }}
	overASCII = framing{"ascii", modbus.ASCII{}, func(u uint8, pdu []byte) []byte { return mbwire.AppendASCII(nil, u, pdu) }}
	framings  = []framing{overTCP, overRTU, overASCII}
)

// wire owes one request, or none.
type wire struct {
	owed    *proto.Request
	anyUnit bool // the wrong-unit quirk
	silent  bool
}

func (w *wire) Owed(unit uint8) *proto.Request {
	if w.owed != nil && (w.anyUnit || unit == w.owed.Unit) {
		return w.owed
	}
	return nil
}

func (w *wire) Silent() bool { return w.silent }

// stream feeds a codec as the driver does, and holds it to Decode's contract.
type stream struct {
	wire
	t          require.TestingT
	codec      proto.Codec
	maxMessage int

	pending  []byte
	noise    int             // bytes
	messages []proto.Message // all but noise
}

// newStream returns a stream on which request, unless nil, is owed by unit.
func newStream(t require.TestingT, f framing, unit uint8, request []byte) *stream {
	traits, err := f.protocol.Traits(proto.Medium{})
	require.NoError(t, err)
	s := &stream{t: t, codec: f.protocol.NewCodec(), maxMessage: traits.MaxMessage}
	if request != nil {
		s.owed = &proto.Request{Unit: unit, Payload: request}
	}
	return s
}

func (s *stream) feed(chunks ...[]byte) {
	for _, chunk := range chunks {
		s.pending, s.silent = append(s.pending, chunk...), false
		s.decode()
	}
}

func (s *stream) trickle(b []byte) {
	for i := range b {
		s.feed(b[i : i+1])
	}
}

func (s *stream) pause() {
	s.silent = true
	s.decode()
}

func (s *stream) decode() {
	before := bytes.Clone(s.pending)
	for len(s.pending) > 0 {
		var m proto.Message
		n := s.codec.Decode(s.pending, &s.wire, &m)
		s.pending, before = s.pending[n:], before[n:]
		if !bytes.Equal(before, s.pending) {
			require.Fail(s.t, "Decode changed bytes that it did not use")
		}
		switch {
		case n == 0:
			require.LessOrEqual(s.t, len(s.pending), s.maxMessage, "Decode waits on too much")
			return
		case m.Kind == proto.Noise:
			s.noise += n
		default:
			s.messages = append(s.messages, m)
		}
	}
}

// answers returns the replies that would complete the owed request.
func (s *stream) answers() (pdus [][]byte) {
	for _, m := range s.messages {
		m.Payload = bytes.Clone(m.Payload) // which Verify may rewrite
		if r := s.Owed(m.Unit); r != nil && m.Kind != proto.Fatal && s.codec.Verify(r, &m) == nil {
			pdus = append(pdus, m.Payload)
		}
	}
	return pdus
}

// The examples of the Modbus Application Protocol specification, by function.
var examples = map[int]struct{ request, reply []byte }{
	1:  {unhex("01 0013 0013"), unhex("01 03 CD6B05")},
	2:  {unhex("02 00C4 0016"), unhex("02 03 ACDB35")},
	3:  {unhex("03 006B 0003"), unhex("03 06 022B 0000 0064")},
	4:  {unhex("04 0008 0001"), unhex("04 02 000A")},
	5:  {unhex("05 00AC FF00"), unhex("05 00AC FF00")},
	6:  {unhex("06 0001 0003"), unhex("06 0001 0003")},
	15: {unhex("0F 0013 000A 02 CD01"), unhex("0F 0013 000A")},
	16: {unhex("10 0001 0002 04 000A 0102"), unhex("10 0001 0002")},
	22: {unhex("16 0004 00F2 0025"), unhex("16 0004 00F2 0025")},
	23: {unhex("17 0003 0006 000E 0003 06 00FF 00FF 00FF"), unhex("17 0C 00FE 0ACD 0001 0003 000D 00FF")},
	43: {unhex("2B 0E 01 00"), []byte("\x2B\x0E\x01\x01\x00\x00\x03" +
		"\x00\x16Company identification" + "\x01\x0FProduct code XX" + "\x02\x05V2.11")},
}
