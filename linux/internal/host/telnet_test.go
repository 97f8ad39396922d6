//go:build linux

package host

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/address"
)

// Any input is survived, and whatever mode it leaves, the link's bytes come back as
// they were, and a write that is cut ends with a whole escape.
func FuzzTelnet(f *testing.F) {
	f.Add([]byte("\xff\xfc\x00\xff\xfa\x2c\x65\x00\xff\xff\xff\xf0"), []byte("\r\x00\xff\r\n\xff"), uint8(4))
	f.Add([]byte("\xff\xfa\xff\xfb"), []byte("a\xff\xffb"), uint8(2))
	f.Fuzz(func(t *testing.T, input, plain []byte, taken uint8) {
		near, far := newTelnetSession(new(buffers)), newTelnetSession(new(buffers))
		near.onSubnegotiation = settingsOf(address.Line{Baud: 9600, Data: 8, Stop: 1, Parity: address.None}).heard
		near.out = nil
		_ = near.decode(input) // it may report other settings
		require.LessOrEqual(t, len(near.plain)+len(near.out), len(input))

		near.out, far.options.all[theirs] = nil, near.options.all[ours]
		require.NoError(t, near.encode(plain))
		cut := min(int(taken), len(near.out))
		written, encoded, err := near.cut(plain, cut)
		require.NoError(t, err)
		require.Contains(t, []int{cut, cut + 1}, encoded)
		require.NoError(t, far.decode(near.out[:encoded]))
		require.False(t, far.partial())
		require.Equal(t, string(plain[:written]), string(far.plain))
		require.NoError(t, far.decode(near.out[encoded:]))
		require.Equal(t, string(plain), string(far.plain))
	})
}
