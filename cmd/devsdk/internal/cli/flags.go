//go:build linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/linux"
)

// WithFlags gives a command a flag for each field of a table, and returns it.
func WithFlags(cmd *cobra.Command, t *config.Table) *cobra.Command {
	cmd.Flags().SortFlags = false
	for _, f := range t.Fields {
		flag := cmd.Flags().VarPF(flagValue{f}, f.Key, "", f.Help)
		if f.Kind == config.KindSwitch {
			flag.NoOptDefVal = "true"
		}
	}
	return cmd
}

type flagValue struct{ *config.Field }

// String is asked for only as the default in help.
func (v flagValue) String() string { return v.Default }
func (v flagValue) Type() string   { return v.Kind }

// AddBackend adds --backend.
func AddBackend(t *config.Table, b *linux.Backend) {
	*b = linux.Auto
	t.Text((*string)(b), "backend", "the `name` of the kernel interface: auto, uring or epoll")
}
