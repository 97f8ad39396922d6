//go:build linux

package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/linux"
)

// Command returns devsdk doctor.
func Command() *cobra.Command {
	var asJSON bool
	var backend linux.Backend
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say which backend works here and why, and what to change",
		Long: `Check the kernel, the backends, the limits and access to serial ports, and give
the remedy for each problem. No port is opened. It fails only if the backend
asked for cannot start.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			startErr := try(backend)
			if errors.Is(startErr, core.ErrInvalid) {
				return startErr
			}
			return cmp.Or(printFindings(examine(), asJSON), startErr)
		},
	}
	t := &config.Table{}
	t.Switch(&asJSON, "json", "print JSON")
	cli.AddBackend(t, &backend)
	return cli.WithFlags(cmd, t)
}

func printFindings(examined examination, asJSON bool) error {
	if asJSON {
		return cli.PrintJSON(examined)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, f := range examined.Findings {
		if f.Remedy == "" {
			fmt.Fprintf(table, "ok\t%s\t%s\n", f.Check, report.Escape(f.Detail))
		} else {
			fmt.Fprintf(table, "warn\t%s\t%s\n\t\tremedy: %s\n", f.Check, report.Escape(f.Detail), report.Escape(f.Remedy))
		}
	}
	return table.Flush()
}
