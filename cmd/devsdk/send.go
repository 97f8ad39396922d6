//go:build linux

package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// maxUnshown bounds the unsolicited messages that wait for a slow terminal.
const maxUnshown = 4096

type sendCommand struct {
	linkFlags
	hex, noReply bool
	body         string
	listen       time.Duration
	speaks       proto.Protocol
}

// sendResult is a line of send --json.
type sendResult struct {
	Sent    string  `json:"sent"`
	Outcome string  `json:"outcome"`
	Reply   *string `json:"reply,omitempty"`
	Error   string  `json:"error,omitempty"`
}

func newSend() *cobra.Command {
	var s sendCommand
	cmd := &cobra.Command{
		Use:   "send ADDRESS PAYLOAD...",
		Short: "Send payloads and print the replies",
		Long: `Send each payload in turn and print its reply. The driver adds the framing or
the terminator. A Modbus payload is a PDU, always in hex. Unsolicited input goes
to stderr. A timeout, an exception or an AT error fails the command, but the
payloads after it are still sent.`,
		Example: `  devsdk send scope:5025 --proto scpi '*IDN?'
  devsdk send '/dev/ttyUSB2?baud=115200' --proto at AT+CMGF=1 'AT+CMGS="+15550100"' --body hello
  devsdk send plc-7:502 --proto modbus-tcp '03 0000 000a'`,
		Args: needs("ADDRESS", "PAYLOAD..."),
		RunE: s.run,
	}
	f := cmd.Flags()
	f.BoolVar(&s.hex, "hex", false, "payloads and replies are in hex")
	f.BoolVar(&s.noReply, "no-reply", false, "expect no replies")
	f.StringVar(&s.body, "body", "", "at: the `text` to send at the last payload's prompt")
	durationFlag(cmd, &s.listen, "listen", "go on showing unsolicited input for this long afterwards")
	s.unprompted = true
	s.addUnit(cmd)
	s.addAny(cmd)
	return cmd
}

func (s *sendCommand) run(cmd *cobra.Command, args []string) error {
	o, err := s.options(args[0])
	if err != nil {
		return err
	}
	s.speaks, s.hex = o.Protocol, s.hex || s.name.isModbus()
	commands, err := s.commands(cmd, &o, args[1:])
	if err != nil {
		return err
	}
	defer s.showUnsolicited(&o)()
	dev, err := linux.Open(cmd.Context(), args[0], o)
	if err != nil {
		return err
	}
	defer dev.Close()
	return s.sendAll(cmd.Context(), dev, commands)
}

// commands builds and checks them all, so that a bad one stops the first.
func (s *sendCommand) commands(cmd *cobra.Command, o *linux.Options, payloads []string) (all []core.Command, err error) {
	hasBody := cmd.Flags().Changed("body")
	if hasBody && (s.name != protoAT || s.noReply) {
		return nil, usagef("--body is for --proto at, without --no-reply")
	}
	for i, text := range payloads {
		c := s.command(nil)
		if c.Payload, err = parsePayload(text, s.hex); err != nil {
			return nil, err
		}
		if c.NoReply = s.noReply; hasBody && i == len(payloads)-1 {
			c.Body = []byte(s.body)
		}
		if err := checkCommand(o, c); err != nil {
			return nil, fmt.Errorf("payload %d: %w", i+1, err)
		}
		all = append(all, c)
	}
	return all, s.checkUnit(cmd.Flags().Changed("unit"))
}

func (s *sendCommand) sendAll(ctx context.Context, dev *linux.Device, commands []core.Command) (failed error) {
	for _, c := range commands {
		reply, err := dev.Do(ctx, c, nil)
		result := sendResult{Sent: s.encode(c.Payload), Outcome: outcomeOf(err)}
		if expected, _ := s.speaks.Check(c); err == nil && expected && !c.NoReply {
			result.Reply, err = new(s.encode(reply)), s.refusal(reply)
		}
		if err != nil {
			result.Error, failed = err.Error(), errReported
		}
		if err := s.print(&result); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return errReported
		}
	}
	select {
	case <-time.After(s.listen):
	case <-ctx.Done():
	}
	return failed
}

// refusal returns the error that a reply stands for, if any.
func (s *sendCommand) refusal(reply []byte) (err error) {
	switch {
	case s.name.isModbus():
		err = modbus.ReplyError(reply)
	case s.name == protoAT:
		_, err = line.AT{Finals: s.finals}.Lines(reply)
	}
	return err
}

func (s *sendCommand) encode(payload []byte) string {
	if s.hex {
		return hex.EncodeToString(payload)
	}
	return string(payload)
}

// display makes what encode returned fit for a terminal.
func (s *sendCommand) display(text string) string {
	if s.name != protoAT && s.finals == nil {
		return escape(text)
	}
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = escape(lines[i])
	}
	return strings.Join(lines, "\n")
}

func (s *sendCommand) print(r *sendResult) (err error) {
	if s.json {
		return printJSON(r)
	}
	if r.Reply != nil {
		_, err = fmt.Println(s.display(*r.Reply))
	}
	if r.Error != "" {
		warn(fmt.Errorf("%.40s: %s", r.Sent, r.Error))
	}
	return err
}

// showUnsolicited prints unsolicited input off the owner, which must not block.
// Call the result once the device has closed.
func (s *sendCommand) showUnsolicited(o *linux.Options) (finish func()) {
	queue, lost := make(chan string, maxUnshown), false
	o.OnUnsolicited = func(_ *linux.Device, payload []byte) {
		select {
		case queue <- s.encode(payload):
		default:
			lost = true
		}
	}
	var printer sync.WaitGroup
	printer.Go(func() {
		for text := range queue {
			if s.json {
				_ = printJSON(map[string]string{"unsolicited": text}) // the replies report a broken stdout
			} else {
				fmt.Fprintln(os.Stderr, "unsolicited:", s.display(text))
			}
		}
	})
	return func() {
		close(queue)
		printer.Wait()
		if lost {
			warn(errors.New("some unsolicited input came too fast to be shown"))
		}
	}
}
