//go:build linux

// Package sniff is the command that listens to a Modbus bus.
package sniff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/busframe"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/capture"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/linux"
)

type sniffCommand struct {
	config.Protocol
	capture cli.Capture
	timeout time.Duration
	count   int
	json    bool

	shown int
	err   error // from printing
}

// Command returns devsdk sniff.
func Command() *cobra.Command {
	s := sniffCommand{timeout: time.Second}
	cmd := &cobra.Command{
		Use:   "sniff PORT",
		Short: "Listen to a Modbus bus, and pair requests with replies",
		Long: `Listen to a serial bus that has another master, until Ctrl-C, and print each
request with its reply. Nothing is ever written to the port.`,
		Example: `  devsdk sniff '/dev/ttyUSB0?baud=9600&parity=even' --capture bus.pcapng`,
		Args:    cli.Needs("PORT"),
		RunE:    func(cmd *cobra.Command, args []string) error { return s.run(cmd.Context(), args[0]) },
	}
	t := &config.Table{}
	s.Name = config.ModbusRTU
	config.Add(t, &s.Name, "proto", "name", config.ParseProto, "modbus-rtu or modbus-ascii")
	t.Duration(&s.timeout, "timeout", "how long after a request it is shown as unanswered")
	config.Int(t, &s.count, "count", 1, math.MaxInt32, "stop after this many lines")
	config.Add(t, &s.RTU.RegisterSize, "register-size", "bytes", config.ParseRegisterSize, "the size of a register, for devices with wide ones (default 2)")
	t.Switch(&s.json, "json", "print JSON")
	s.capture.AddFlag(t)
	return cli.WithFlags(cmd, t)
}

func (s *sniffCommand) run(ctx context.Context, target string) error {
	if s.Name != config.ModbusRTU && s.Name != config.ModbusASCII {
		return config.Invalid("this command listens to modbus-rtu or modbus-ascii, not %s", s.Name)
	}
	port, err := linux.OpenSerial(ctx, target)
	if err != nil {
		return err
	}
	defer port.Close()
	defer context.AfterFunc(ctx, func() { _ = port.Close() })()

	var stream *capture.Stream
	if newStream, err := s.capture.Streams(ctx, &s.Protocol); err != nil {
		return err
	} else if newStream != nil {
		stream = newStream(target)
	}
	cli.Note(fmt.Sprintf("listening to %s; Ctrl-C stops", target))
	if err := s.listen(port, stream); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *sniffCommand) done() bool { return s.err != nil || s.count > 0 && s.shown >= s.count }

// listen reads until the port fails or enough has been shown. stream may be nil.
func (s *sniffCommand) listen(port *linux.SerialPort, stream *capture.Stream) error {
	pairer := busframe.Pairer{Widths: s.Widths(), Paired: s.show}
	splitter := busframe.Splitter{ASCII: s.Name == config.ModbusASCII, Widths: s.Widths(), Roles: busframe.Either, Expected: pairer.Expected}
	var heardAt time.Time
	found := func(f busframe.Frame) {
		switch request := pairer.Add(f, heardAt); {
		case stream == nil:
		case request, f.MayHideRequest():
			stream.ToDevice(f.Wire)
		default:
			stream.FromDevice(f.Wire)
		}
	}
	// A pause must be longer than those that USB adapters make, or that ASCII allows.
	pause := max(50*time.Millisecond, 16*port.Medium().CharTime)
	if splitter.ASCII {
		pause = time.Second
	}

	for buf := make([]byte, 4096); !s.done(); {
		var deadline time.Time
		if since, waiting := pairer.WaitingSince(); splitter.Pending() {
			deadline = time.Now().Add(pause)
		} else if waiting {
			deadline = time.Now().Add(max(time.Until(since.Add(s.timeout)), time.Millisecond))
		}
		_ = port.SetReadDeadline(deadline) // the read reports a closed port
		switch n, err := port.Read(buf); {
		case err == nil:
			heardAt = time.Now()
			splitter.Write(buf[:n], found)
		case !errors.Is(err, os.ErrDeadlineExceeded):
			splitter.Flush(found)
			pairer.GiveUp()
			return cmp.Or(s.err, fmt.Errorf("the port was lost: %w", err))
		case splitter.Pending():
			splitter.Flush(found)
		default:
			pairer.GiveUp()
		}
	}
	return s.err
}

func (s *sniffCommand) show(e busframe.Exchange) {
	if s.done() {
		return
	}
	s.shown++
	if r := resultOf(e, s.Widths()); s.json {
		s.err = cli.PrintJSON(r)
	} else {
		_, s.err = fmt.Fprintln(cli.Stdout, r)
	}
}
