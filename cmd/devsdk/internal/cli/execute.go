//go:build linux

// Package cli is what the commands share: flags, the opening of a link, and output.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/config"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// ErrReported fails a command that has already said what went wrong.
var ErrReported = errors.New("failed")

// Execute runs the command line and returns the exit status.
func Execute(ctx context.Context, root *cobra.Command) int {
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SetArgs(shieldNegatives(root, os.Args[1:]))
	cmd, err := root.ExecuteContextC(ctx)
	if failure := closeCapture(); failure != nil {
		Warn(failure)
		err = cmp.Or(err, ErrReported)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, ErrReported):
		return exitFailed
	case !parsed:
		Warn(explainUsage(cmd, err))
		return exitUsage
	}
	Warn(err)
	if errors.Is(err, core.ErrInvalid) {
		return exitUsage
	}
	return exitFailed
}

// Version returns that of the module.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

var negative = regexp.MustCompile(`^-(\.?\d|(?i:inf(inity)?)$)`)

// shieldNegatives moves a command's arguments behind "--" if one of them is a
// negative number, which would otherwise be taken for a flag.
func shieldNegatives(root *cobra.Command, line []string) []string {
	cmd, rest, err := root.Find(line)
	if err != nil || cmd.Parent() != root || !slices.ContainsFunc(rest, negative.MatchString) {
		return line
	}
	flags, args := []string{cmd.Name()}, []string{"--"}
	for ; len(rest) > 0; rest = rest[1:] {
		s := rest[0]
		switch flag := cmd.Flags().Lookup(strings.TrimPrefix(s, "--")); {
		case s == "--":
			return slices.Concat(flags, args, rest[1:])
		case s == "-" || !strings.HasPrefix(s, "-") || negative.MatchString(s):
			args = append(args, s)
		case flag == nil || flag.NoOptDefVal != "":
			flags = append(flags, s)
		case len(rest) == 1:
			return append(flags, s) // whose value is missing, as the parser will say
		default:
			flags, rest = append(flags, s, rest[1]), rest[1:]
		}
	}
	return append(flags, args...)
}

// Needs checks that a command has the named arguments, of which the last may
// end in "..." to take more.
func Needs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		}
		if strings.HasSuffix(names[len(names)-1], "...") {
			return nil
		}
		return cobra.ExactArgs(len(names))(cmd, args)
	}
}

// explainUsage puts the parser's complaint on one line, and says where to look.
func explainUsage(cmd *cobra.Command, err error) error {
	text, similar, _ := strings.Cut(err.Error(), "\n\nDid you mean this?")
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	isLineSetting := func(name string) bool { return strings.HasPrefix(unknown.GetSpecifiedName(), name) }
	switch {
	case similar != "":
		return fmt.Errorf("%s; try %s", text, strings.Join(strings.Fields(similar), " or "))
	case isUnknown && slices.ContainsFunc([]string{"baud", "parity", "stop", "data"}, isLineSetting):
		return fmt.Errorf("%s; line settings go in the address: '/dev/ttyUSB0?baud=19200&parity=even'", text)
	}
	return fmt.Errorf("%s; see '%s --help'", text, cmd.CommandPath())
}

// WithFlags gives a command a flag for each field of a table, and returns it.
func WithFlags(cmd *cobra.Command, t *config.Table) *cobra.Command {
	cmd.Flags().SortFlags = false
	for _, f := range t.Fields {
		flag := cmd.Flags().VarPF(flagValue{f}, Flags.Name(f.Key), "", f.Help)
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

// Refuse fails if one of the flags was given, since it would be ignored. The purpose
// completes "--flag is for ...".
func Refuse(t *config.Table, purpose string, flags ...string) error {
	if i := slices.IndexFunc(flags, t.Given); i >= 0 {
		return config.Invalid("--%s is for %s", Flags.Name(flags[i]), purpose)
	}
	return nil
}

// RefuseUnless is Refuse for a flag that only some protocols have a use for.
func RefuseUnless(p *config.Protocol, protocols config.Protocols, flag string) error {
	if protocols.Has(p.Name) {
		return nil
	}
	return Refuse(p.Table, fmt.Sprintf("--proto %v, not %s", protocols, p.Name), flag)
}
