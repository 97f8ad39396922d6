package line_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// fuzzDecoder relies on wire to check progress and the bound on input, and
// itself checks the bound on replies and that cuts change nothing.
func fuzzDecoder(f *testing.F, protocols []proto.Protocol) {
	f.Add("A?", "", "A?\r\n1\r\n>OK\n", "+x\n"+long+"\n", uint8(0))
	f.Add("A #11a;B?", "", ":B #13a\nb", ",#3500"+long+"\n#0", uint8(2))
	f.Add("AT+CMGS=1", "OK\ra", "AT+CMGS=1\r\r\n> OK\r\r\n> a\x1a", says("+CMT: 1\r\n"+long, "OK"), uint8(6))
	f.Add("A?", "", "\xff\xfb\x031\r\n>>", "2\r\n>>#A\x00\x01\n\n", uint8(0))
	f.Add("AT+CIPSEND=2", "\r\n", says("OK")+"> \r\n"+says("SEND OK"), "+IPD,2:\r\n"+says("+QIRD: 1\r\n41", "+CUSD: 1,\"a", "OK"), uint8(1))
	f.Fuzz(func(t *testing.T, payload, body, first, second string, size uint8) {
		for _, p := range protocols {
			c := command(payload)
			var request any = ask(payload)
			if _, at := p.(line.AT); at && body != "" {
				c.Body, request = []byte(body), withBody{payload, body}
			}
			if _, err := p.Check(c); err != nil {
				require.ErrorIs(t, err, core.ErrInvalid)
				request = ask("A?")
			}
			s := script{request, first, silence, holdEnds, request, second, silence}
			events := s.play(t, p, pieces(whole))
			require.Equal(t, events, s.play(t, p, pieces(int(size)+1)))
			for _, e := range events {
				if reply, ok := bytes.CutPrefix([]byte(e), []byte("reply:")); ok {
					require.LessOrEqual(t, len(reply), 40)
				}
			}
		}
	})
}

func FuzzPlain(f *testing.F) { fuzzDecoder(f, plains) }
func FuzzSCPI(f *testing.F)  { fuzzDecoder(f, scpis) }
func FuzzAT(f *testing.F)    { fuzzDecoder(f, ats) }

func FuzzBlock(f *testing.F) {
	f.Add([]byte(":CURV #13a\nb,#10"))
	f.Add([]byte("#9999999999?\r"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if data, rest, err := line.ParseBlock(input); err == nil {
			require.True(t, bytes.HasSuffix(input[:len(input)-len(rest)], data))
			require.Less(t, len(rest), len(input))
		}
		block := line.AppendBlock([]byte("DATA "), input)
		data, rest, err := line.ParseBlock(block)
		require.NoError(t, err)
		require.Equal(t, string(input), string(data))
		require.Empty(t, rest)

		reply, err := line.SCPI{MaxCommand: len(block)}.Check(core.Command{Payload: block})
		require.NoError(t, err)
		require.False(t, reply)
	})
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("+CSQ: 1\nOK"))
	f.Add([]byte("+QIRD: 1\n\n"))
	f.Add([]byte("+QIRD: 1\n\n\n+USORD: 0,1,\"\n\"\nOK"))
	f.Add([]byte("+CME ERROR: \x1b"))
	f.Fuzz(func(t *testing.T, reply []byte) {
		lines, err := line.AT{}.Lines(reply)
		alike := strings.NewReplacer("\r", "\n").Replace // either may end the header of counted data
		require.True(t, strings.HasPrefix(alike(string(reply)), alike(strings.Join(lines, "\n"))), "%q", lines)
		if data, rest, err := (line.AT{}).Data(reply); err == nil {
			require.True(t, bytes.Contains(reply[:len(reply)-len(rest)], data))
		}
		if err != nil {
			require.NotRegexp(t, `[\x00-\x1f]`, err.Error())
		}
	})
}

func FuzzCountedData(f *testing.F) {
	f.Add("\x16\r\n\r\nOK\r\n", uint8(0))
	f.Fuzz(func(t *testing.T, data string, size uint8) { checkCountedData(t, "\x00"+data, pieces(int(size)+1)) })
}
