package prototest

import (
	"fmt"
	"iter"
	"slices"
)

// delivery is input as the reads that bring it.
type delivery struct {
	how    string
	pieces [][]byte
}

func whole(input []byte) delivery { return delivery{"whole", [][]byte{input}} }

func byteByByte(input []byte) delivery {
	return delivery{"a byte at a time", slices.Collect(slices.Chunk(input, 1))}
}

// deliveries yields the input whole, cut in two at each byte, and a byte at a time.
func deliveries(input []byte) iter.Seq[delivery] {
	return func(yield func(delivery) bool) {
		more := yield(whole(input))
		for at := 1; more && at < len(input); at++ {
			more = yield(delivery{fmt.Sprintf("cut after byte %d", at), [][]byte{input[:at], input[at:]}})
		}
		if more {
			yield(byteByByte(input))
		}
	}
}

func (d delivery) String() string {
	if len(d.pieces) == 2 {
		return fmt.Sprintf("%s (%s | %s)", d.how, show(d.pieces[0]), show(d.pieces[1]))
	}
	return d.how
}
