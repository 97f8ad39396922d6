//go:build linux

// Package daemon has the commands that run as services: gateway and serve.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/daemon/logqueue"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/sitefile"
)

type serveCommand struct {
	check, json, trace bool
	backend            linux.Backend
}

// Serve returns devsdk serve.
func Serve() *cobra.Command {
	var c serveCommand
	cmd := &cobra.Command{
		Use:   "serve FILE",
		Short: "Poll a whole site from one file, for MQTT, HTTP and Modbus clients",
		Long: `Poll a whole site from one YAML file, for MQTT, HTTP and Modbus clients.

  version: 1
  links:
    bus: {address: "/dev/ttyUSB0?baud=9600&parity=even", timeout: 300ms}
  devices:
    grid: {link: bus, unit: 1, map: meter.csv, every: 1s}
  gateways:
    - {listen: "127.0.0.1:1502", link: bus}
  mqtt: {broker: "mqtt://127.0.0.1:1883"}
  http: 127.0.0.1:9502

The keys are the names of the flags of poll and gateway, and only version and
links are needed. Nothing can be written unless a device lists it in writable,
or a gateway has read-only: false.

SIGHUP reloads the file, and leaves alone what has not changed. Logs go to stderr.`,
		Example: `  devsdk serve --check site.yaml
  devsdk serve site.yaml`,
		Args: cli.Needs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	t := &config.Table{}
	t.Switch(&c.check, "check", "report the file's mistakes, and open no link or port")
	t.Switch(&c.json, "json", "log in JSON")
	t.Switch(&c.trace, "trace", "log bytes and tickets too")
	cli.AddBackend(t, &c.backend)
	return cli.WithFlags(cmd, t)
}

func (c *serveCommand) run(ctx context.Context, path string) error {
	reloads := make(chan os.Signal, 1)
	if !c.check {
		signal.Ignore(syscall.SIGHUP) // which undoes its meaning of stop
		signal.Notify(reloads, syscall.SIGHUP)
	}
	load := sitefile.Load
	if c.check {
		load = sitefile.Check
	}
	file, err := load(path)
	if mistakes, ok := errors.AsType[*sitefile.Error](err); ok {
		fmt.Fprintln(cli.Stderr, mistakes)
		return config.Invalid("%s cannot be used as it is", path)
	}
	if err != nil {
		return config.Invalid("%w", err)
	}
	if c.check {
		return printChecked(path, file)
	}

	log := logqueue.Stderr(c.logFormat)
	defer log.Close()
	running, err := site.Start(ctx, file.Config, linux.LoopOptions{Backend: c.backend, Logger: log.Logger})
	if errors.Is(err, core.ErrInvalid) { // such as a backend that there is none of
		return err
	}
	if err == nil {
		d := daemon{running, file, log.Logger}
		d.run(ctx, reloads)
		err = running.Close()
	}
	if err != nil {
		log.Error("failed", "cause", file.Locate(err)) // writing it to stderr directly could block for ever
		return cli.ErrReported
	}
	log.Info("stopped")
	return nil
}

func printChecked(path string, f *sitefile.File) error {
	for _, line := range f.Warnings {
		fmt.Fprintln(cli.Stderr, line)
	}
	_, err := fmt.Fprintf(cli.Stdout, "%s has no mistakes: %s\n", report.Escape(path), summary(f))
	return err
}

func summary(f *sitefile.File) string {
	c := &f.Config
	return report.Plural(len(c.Links), "link") + ", " + report.Plural(len(c.Devices), "device") + ", " + report.Plural(len(c.Gateways), "gateway")
}

// logFormat gives advice as the keys of a site file.
func (c *serveCommand) logFormat(w io.Writer) slog.Handler {
	o := &slog.HandlerOptions{ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
		return advice.Keys.DescribeAttr(groups, cli.NameTraceLevel(a))
	}}
	if c.trace {
		o.Level = linux.LevelTrace
		return cli.LogHandler(w, c.json, o)
	}
	return &fromInfo{cli.LogHandler(w, c.json, o)}
}
