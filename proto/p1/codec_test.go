package p1_test

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/p1"
)

func unsummed(lines ...string) string {
	return "/TST5\\2BENCH-7\r\n\r\n" + strings.Join(lines, "\r\n") + "\r\n!"
}

func summed(lines ...string) string {
	text := unsummed(lines...)
	return fmt.Sprintf("%s%04X", text, p1.Checksum([]byte(text)))
}

var (
	version5 = summed("1-3:0.2.8(50)", "0-0:1.0.0(240305101500W)", "1-0:1.8.1(004711.250*kWh)", "1-0:1.7.0(00.815*kW)",
		"0-1:24.2.1(240305101000W)(00321.009*m3)")

	version3Lines = []string{
		"0-0:96.1.1(5445535431)", "1-0:1.8.1(04711.250*kWh)", "1-0:1.8.2(03120.007*kWh)", "1-0:2.8.1(00017.400*kWh)",
		"1-0:2.8.2(00052.913*kWh)", "0-0:96.14.0(0002)", "1-0:1.7.0(0012.81*kW)", "1-0:2.7.0(0000.00*kW)",
		"0-0:17.0.0(999*A)", "0-0:96.3.10(1)", "0-0:96.13.1()", "0-0:96.13.0(4869)", "0-1:24.1.0(3)", "0-1:96.1.0(47415337)",
		"0-1:24.3.0(130305100000)(00)(60)(1)(0-1:24.2.1)(m3)", "(00321.009)", "0-1:24.4.0(1)",
	}
	version3 = unsummed(version3Lines...)
)

const end = "\r\n"

// port calls a codec as a link does.
type port struct {
	codec     proto.Codec
	pending   []byte
	silent    bool
	telegrams []string
	damage    []error
}

func newPort(input ...string) *port {
	p := &port{codec: p1.Protocol{}.NewCodec()}
	for _, piece := range input {
		p.receive(piece)
	}
	return p
}

func (*port) Owed(uint8) *proto.Request { return nil }
func (p *port) Silent() bool            { return p.silent }

func (p *port) receive(input string) *port {
	p.pending = append(p.pending, input...)
	for len(p.pending) > 0 {
		var m proto.Message
		n := p.codec.Decode(p.pending, p, &m)
		if n == 0 {
			break
		}
		switch m.Kind {
		case proto.Unsolicited:
			p.telegrams = append(p.telegrams, string(m.Payload))
		case proto.Noise:
			p.damage = append(p.damage, m.Err)
		}
		p.pending = p.pending[n:]
	}
	return p
}

func (p *port) pause() *port {
	p.silent = true
	p.receive("")
	p.silent = false
	return p
}

func (p *port) reconnect() *port {
	next := newPort()
	next.codec.(proto.Successor).Follow(p.codec)
	return next
}

// after returns a port that has had one telegram, and has counted nothing yet.
func after(telegram string) *port { return newPort(telegram + end).reconnect() }

func withParity(text string) string {
	coded := []byte(text)
	for i, b := range coded {
		coded[i] |= byte(bits.OnesCount8(b)%2) << 7
	}
	return string(coded)
}

func TestChecksumIsCRC16ARC(t *testing.T) {
	require.EqualValues(t, 0xBB3D, p1.Checksum([]byte("123456789")))
}

func TestCommandsAreRefused(t *testing.T) {
	_, err := p1.Protocol{}.Check(core.Command{Payload: []byte("?")})
	require.ErrorIs(t, err, core.ErrInvalid)
}

func TestSoundTelegramsAreDeliveredHoweverTheyAreCut(t *testing.T) {
	odd := summed("0-0:96.13.0("+strings.Repeat("4D", 1024)+")", "0-1:24.9.9(1.5*m3/h)", "0-0:96.13.1(\xff\xff!)")
	for _, telegram := range []string{version5, version3, odd} {
		inputs := []string{telegram + end, telegram + end + "\x00\xff"}
		if telegram != odd {
			inputs = append(inputs, withParity(telegram+end))
		}
		for _, input := range inputs {
			for _, p := range []*port{newPort(input + input), newPort(strings.Split(input+input, "")...)} {
				require.Equal(t, []string{telegram, telegram}, p.pause().telegrams)
				require.Empty(t, p.damage)
			}
		}
	}
}

