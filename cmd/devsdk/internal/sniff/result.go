//go:build linux

package sniff

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/busframe"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// result is a line of sniff.
type result struct {
	Time      time.Time         `json:"time"`
	Outcome   string            `json:"outcome"`
	Unit      *uint8            `json:"unit,omitempty"`
	Function  uint8             `json:"function,omitempty"`
	*transfer                   // for the functions that read or write one range
	Exception *modbus.Exception `json:"exception,omitempty"`
	Doubtful  bool              `json:"doubtful,omitempty"`
	Request   string            `json:"request,omitempty"`
	Reply     string            `json:"reply,omitempty"`
	Noise     string            `json:"noise,omitempty"`
	Millis    float64           `json:"ms,omitempty"`
}

// transfer is a range, and the values that were read from it or written to it.
type transfer struct {
	writes  bool
	Table   string `json:"table"`
	Address int    `json:"address"`
	Count   int    `json:"count"`
	Values  []int  `json:"values,omitempty"`
}

var tables = map[uint8]string{
	mbwire.ReadCoils: "coil", mbwire.ReadDiscrete: "discrete", mbwire.ReadHolding: "holding", mbwire.ReadInput: "input",
	mbwire.WriteCoil: "coil", mbwire.WriteCoils: "coil", mbwire.WriteRegister: "holding", mbwire.WriteRegisters: "holding",
}

func resultOf(e busframe.Exchange, widths mbwire.Widths) result {
	r := result{
		Time: e.At, Unit: &e.Unit, Doubtful: e.Doubtful, Millis: float64(e.Took.Microseconds()) / 1000,
		Request: hex.EncodeToString(e.Request), Reply: hex.EncodeToString(e.Reply), Noise: hex.EncodeToString(e.Noise),
	}
	switch {
	case e.Noise != nil:
		r.Outcome, r.Unit = "noise", nil
		return r
	case e.Request == nil:
		r.Outcome, r.Function = "unpaired", e.Reply[0]&^mbwire.ExceptionBit
		return r
	case e.Unit == 0:
		r.Outcome = "broadcast"
	case e.Reply == nil:
		r.Outcome = "no_reply"
	case len(e.Reply) == mbwire.ExceptionSize && mbwire.IsException(e.Reply):
		r.Outcome, r.Exception, e.Reply = "exception", new(modbus.Exception(e.Reply[1])), nil
	default:
		r.Outcome = "answered"
	}
	r.Function = e.Request[0]
	if tables[r.Function] != "" && widths.CheckRequest(e.Request) == nil {
		r.transfer = transferOf(e.Request, e.Reply)
	}
	return r
}

// transferOf takes a valid request, and its reply if there is one.
func transferOf(request, reply []byte) *transfer {
	s := &transfer{Table: tables[request[0]], Address: mbwire.Word(request, 1), Count: mbwire.Word(request, 3), writes: true}
	var data []byte
	switch request[0] {
	case mbwire.WriteCoil:
		s.Count, s.Values = 1, []int{min(mbwire.Word(request, 3), 1)}
		return s
	case mbwire.WriteRegister:
		s.Count, data = 1, request[3:]
	case mbwire.WriteCoils, mbwire.WriteRegisters:
		data = request[6:]
	default:
		s.writes, data = false, reply[min(len(reply), mbwire.ReadHead):]
	}
	if s.Table == "coil" || s.Table == "discrete" {
		for i := range min(s.Count, 8*len(data)) {
			s.Values = append(s.Values, int(data[i/8]>>(i%8)&1))
		}
		return s
	}
	for i := 0; i+1 < len(data); i += 2 {
		s.Values = append(s.Values, mbwire.Word(data, i))
	}
	return s
}

func (r result) String() string {
	stamp := r.Time.Format("15:04:05.000")
	switch r.Outcome {
	case "noise":
		return fmt.Sprintf("%s  noise     %s", stamp, r.Noise)
	case "unpaired":
		return fmt.Sprintf("%s  unit %-3d  a reply without its request: %s", stamp, *r.Unit, r.Reply)
	}
	asked, answer := fmt.Sprintf("function %d: %s", r.Function, r.Request[2:]), r.Reply
	if s := r.transfer; s != nil {
		asked, answer = fmt.Sprintf("read %s:%d:%d", s.Table, s.Address, s.Count), strings.Trim(fmt.Sprint(s.Values), "[]")
		if s.writes {
			asked, answer = fmt.Sprintf("write %s:%d %s", s.Table, s.Address, answer), "ok"
		}
	}
	switch r.Outcome {
	case "broadcast":
		return fmt.Sprintf("%s  all       %s", stamp, asked)
	case "no_reply":
		return fmt.Sprintf("%s  unit %-3d  %s -> no reply", stamp, *r.Unit, asked)
	case "exception":
		answer = r.Exception.Error()
	}
	if r.Doubtful {
		answer += ", which may be the late reply to an earlier request"
	}
	return fmt.Sprintf("%s  unit %-3d  %s -> %s  (%.1f ms)", stamp, *r.Unit, asked, answer, r.Millis)
}
