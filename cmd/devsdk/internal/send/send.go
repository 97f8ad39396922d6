//go:build linux

// Package send is the command that sends raw payloads, and its console.
package send

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// maxUnshown bounds the unsolicited messages that wait for a slow terminal.
const maxUnshown = 4096

type sendCommand struct {
	cli.Link
	hex, noReply  bool
	body, bodyHex string
	listen        time.Duration
	options       linux.Options
	failed        error // cli.ErrReported, once a payload has failed
}

// sendResult is a line of send --json.
type sendResult struct {
	Sent     string  `json:"sent"`
	Outcome  string  `json:"outcome"`
	Reply    *string `json:"reply,omitempty"`
	ReplyHex string  `json:"reply_hex,omitempty"` // of a reply that JSON cannot hold as text
	Error    string  `json:"error,omitempty"`
}

// Command returns devsdk send.
func Command() *cobra.Command {
	var s sendCommand
	cmd := &cobra.Command{
		Use:   "send ADDRESS [PAYLOAD...]",
		Short: "Send payloads and print the replies",
		Long: `Send each payload in turn and print its reply. The driver adds the framing or
the terminator. A Modbus payload is a PDU, always in hex. Unsolicited input goes
to stderr. A timeout, an exception or an AT error fails the command, but the
payloads after it are still sent.

With no payloads, each line of stdin is one. On a terminal that is a console,
with editing and history; Ctrl-D or Ctrl-C leaves it.`,
		Example: `  devsdk send scope:5025 --proto scpi '*IDN?'
  devsdk send '/dev/ttyUSB2?baud=115200' --proto at AT+CMGF=1 'AT+CMGS="+15550100"' --body hello
  devsdk send plc-7:502 --proto modbus-tcp '03 0000 000a'`,
		Args: cli.Needs("ADDRESS..."),
		RunE: s.run,
	}
	t := &config.Table{}
	t.Switch(&s.hex, "hex", "payloads and replies are in hex")
	t.Switch(&s.noReply, "no-reply", "expect no replies")
	t.Text(&s.body, "body", "at: the `text` to send at the last payload's prompt")
	t.Text(&s.bodyHex, "body-hex", "at: the same, as `bytes` in hex")
	t.Pause(&s.listen, "listen", "go on showing unsolicited input for this long afterwards")
	s.Plain.Unprompted = true
	s.AddUnit(t)
	s.AddFor(t, config.AllProtocols)
	return cli.WithFlags(cmd, t)
}

func (s *sendCommand) run(cmd *cobra.Command, args []string) (err error) {
	if address.IsVISA(args[0]) && !s.Table.Given("proto") {
		s.Name = config.SCPI
	}
	var lines *console
	if len(args) == 1 {
		if lines, err = openConsole(); err != nil {
			return err
		}
		defer lines.close()
	}
	ctx := cmd.Context()
	s.options, err = s.Options(ctx, args[0])
	if err != nil {
		return err
	}
	s.hex = s.hex || s.Name.HasUnits()
	commands, err := s.commands(args[1:])
	if err != nil {
		return err
	}
	stopShowing := s.showUnsolicited()
	defer stopShowing()
	dev, closeLink, err := s.Open(ctx, s.options)
	if err != nil {
		return err
	}
	defer closeLink()
	for _, c := range commands {
		if err := s.send(ctx, dev, c); err != nil {
			return err
		}
	}
	if lines != nil {
		if err := s.converse(ctx, dev, lines); err != nil {
			return err
		}
	}
	select {
	case <-time.After(s.listen):
	case <-ctx.Done():
	}
	return s.failed
}

// commands builds and checks them all, so that a bad one stops the first.
func (s *sendCommand) commands(payloads []string) (all []core.Command, err error) {
	hasBody := s.Table.Given("body") || s.Table.Given("body-hex")
	switch {
	case s.Table.Given("body") && s.Table.Given("body-hex"):
		return nil, config.Invalid("give --body or --body-hex, not both")
	case hasBody && (s.Name != config.AT || s.noReply || len(payloads) == 0):
		return nil, config.Invalid("--body is for --proto at, with a payload and without --no-reply")
	}
	if err := cmp.Or(cli.RefuseUnless(&s.Protocol, config.BusProtocols, "unit"), s.Check(&s.options)); err != nil {
		return nil, err
	}
	for i, text := range payloads {
		c, err := s.build(text, hasBody && i == len(payloads)-1)
		if err != nil {
			return nil, fmt.Errorf("payload %d: %w", i+1, err)
		}
		all = append(all, c)
	}
	return all, nil
}

func (s *sendCommand) build(text string, hasBody bool) (core.Command, error) {
	payload, err := config.ParsePayload(text, s.hex)
	c := s.Command(payload)
	c.NoReply = s.noReply
	if err == nil && hasBody {
		c.Body, err = s.bodyFor(payload)
	}
	if err != nil {
		return c, err
	}
	return c, s.Check(&s.options, c)
}

