package prototest

import (
	"fmt"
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

// deliveries returns the input whole, cut in two at each byte, and a byte at a time.
func deliveries(input []byte) []delivery {
	all := []delivery{whole(input)}
	for at := 1; at < len(input); at++ {
		all = append(all, delivery{fmt.Sprintf("cut after byte %d", at), [][]byte{input[:at], input[at:]}})
	}
	return append(all, byteByByte(input))
}

func (d delivery) String() string {
	if len(d.pieces) == 2 {
		return fmt.Sprintf("%s (%s | %s)", d.how, show(d.pieces[0]), show(d.pieces[1]))
	}
	return d.how
}
