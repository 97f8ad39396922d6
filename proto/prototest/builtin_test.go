package prototest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/prototest"
)

func text(command, reply, want string) prototest.Exchange {
	return prototest.Exchange{Command: core.Command{Payload: []byte(command)}, Reply: []byte(reply), Want: []byte(want)}
}

func suite(p proto.Protocol, exchanges ...prototest.Exchange) prototest.Suite {
	return prototest.Suite{Protocol: p, Exchanges: exchanges}
}

func framed(id uint64, before string) prototest.Exchange {
	e := text("ping", before, "pong")
	e.Ticket = core.Ticket{Instance: 7, Generation: 2, ID: id}
	e.Reply = framewire.Append(e.Reply, 0, e.Ticket, e.Want)
	return e
}

// modbusSuite is a read, a write and an exception in one of the framings.
func modbusSuite(p proto.Protocol, wrap func(id uint16, pdu []byte) []byte) prototest.Suite {
	s := suite(p,
		text("\x03\x00\x64\x00\x02", "", "\x03\x04\x08\xfc\x00\x32"),
		text("\x06\x00\x01\x00\x05", "", "\x06\x00\x01\x00\x05"),
		text("\x04\xff\x00\x00\x01", "", "\x84\x02"))
	s.Medium = proto.Medium{Baud: 9600, CharTime: time.Second / 960}
	for i := range s.Exchanges {
		e := &s.Exchanges[i]
		e.Command.Unit, e.ID = 17, uint16(0x1234+i)
		e.Request, e.Reply = wrap(e.ID, e.Command.Payload), wrap(e.ID, e.Want)
	}
	return s
}

func builtIn() map[string]prototest.Suite {
	sms := text(`AT+CMGS="1"`, "\r\n> \r\n+CMGS: 4\r\n\r\nOK\r\n", "+CMGS: 4\nOK")
	sms.Command.Body = []byte("hello")
	return map[string]prototest.Suite{
		"frame": suite(frame.Protocol{}, framed(1, ""), framed(2, "noise")),
		"tcp":   modbusSuite(modbus.TCP{}, func(id uint16, pdu []byte) []byte { return mbwire.AppendMBAP(nil, id, 17, pdu) }),
		"rtu":   modbusSuite(modbus.RTU{}, func(_ uint16, pdu []byte) []byte { return mbwire.AppendRTU(nil, 17, pdu) }),
		"ascii": modbusSuite(modbus.ASCII{}, func(_ uint16, pdu []byte) []byte { return mbwire.AppendASCII(nil, 17, pdu) }),
		"plain": suite(line.Plain{Unsolicited: []string{"!"}}, text("A", "12.5\r\n", "12.5"), text("B", "\n!door\n7\n", "7")),
		"finals": suite(line.Plain{Finals: []string{"OK"}, Echo: true},
			text("A", "A\n1\n2\nOK\n", "1\n2\nOK"), text("B", "B\nOK\n", "OK")),
		"prompt":        suite(line.Plain{Prompt: ">>"}, text("A", "1\r\n2\r\n>>", "1\n2"), text("B", "3\r\n>>", "3")),
		"learnt prompt": suite(line.SCPI{}, text("A?", "1\r\n>>", "1"), text("B?", "2\r\n>>", "2")),
		"unterminated":  suite(line.Plain{Terminator: line.None}, text("A", "12.00", "12.00"), text("B", "3", "3")),
		"counted": suite(line.AT{}, text("AT", "+IPD,4:OK\r\n\r\nOK\r\n", "OK"),
			text("AT+QIRD=0", "\r\n+QIRD: 6\r\n\r\nOK\r\n\r\n\r\nOK\r\n", "+QIRD: 6\n\r\nOK\r\n\nOK")),
		"scpi": suite(line.SCPI{},
			text("*IDN?", "ACME,\"a;b\",1\n", `ACME,"a;b",1`), text("VOLT 5", "", ""), text("CURV?", "#15a\nb\nc\n", "#15a\nb\nc")),
		"at": suite(line.AT{},
			text("ATE0", "ATE0\r\r\nOK\r\n", "OK"), text("AT+CSQ", "\r\nRING\r\n\r\n+CSQ: 20,99\r\n\r\nOK\r\n", "+CSQ: 20,99\nOK"), sms),
	}
}

func TestBuiltInProtocolsPass(t *testing.T) {
	for name, s := range builtIn() {
		t.Run(name, func(t *testing.T) { require.NoError(t, s.Check()) })
	}
}

func FuzzBuiltInProtocols(f *testing.F) {
	suites := builtIn()
	for _, s := range suites {
		for _, e := range s.Exchanges {
			f.Add(e.Reply)
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for name, s := range suites {
			require.NoError(t, s.CheckInput(input), name)
		}
	})
}
