//go:build linux

package daemon

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/site/sitefile"
)

func TestTheSiteFileInTheHelpHasNoMistakes(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("meter.csv", []byte("name,address\nvolts,input:0\n"), 0o600))
	require.NoError(t, os.WriteFile("site.yaml", []byte(strings.Split(Serve().Long, "\n\n")[1]), 0o600))
	f, err := sitefile.Load("site.yaml")
	require.NoError(t, err)
	require.Equal(t, "1 link, 1 device, 1 gateway", summary(f))
}

func TestALinksLogHasDebugLinesOnlyWithTrace(t *testing.T) {
	for trace, lines := range map[bool]int{false: 1, true: 2} {
		var out strings.Builder
		c := serveCommand{trace: trace}
		log := slog.New(c.logFormat(&out)).With("link", "bus").WithGroup("reply")
		log.Debug("detail", "unit", 1)
		log.Info("news", "unit", 1)
		require.Equal(t, lines, strings.Count(out.String(), "link=bus reply.unit=1\n"))
	}
}
