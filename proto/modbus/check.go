package modbus

import (
	"fmt"
	"strconv"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
)

const broadcast = 0

func checkOnBus(w mbwire.Widths, unit uint8, pdu []byte, noReply bool) (reply bool, err error) {
	if unit != broadcast && !noReply && w.RegisterRead(pdu) > 0 {
		return true, nil
	}
	if unit != broadcast {
		return checkUnicast(w, pdu, noReply)
	}
	if err := checkRequest(w, pdu); err != nil {
		return false, err
	}
	if function := pdu[0]; mbwire.ReturnsData(function) {
		return false, invalid("function %d reads, but unit 0 is a broadcast on a serial bus: use a unit from 1 to 255", function)
	}
	return false, nil
}

// checkUnicast refuses NoReply because the device would answer all the same,
// and on a bus that answer would be taken for the next command's.
func checkUnicast(w mbwire.Widths, pdu []byte, noReply bool) (reply bool, err error) {
	if noReply {
		return false, invalid("every Modbus request has a reply, except a broadcast to unit 0 over RTU or ASCII")
	}
	err = checkRequest(w, pdu)
	return err == nil, err
}

// checkRequest adds advice to the refusal of a write that suits another register size.
func checkRequest(w mbwire.Widths, pdu []byte) error {
	err := w.CheckRequest(pdu)
	if err == nil || len(pdu) == 0 || w.From != 0 || mbwire.FunctionOf(pdu).Access&mbwire.Writes == 0 {
		return err
	}
	for size := mbwire.StandardWidth; size < len(pdu) && size <= mbwire.MaxWidth; size += 2 {
		if (mbwire.Widths{Size: size}).CheckRequest(pdu) == nil {
			return &core.Diagnosis{Err: err, Advice: []core.Advice{{Option: "RegisterSize", Value: strconv.Itoa(size)}}}
		}
	}
	return err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...))
}
