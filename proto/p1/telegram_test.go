package p1_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/proto/p1"
)

func ExampleParse() {
	t := p1.Parse([]byte("/ABC5\r\n\r\n1-3:0.2.8(50)\r\n0-1:24.2.1(240305101000W)(00321.009*m3)\r\n!"))
	fmt.Println(t.Header, t.Version(), t.Values("0-1:24.2.1"))
	// Output: ABC5 5 [240305101000W 00321.009*m3]
}

func TestParseJoinsContinuedLinesAndLeavesOutTheMalformed(t *testing.T) {
	got := p1.Parse([]byte(summed("1-0:1.8.1(12", "1-0:1.8.2(3)", "words", "", "0-0:96.13.0(41", "42)", "1-0:1.7.0(1)x", "0-1:24.3.0()(m3)", "(4)")))
	require.Equal(t, []p1.Object{
		{Code: "1-0:1.8.2", Values: []string{"3"}},
		{Code: "0-0:96.13.0", Values: []string{"4142"}},
		{Code: "0-1:24.3.0", Values: []string{"", "m3", "4"}},
	}, got.Objects)
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(version5))
	f.Add([]byte(version3))
	f.Fuzz(func(t *testing.T, text []byte) {
		telegram := p1.Parse(text)
		require.Less(t, telegram.Version(), 10)
		for _, o := range telegram.Objects {
			require.NotEmpty(t, o.Code)
			require.NotEmpty(t, o.Values)
		}
	})
}