// bodyFor returns a body that is never nil. With --hex it is in hex if the command
// counts its bytes; one that Ctrl-Z ends can only be text.
func (s *sendCommand) bodyFor(payload []byte) (body []byte, err error) {
	if s.Table.Given("body-hex") {
		body, err = config.ParsePayload(s.bodyHex, true)
		return append([]byte{}, body...), err
	}
	if s.hex {
		body, err = config.ParsePayload(s.body, true)
		if err == nil && body != nil && s.ATProtocol().CountsBody(&proto.Request{Payload: payload, Body: body}) {
			return body, nil
		}
	}
	return []byte(s.body), nil
}

// converse sends each line that is not blank. A bad line fails only itself.
func (s *sendCommand) converse(ctx context.Context, dev *linux.Device, lines *console) error {
	for {
		text, err := lines.next(ctx)
		switch {
		case errors.Is(err, io.EOF):
			if lines.editor != nil {
				s.failed = nil // a person has seen each error, and chose to leave
			}
			return nil
		case errors.Is(err, errTypedLine):
			cli.Warn(err)
			continue
		case err != nil:
			return err
		case strings.TrimSpace(text) == "":
			continue
		}
		if c, refused := s.build(text, false); refused != nil {
			err = s.print(&sendResult{Sent: text, Outcome: cli.OutcomeOf(refused)}, refused)
		} else {
			err = s.send(ctx, dev, c)
		}
		if err != nil {
			return err
		}
	}
}

// send returns an error only if nothing more should be sent.
func (s *sendCommand) send(ctx context.Context, dev *linux.Device, c core.Command) error {
	reply, err := dev.Do(ctx, c, nil)
	result := sendResult{Sent: s.encode(c.Payload), Outcome: cli.OutcomeOf(err)}
	if expected, _ := s.options.Protocol.Check(c); err == nil && expected && !c.NoReply {
		result.Reply, err = new(s.encode(reply)), s.refusal(reply)
		result.ReplyHex = hexUnlessText(*result.Reply)
	} else if d, ok := errors.AsType[*core.Diagnosis](err); ok {
		result.ReplyHex = hex.EncodeToString(d.Reply)
	}
	if err := s.print(&result, err); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return cli.ErrReported
	}
	return nil
}

// hexUnlessText returns in hex what a JSON string would alter, and otherwise nothing.
func hexUnlessText(s string) string {
	if utf8.ValidString(s) {
		return ""
	}
	return hex.EncodeToString([]byte(s))
}

// refusal returns the error that a reply stands for, if any.
func (s *sendCommand) refusal(reply []byte) (err error) {
	switch {
	case s.Name.IsModbus():
		err = modbus.ReplyError(reply)
	case s.Name == config.AT:
		_, err = s.ATProtocol().Lines(reply)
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
	if s.Name != config.AT && s.Plain.Finals == nil && s.Plain.Prompt == "" {
		return report.Escape(text)
	}
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = report.Escape(lines[i])
	}
	return strings.Join(lines, "\n")
}

func (s *sendCommand) print(r *sendResult, failure error) (err error) {
	if failure != nil {
		r.Error = cli.Flags.Describe(failure)
		s.failed = cli.ErrReported
	}
	if s.JSON {
		err = cli.PrintJSON(r)
	} else if r.Reply != nil {
		_, err = fmt.Fprintln(cli.Stdout, s.display(*r.Reply))
	}
	if failure != nil && !s.JSON {
		cli.Note(fmt.Sprintf("%.40s: %s", r.Sent, r.Error))
	}
	return err
}

// unsolicitedResult is a line of send --json.
type unsolicitedResult struct {
	Text string `json:"unsolicited"`
	Hex  string `json:"unsolicited_hex,omitempty"`
}

// showUnsolicited prints unsolicited input off the owner, which must not block.
// Call the result once the device has closed.
func (s *sendCommand) showUnsolicited() (finish func()) {
	queue, lost := make(chan string, maxUnshown), false
	s.options.OnUnsolicited = func(_ *linux.Device, payload []byte) {
		select {
		case queue <- s.encode(payload):
		default:
			lost = true
		}
	}
	var printer sync.WaitGroup
	printer.Go(func() {
		for text := range queue {
			if s.JSON {
				_ = cli.PrintJSON(unsolicitedResult{text, hexUnlessText(text)}) // the replies report a broken stdout
			} else {
				fmt.Fprintln(cli.Stderr, "unsolicited:", s.display(text))
			}
		}
	})
	return func() {
		close(queue)
		printer.Wait()
		if lost {
			cli.Warn(errors.New("some unsolicited input came too fast to be shown"))
		}
	}
}