func TestChecksumMayLackItsLeadingZeros(t *testing.T) {
	for n := 0; ; n++ {
		if short := strings.Replace(summed(fmt.Sprintf("1-0:1.8.0(%d*Wh)", n)), "!0", "!", 1); short[len(short)-4] == '!' {
			require.Equal(t, []string{short}, newPort(short+end).telegrams)
			return
		}
	}
}

// eachDamage yields the text with each byte lost, each pair of neighbours parted by a digit, and
// each byte replaced by each that differs in one bit or means something in a telegram.
func eachDamage(text string, try func(damaged string, replacedAt int)) {
	for i := range len(text) {
		try(text[:i]+text[i+1:], -1)
		if i > 0 {
			try(text[:i]+"7"+text[i:], -1)
		}
		others := []byte("\x00\r\n/!().*-:09AFx")
		for bit := range 8 {
			others = append(others, text[i]^1<<bit)
		}
		for _, b := range others {
			if b != text[i] {
				try(text[:i]+string([]byte{b})+text[i+1:], i)
			}
		}
	}
}

func TestNoDamagedByteGetsPastAChecksum(t *testing.T) {
	try := func(damaged string, _ int) {
		p := newPort(damaged + end).pause()
		if len(p.telegrams) > 0 { // the checksum is the same number, in other digits
			require.True(t, strings.EqualFold(version5, p.telegrams[0]), "%q", damaged)
			require.Equal(t, version5[:len(version5)-4], p.telegrams[0][:len(version5)-4])
			return
		}
		require.NotEmpty(t, p.damage, "%q", damaged)
		require.Equal(t, []string{version5}, p.receive(version5+end).telegrams, "%q", damaged)
	}
	eachDamage(version5, try)
	for i := range len(version5) {
		for b := range 256 {
			try(version5[:i]+string([]byte{byte(b)})+version5[i+1:], i)
		}
	}
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func TestWithoutAChecksumOnlyAChangedDigitOfAValueGetsPast(t *testing.T) {
	eachDamage(version3, func(damaged string, at int) {
		p := after(version3).receive(damaged + end).pause()
		if len(p.telegrams) == 0 {
			require.NotEmpty(t, p.damage, "%q", damaged)
			require.Equal(t, []string{version3}, p.receive(version3+end).telegrams, "%q", damaged)
			return
		}
		require.True(t, at >= 0 && isDigit(damaged[at]) && isDigit(version3[at]), "%q", damaged)
		require.Greater(t, strings.LastIndexByte(damaged[:at], '('), strings.LastIndexByte(damaged[:at], ')'), "%q", damaged)
	})
}

func TestFirstTelegramWithoutAChecksumLosesNoDigitUnseen(t *testing.T) {
	sound := p1.Parse([]byte(version3))
	eachDamage(version3, func(damaged string, at int) {
		p := newPort(damaged + end).pause()
		if len(p.telegrams) == 0 {
			return
		}
		got := p1.Parse([]byte(p.telegrams[0]))
		require.Len(t, got.Objects, len(sound.Objects), "%q", damaged)
		for i, o := range got.Objects {
			require.Equal(t, sound.Objects[i].Code, o.Code)
			if at < 0 && o.Code != "0-1:24.1.0" { // whose width differs among meters
				require.Equal(t, sound.Objects[i].Values, o.Values, "%q", damaged)
			}
		}
	})
}

func TestParityInTheHighBitShowsEveryFlippedBit(t *testing.T) {
	input := withParity(version3)
	for i := range len(input) {
		for bit := range 8 {
			damaged := []byte(input)
			damaged[i] ^= 1 << bit
			p := after(version3).receive(string(damaged) + withParity(end)).pause()
			require.Empty(t, p.telegrams, "%q", damaged)
			require.NotEmpty(t, p.damage)
		}
	}
}

func TestPartOfATelegramCountsOnceAndCostsNoOther(t *testing.T) {
	for _, telegram := range []string{version5, version3} {
		for i := 1; i < len(telegram); i++ {
			for _, part := range []string{telegram[:i], telegram[i:] + end} {
				for _, p := range []*port{newPort(part), newPort(part).pause()} {
					require.Equal(t, []string{telegram}, p.receive(telegram+end).telegrams, "%q", part)
					if !strings.HasPrefix(strings.TrimLeft(part, end), "!") { // which may be filler, and then a "!"
						require.Len(t, p.damage, 1, "%q", part)
					}
				}
			}
		}
	}
}

func TestLostLineShows(t *testing.T) {
	for i := range version3Lines {
		short := unsummed(slices.Delete(slices.Clone(version3Lines), i, i+1)...) + end
		require.Empty(t, newPort(short).telegrams, version3Lines[i])
		require.Empty(t, after(version3).receive(short).telegrams, version3Lines[i])
	}
}

func TestSplicedTelegramsShow(t *testing.T) {
	for i := 1; i < len(version3); i += 3 {
		for j := 1; j < len(version3); j += 7 {
			spliced := version3[:i] + version3[j:] + end
			if i != j {
				require.Empty(t, after(version3).receive(spliced).telegrams, "%q", spliced)
			}
		}
		// Halves that fit exactly are a whole interval apart.
		require.Empty(t, after(version3).receive(version3[:i]).pause().receive(version3[i:]+end).telegrams)
	}
}

func TestWrongWidthIsRefusedHoweverOftenItComes(t *testing.T) {
	for _, change := range [][2]string{{"04711.", "0471."}, {"0012.81", "002.81"}, {"321.009", "32.009"}, {"321.009", "321009"}} {
		damaged := strings.Replace(version3, change[0], change[1], 1) + end
		require.Empty(t, newPort(damaged, damaged, damaged).telegrams, change)
	}
}

func TestNewShapeCountsOnceItHasComeTwice(t *testing.T) {
	noGas := unsummed(version3Lines[:8]...)
	p := newPort(noGas + end)
	require.Empty(t, p.telegrams)
	require.Empty(t, p.damage)
	p.receive(noGas + end + version3 + end + version3 + end)
	require.Equal(t, []string{noGas, version3}, p.telegrams)
	require.Len(t, p.damage, 1)
}

func TestChecksumIsRequiredOnceItOrALaterVersionHasBeenSeen(t *testing.T) {
	for _, sign := range []string{summed("1-0:1.8.0(1*Wh)"), unsummed("1-3:0.2.8(42)"), unsummed("0-0:96.1.4(50217)")} {
		p := after(sign).receive(strings.Repeat(version3+end, 3))
		require.Empty(t, p.telegrams)
		require.ErrorContains(t, p.damage[2], "no checksum, though")
	}
	// Damage that looks like a checksum must not shut a meter out.
	require.Len(t, after(version3+"3031").receive(version3+end).telegrams, 1)
}

func TestEndlessInputIsDroppedWithinTheLimit(t *testing.T) {
	garbage := make([]byte, 200)
	_, _ = rand.NewChaCha8([32]byte{}).Read(garbage)
	require.ErrorContains(t, newPort(string(garbage)).damage[0], "not text")
	require.ErrorContains(t, newPort(strings.Repeat("\x00", 200)).damage[0], "not text")
	require.ErrorContains(t, newPort("/TST5" + strings.Repeat("1", 9000)).damage[0], "8 KiB")
}

func FuzzCodec(f *testing.F) {
	f.Add(version5 + end + version5)
	f.Add(version3 + end + version3 + end)
	f.Add(withParity(version3 + end))
	traits, _ := p1.Protocol{}.Traits(proto.Medium{})
	f.Fuzz(func(t *testing.T, input string) {
		whole, single := newPort(input), newPort()
		for i := range len(input) {
			require.LessOrEqual(t, len(single.receive(input[i:i+1]).pending), traits.MaxMessage)
		}
		require.Equal(t, whole.pause().telegrams, single.pause().telegrams)
		require.Equal(t, whole.damage, single.damage)
		require.NotContains(t, whole.damage, nil)
		require.Empty(t, whole.pending)
		require.Contains(t, whole.receive(version5).telegrams, version5)
	})
}
