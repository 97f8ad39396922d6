//go:build linux

package loopback_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/prototest"
)

// Both sides of a readout in IEC 62056-21 mode C, at a fixed baud rate. The
// sign-on gets a line that identifies the meter. Its acknowledgement gets the
// data between STX and ETX, and then their parity, which may be any byte.
const (
	signOn, identity = "/?!", "/ACM5E350"
	askReadout       = "\x06000"
	readout          = "1.8.0(001234.5*kWh)\r\n2.8.0(000017.0*kWh)\r\n!\r\n"
	stx, etx         = 0x02, 0x03
)

var (
	errBlockCheck = fmt.Errorf("%w: the block check is wrong", core.ErrBadReply)
	errOtherStep  = fmt.Errorf("%w: it answers the other step of a readout", core.ErrBadReply)
)

func blockCheck(b []byte) (check byte) {
	for _, c := range b {
		check ^= c
	}
	return check
}

func appendBlock(dst, data []byte) []byte {
	return append(append(append(dst, stx), data...), etx, blockCheck(data)^etx)
}

// optical is the reader. An optical head may see its own requests.
type optical struct{}

func (optical) Traits(proto.Medium) (proto.Traits, error) {
	return proto.Traits{LongReplies: true, MaxPayload: 64, MaxRequest: 66, MaxMessage: 64 << 10}, nil
}

func (optical) Check(core.Command) (bool, error) { return true, nil }

func (p optical) NewCodec() proto.Codec { return p }

func (optical) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	return append(append(dst, r.Payload...), "\r\n"...), 0
}

func (optical) Decode(in []byte, _ proto.Wire, m *proto.Message) int {
	switch in[0] {
	case stx:
		end := bytes.IndexByte(in, etx)
		if end < 0 || end+1 == len(in) {
			return 0
		}
		m.Kind, m.Payload = proto.Reply, in[1:end]
		if blockCheck(in[1:end+1]) != in[end+1] {
			m.Kind, m.Err = proto.Broken, errBlockCheck // the ETX may be a damaged byte of the data
		}
		return end + 2
	case signOn[0], askReadout[0]:
		text, _, ended := bytes.Cut(in, []byte("\r\n"))
		if !ended {
			return 0
		}
		if m.Kind = proto.Part; text[0] == '/' && !bytes.HasPrefix(text, []byte("/?")) {
			m.Kind, m.Payload = proto.Reply, text
		}
		return len(text) + 2
	}
	return 1
}

func (optical) Verify(r *proto.Request, m *proto.Message) error {
	if bytes.HasPrefix(r.Payload, []byte("/")) != bytes.HasPrefix(m.Payload, []byte("/")) {
		return errOtherStep
	}
	return nil
}

// opticalMeter gives one readout for each sign-on.
type opticalMeter struct{ signedOn bool }

func newOptical() loopback.Responder { return new(opticalMeter) }

func (*opticalMeter) Next(in []byte, r *loopback.Request) (int, bool) {
	text, _, ended := bytes.Cut(in, []byte("\r\n"))
	if !ended {
		return 0, false
	}
	r.Payload = text
	return len(text) + 2, true
}

func (m *opticalMeter) Answer(dst []byte, r loopback.Request, payload []byte) []byte {
	switch {
	case payload != nil:
		return appendBlock(dst, payload)
	case string(r.Payload) == signOn:
		m.signedOn = true
		return append(dst, identity+"\r\n"...)
	case string(r.Payload) == askReadout && m.signedOn:
		m.signedOn = false
		return appendBlock(dst, []byte(readout))
	}
	return dst
}

func TestOpticalCodec(t *testing.T) {
	for _, reflects := range []bool{false, true} {
		step := func(command string, reply []byte, want string) prototest.Exchange {
			if reflects {
				reply = append([]byte(command+"\r\n"), reply...)
			}
			return prototest.Exchange{Command: core.Command{Payload: []byte(command)}, Reply: reply, Want: []byte(want)}
		}
		require.NoError(t, prototest.Suite{Protocol: optical{}, Exchanges: []prototest.Exchange{
			step(signOn, []byte(identity+"\r\n"), identity),
			step(askReadout, appendBlock(nil, []byte(readout)), readout),
			step(askReadout, []byte("\x02-\x01\x03/"), "-\x01"), // its block check reads like the start of a line
			step(signOn, []byte(identity+"\r\n"), identity),
		}}.Check())
	}
}

func TestOpticalReadoutOnTheDriver(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		// The meter is no Corrupter and no Forger, so those faults are left out.
		d := start(t, loopback.Options{
			Protocol: optical{}, NewResponder: newOptical, Link: loopback.PTY,
			Faults: loopback.Faults{Split: 0.5, Duplicate: 1, Corrupt: 1, Stale: 1},
		})
		dev := testrig.Open(t, d.Address(), linux.Options{Protocol: optical{}, Backend: b, ReplyTimeout: testrig.Patience})
		for range 10 {
			for _, step := range [][2]string{{signOn, identity}, {askReadout, readout}} {
				got, err := dev.Do(testrig.Context(t), core.Command{Payload: []byte(step[0])}, nil)
				require.NoError(t, err)
				require.Equal(t, step[1], string(got))
			}
		}
	})
}
