//go:build linux

package proto_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"net"
	"testing"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/prototest"
)

// A frame is a marker, an id, a length, the payload and a CRC-32 of all that.
const (
	marker     = 0xA5
	headSize   = 4
	crcSize    = 4
	maxPayload = 255
	maxFrame   = headSize + maxPayload + crcSize
)

var errOpcode = fmt.Errorf("%w: it has another opcode", core.ErrBadReply)

// Pump is the protocol. It needs no state, so it is its own codec.
type Pump struct{}

func (Pump) Traits(m proto.Medium) (proto.Traits, error) {
	return proto.Traits{
		Match:      proto.ByID,
		MaxPayload: maxPayload,
		MaxRequest: maxFrame,
		MaxMessage: maxFrame,
		Silence:    500*time.Millisecond + 16*m.CharTime,
		Hint:       "check that the pump is in remote mode",
	}, nil
}

func (Pump) Check(c core.Command) (reply bool, err error) {
	if len(c.Payload) == 0 {
		return false, fmt.Errorf("%w: a payload begins with an opcode", core.ErrInvalid)
	}
	return true, nil
}

func (p Pump) NewCodec() proto.Codec { return p }

func (Pump) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	start := len(dst)
	dst = append(dst, marker, byte(r.ID>>8), byte(r.ID), byte(len(r.Payload)))
	dst = append(dst, r.Payload...)
	return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(dst[start:])), 0
}

// Decode reports a byte of noise by returning 1 and leaving m as it is.
func (Pump) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if in[0] != marker {
		return 1
	}
	end := headSize
	if len(in) >= headSize {
		end += int(in[3])
	}
	if len(in) < end+crcSize {
		if w.Silent() {
			return 1 // a false start, which may hide a good frame
		}
		return 0
	}
	if binary.BigEndian.Uint32(in[end:]) != crc32.ChecksumIEEE(in[:end]) {
		return 1
	}
	m.Kind, m.ID, m.Payload = proto.Reply, binary.BigEndian.Uint16(in[1:]), in[headSize:end]
	return end + crcSize
}

func (Pump) Verify(r *proto.Request, m *proto.Message) error {
	if len(m.Payload) == 0 || m.Payload[0] != r.Payload[0] {
		return errOpcode
	}
	return nil
}

func askPump(ctx context.Context, address, payload string) ([]byte, error) {
	dev, err := linux.Open(ctx, address, linux.Options{Protocol: Pump{}, ReplyTimeout: 10 * time.Second})
	if err != nil {
		return nil, err
	}
	defer dev.Close()
	return dev.Do(ctx, core.Command{Payload: []byte(payload)}, nil)
}

var pumpSuite = prototest.Suite{Protocol: Pump{}, Exchanges: []prototest.Exchange{{
	Command: core.Command{Payload: []byte("S1200")},
	ID:      0x0102,
	Reply:   []byte("\xa5\x01\x02\x03Sok\x7d\x29\x53\xcd"),
	Want:    []byte("Sok"),
}}}

func TestPump(t *testing.T) {
	if err := pumpSuite.Check(); err != nil {
		t.Fatal(err)
	}
}

func FuzzPump(f *testing.F) {
	f.Add(pumpSuite.Exchanges[0].Reply)
	f.Fuzz(func(t *testing.T, input []byte) {
		if err := pumpSuite.CheckInput(input); err != nil {
			t.Fatal(err)
		}
	})
}

// servePump stands in for the device. It echoes each frame, after a false start.
func servePump(listener net.Listener) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	if _, err := conn.Write([]byte{marker, 0, 0, 200}); err == nil {
		_, _ = io.Copy(conn, conn) // until the driver hangs up
	}
}

// A complete protocol, spoken on a real socket.
func Example() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	go servePump(listener)

	reply, err := askPump(context.Background(), listener.Addr().String(), "S1200")
	fmt.Printf("%s %v\n", reply, err)
	// Output: S1200 <nil>
}
