package busframe_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/busframe"
	"github.com/devsdk/devsdk/internal/mbwire"
)

// watch returns the exchanges in bursts of bytes, each followed by a pause.
func watch(ascii bool, piece int, bursts ...[]byte) (lines []string, used int) {
	pairer := busframe.Pairer{Paired: func(e busframe.Exchange) {
		line := fmt.Sprintf("%d %x>%x~%x", e.Unit, e.Request, e.Reply, e.Noise)
		if e.Doubtful {
			line += "?"
		}
		lines = append(lines, line)
	}}
	splitter := busframe.Splitter{ASCII: ascii, Roles: busframe.Either, Expected: pairer.Expected}
	found := func(f busframe.Frame) {
		used += len(f.Wire)
		pairer.Add(f, time.Time{})
	}
	for _, burst := range bursts {
		for data := range slices.Chunk(burst, piece) {
			splitter.Write(data, found)
		}
		splitter.Flush(found)
	}
	pairer.GiveUp()
	return lines, used
}

// frames frames words that are each a unit and a PDU, or noise after a tilde.
func frames(t *testing.T, ascii bool, words string) (wire []byte) {
	for word := range strings.FieldsSeq(words) {
		digits, noise := strings.CutPrefix(word, "~")
		data, err := hex.DecodeString(digits)
		require.NoError(t, err)
		switch {
		case noise:
			wire = append(wire, data...)
		case ascii:
			wire = mbwire.AppendASCII(wire, data[0], data[1:])
		default:
			wire = mbwire.AppendRTU(wire, data[0], data[1:])
		}
	}
	return wire
}

func TestRequestsArePairedHoweverTheBytesAreCut(t *testing.T) {
	for name, c := range map[string]struct{ bursts, want string }{
		"reads":                                  {"010300640002 01030400010002 020400000001 0204020007", "1 0300640002>030400010002~, 2 0400000001>04020007~"},
		"single writes":                          {"010600070001 010600070001 010600070002 010600070003", "1 0600070001>0600070001~, 1 0600070002>~, 1 0600070003>~"},
		"a long write":                           {"011000070001020005 011000070001", "1 1000070001020005>1000070001~"},
		"an exception":                           {"010300640002 018302", "1 0300640002>8302~"},
		"a retry":                                {"010300640001 010300640001 0103020007", "1 0300640001>~, 1 0300640001>03020007~"},
		"a broadcast":                            {"000600070001 000600070001", "0 0600070001>~, 0 0600070001>~"},
		"noise":                                  {"010300640001 ~00ff 0103020007", "0 >~00ff, 1 0300640001>03020007~"},
		"a late reply":                           {"010300640001 020300640001 0103020007 0203020008", "1 0300640001>~, 1 >03020007~, 2 0300640001>03020008~"},
		"another shape":                          {"010300640002 0103020007", "1 >03020007~, 1 0300640002>~"},
		"a request that is as long as its reply": {"010103000018 010103aabbcc", "1 0103000018>0103aabbcc~"},
		"a damaged request":                      {"010300640001 | ~010300c80001ffff | 0103020007", "1 0300640001>~, 0 >~010300c80001ffff, 1 >03020007~"},
		"a reply that may be late":               {"010300640001 010300c80001 0103020007 010300640001 0103020008", "1 0300640001>~, 1 0300c80001>03020007~?, 1 0300640001>03020008~"},
		"a write after a lost read":              {"010300640001 010600070001 010600070001", "1 0300640001>~, 1 0600070001>0600070001~"},
		"a retry that is as long as its reply":   {"010103000018 010103000018 010103aabbcc", "1 0103000018>~, 1 0103000018>0103aabbcc~"},
		"a maker's function":                     {"014101 | 01410203", "1 4101>410203~"},
	} {
		for _, ascii := range []bool{false, true} {
			var bursts [][]byte
			for burst := range strings.SplitSeq(c.bursts, "|") {
				bursts = append(bursts, frames(t, ascii, burst))
			}
			for _, piece := range []int{1, 3, 1000} {
				got, _ := watch(ascii, piece, bursts...)
				assert.Equal(t, c.want, strings.Join(got, ", "), "%s, ASCII %t, in pieces of %d", name, ascii, piece)
			}
		}
	}
}

func TestEndlessNoiseIsNotKept(t *testing.T) {
	for _, ascii := range []bool{false, true} {
		splitter, used := busframe.Splitter{ASCII: ascii, Roles: busframe.Either}, 0
		for range 100 {
			splitter.Write(bytes.Repeat([]byte(":U"), 100), func(f busframe.Frame) { used += len(f.Wire) })
		}
		require.Greater(t, used, 20_000-2*mbwire.MaxASCII)
	}
}

func FuzzEveryByteIsPassedOnOnce(f *testing.F) {
	f.Add(mbwire.AppendRTU(mbwire.AppendRTU(nil, 1, []byte{3, 0, 0, 0, 1}), 1, []byte{3, 2, 0, 0}), false)
	f.Add(mbwire.AppendASCII([]byte("::\n"), 1, []byte{43, 14}), true)
	f.Fuzz(func(t *testing.T, wire []byte, ascii bool) {
		_, used := watch(ascii, 7, wire)
		require.Equal(t, len(wire), used)
	})
}
