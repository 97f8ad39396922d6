package line_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// check runs a property with a fixed seed, unless -rapid.seed gives another.
func check(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}

func anyCuts(t *rapid.T) func() int {
	sizes, i := rapid.SliceOfN(rapid.IntRange(1, 40), 1, 8).Draw(t, "cuts"), 0
	return func() int { i++; return sizes[i%len(sizes)] }
}

var (
	plains = []proto.Protocol{
		line.Plain{MaxReply: 20, Prompt: "> ", EmptyReplies: true},
		line.Plain{MaxReply: 20, Terminator: line.None, Echo: true},
		withParity{line.Plain{MaxReply: 20}},
		line.Plain{MaxReply: 20, EmptyReplies: true},
		line.Plain{MaxReply: 20, MaxCommand: 20, Terminator: "\r\n>", Echo: true, Finals: []string{"OK"}, Unsolicited: []string{"+"}},
	}
	scpis = []proto.Protocol{
		withParity{line.SCPI{MaxReply: 20}},
		line.SCPI{MaxReply: 20, EmptyReplies: true},
		line.SCPI{MaxReply: 20, MaxCommand: 20, Terminator: "\r\n", Echo: true},
	}
	ats = []proto.Protocol{
		line.AT{MaxReply: 40, MaxCommand: 20},
		withParity{line.AT{MaxReply: 40, MaxCommand: 20}},
		line.AT{MaxReply: 40, MaxCommand: 20, NoFinal: []string{"+X"}},
	}
)

func TestCutsChangeNothing(t *testing.T) {
	steps := []any{
		"\r", "\n", "\r\n", "\r\n", "\x00", " ", ">", "OK", "RING", "+CMT: 1", "+CMGR: 1", "A?", "\x1a",
		"+IPD,2:", "+QIRD: 2", "+CUSD: 0,\"", "\xff\xfb", "\x11", "#A\x00", "#(2)", "$",
		"#", "#12", "#3130", ",", ";", `"`, long[:127], ask("A?"), ask("AT+X"), silence, holdEnds, doubt, reconnect,
	}
	for _, p := range slices.Concat(plains, scpis, ats) {
		check(t, func(t *rapid.T) {
			var s script
			for _, step := range rapid.SliceOfN(rapid.SampledFrom(steps), 20, 80).Draw(t, "steps") {
				// Neighbouring input is joined, so that it can also arrive at once.
				if text, ok := step.(string); ok && len(s) > 0 {
					if before, ok := s[len(s)-1].(string); ok {
						s, step = s[:len(s)-1], before+text
					}
				}
				s = append(s, step)
			}
			require.Equal(t, s.play(t, p, pieces(whole)), s.play(t, p, anyCuts(t)))
		})
	}
}

// An answer is prompt, or lost, or has only begun when its hold ends. Each
// prompt one must reach its own command, and no other may reach any.
func TestNeverAnotherReply(t *testing.T) {
	for _, device := range []struct {
		protocol        proto.Protocol
		answer, payload string
	}{
		{line.Plain{}, "v%d\r\n", "v%d"},
		{line.Plain{Finals: []string{"OK"}}, "v\n%d\nOK\n", "v\n%d\nOK"},
		{line.AT{}, "\r\n+CARECV: 8,%02d\r\nOK\r\n\r\n\r\nOK\r\n", "+CARECV: 8,%02d\r\nOK\r\n\nOK"},
		{line.SCPI{}, "#14\n%02d\n\n", "#14\n%02d\n"},
		{line.AT{}, "\r\n+CMGR: 1\r\nOK\r\n%d\r\n\r\nRING\r\n\r\nOK\r\n", "+CMGR: 1\nOK\n%d\nOK"},
	} {
		check(t, func(t *rapid.T) {
			var s script
			var expected []string
			late := ""
			fates := rapid.SliceOfN(rapid.SampledFrom(want("prompt", "lost", "slow")), 1, 20).Draw(t, "fates")
			for i, fate := range append(fates, "prompt") {
				s, late = append(s, ask("A?"), late), ""
				switch answer := fmt.Sprintf(device.answer, i); fate {
				case "prompt":
					s = append(s, answer)
					expected = append(expected, "reply:"+fmt.Sprintf(device.payload, i))
				case "slow":
					first := len(answer) - len(strings.TrimLeft(answer, "\r\n"))
					cut := rapid.IntRange(first+1, len(strings.TrimRight(answer, "\r\n"))).Draw(t, "cut")
					s, late = append(s, answer[:cut]), answer[cut:]
				}
				s = append(s, holdEnds)
			}
			got := slices.DeleteFunc(s.play(t, device.protocol, anyCuts(t)), func(e string) bool {
				return !strings.HasPrefix(e, "reply")
			})
			require.Equal(t, expected, got)
		})
	}
}

// A device prompts after every command. The driver writes the next request at any
// point in the prompt, unless the codec has asked it to wait.
func TestPromptsReachNoReply(t *testing.T) {
	check(t, func(t *rapid.T) {
		p := rapid.SampledFrom([]proto.Protocol{line.Plain{}, line.SCPI{}}).Draw(t, "protocol")
		prompt := rapid.SampledFrom(want(">", ">>", "> ", "SCPI> ", "$ ", "#")).Draw(t, "prompt")
		w, cuts, unsent := newWire(t, p), anyCuts(t), ""
		if rapid.Bool().Draw(t, "greets") {
			w.receive(prompt, cuts)
			w.signal(silence)
		}
		var expected []string
		for i, query := range rapid.SliceOfN(rapid.Bool(), 1, 20).Draw(t, "queries") {
			if query {
				value := fmt.Sprint(rapid.SampledFrom(want("", ">", " ")).Draw(t, "start"), i)
				w.send(command("A?"))
				w.receive(unsent+value+"\r\n", cuts)
				expected, unsent = append(expected, "reply:"+value), ""
			} else {
				w.send(core.Command{Payload: []byte("A 1"), NoReply: true})
			}
			unsent += prompt
			if w.codec.(proto.Pauser).Pause() > 0 {
				w.receive(unsent, cuts)
				w.signal(silence)
				unsent = ""
			}
			n := rapid.IntRange(0, len(unsent)).Draw(t, "early")
			w.receive(unsent[:n], cuts)
			unsent = unsent[n:]
		}
		require.Equal(t, expected, w.events())
	})
}
