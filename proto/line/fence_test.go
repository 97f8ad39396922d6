package line_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

func TestCommandsThatMayHaveAFencesAnswer(t *testing.T) {
	for _, c := range []struct {
		p       proto.Fencer
		command string
		want    [2]bool
	}{
		{line.SCPI{}, "MEAS:VOLT?", [2]bool{}},
		{line.SCPI{}, "*rst;*idn?", [2]bool{true, false}},
		{line.SCPI{}, ":SYSTem:VERSion?", [2]bool{false, true}},
		{line.AT{}, "AT+COPS?", [2]bool{}},
		{line.AT{}, "AT+CSQ", [2]bool{}},
		{line.AT{}, "ats 10 ?", [2]bool{true, true}},
		{line.AT{}, "AT+CREG?;S0?", [2]bool{true, true}},
	} {
		require.Equal(t, c.want, [2]bool{c.p.Resembles([]byte(c.command), 0), c.p.Resembles([]byte(c.command), 1)}, c.command)
	}
}
