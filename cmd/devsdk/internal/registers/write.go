//go:build linux

package registers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

type writeCommand struct {
	cli.Link
	layout
	function int
	source   config.Source
}

// Write returns devsdk write.
func Write() *cobra.Command {
	var w writeCommand
	cmd := &cobra.Command{
		Use:   "write ADDRESS POINT VALUE...",
		Short: "Write Modbus registers or coils, or a named value",
		Long: `Write values from a point onwards, in one request. A coil takes on, off, true,
false, 1 or 0. A string is padded with NULs to COUNT registers.

With --map, POINT is a name and VALUE is in its engineering units, or a label.
The value is checked against the map, written once, and read back. The outcome
is verified, differs, refused, not_sent or unknown. With --proto scpi, at or line,
the map is that of an instrument.

` + pointHelp,
		Example: `  devsdk write plc-7:502 holding:100 1 2 0x1f
  devsdk write plc-7:502 40101 -12.5 --as float32 --order cdab
  devsdk write /dev/ttyUSB0 coil:3 on --unit 7
  devsdk write inverter 123.WMaxLimPct 60 --map sunspec
  devsdk write supply:5025 limit 12.5 --proto scpi --map supply.csv`,
		Args: cli.Needs("ADDRESS", "POINT", "VALUE..."),
		RunE: w.run,
	}
	t := &config.Table{}
	w.AddUnit(t)
	w.addLayout(t, formatNames)
	config.Add(t, &w.function, "function", "N", parseFunction,
		"6 or 16 for registers, 5 or 15 for coils (default 6 or 5 for a single one)")
	w.source.AddFields(t, &w.order)
	w.AddFor(t, slices.Concat(config.ModbusProtocols, config.TextProtocols))
	return cli.WithFlags(cmd, t)
}

func parseFunction(s string) (int, error) {
	switch n, _ := config.ParseInt(s, mbwire.WriteCoil, mbwire.WriteRegisters); n {
	case mbwire.WriteCoil, mbwire.WriteRegister, mbwire.WriteCoils, mbwire.WriteRegisters:
		return n, nil
	}
	return 0, errors.New("want 6 or 16 for registers, or 5 or 15 for coils")
}

func (w *writeCommand) run(cmd *cobra.Command, args []string) error {
	o, err := w.Options(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	if w.Table.Given("map") {
		return w.runNamed(cmd.Context(), o, args[1], args[2:])
	}
	if w.Name.IsText() {
		return config.Invalid("a write by %s needs --map; to send a command as it is, use devsdk send", w.Name)
	}
	if err := cmp.Or(cli.Refuse(w.Table, "a write with --map", "models", "retries"), cli.RefuseListFlags(w.Table)); err != nil {
		return err
	}
	p, err := parsePoint(args[1])
	if err != nil {
		return err
	}
	pdu, values, err := w.plan(p, args[2:])
	if err != nil {
		return config.Invalid("%v: %w", p, err)
	}
	if err := w.Check(&o, w.Command(pdu)); err != nil {
		return err
	}
	dev, closeLink, err := w.Open(cmd.Context(), o)
	if err != nil {
		printUnopened(&w.Link, w.Unit, p, err)
		return err
	}
	defer closeLink()
	reply, err := dev.Do(cmd.Context(), w.Command(pdu), nil)
	if err == nil {
		err = adviseFunction(modbus.ReplyError(reply), pdu[0])
	}
	return w.print(p, values, pdu[0], err)
}

// adviseFunction adds advice to a device's refusal of a function that writes one value.
func adviseFunction(err error, function byte) error {
	other, single := map[byte]int{mbwire.WriteCoil: mbwire.WriteCoils, mbwire.WriteRegister: mbwire.WriteRegisters}[function]
	if !single || !errors.Is(err, modbus.IllegalFunction) {
		return err
	}
	return &core.Diagnosis{Err: modbus.IllegalFunction, Advice: []core.Advice{{Option: "Function", Value: strconv.Itoa(other)}}}
}

// plan returns the request, and the values as the device will hold them.
func (w *writeCommand) plan(p point, texts []string) (pdu []byte, values []value, err error) {
	isText := p.Table == modbus.Holding && w.as.isText()
	switch {
	case !p.Table.Writable():
		return nil, nil, errors.New("only holding registers and coils can be written")
	case w.as == everyFormat:
		return nil, nil, errors.New("--as all is for read")
	case isText && len(texts) > 1:
		return nil, nil, errors.New("a string is one value; put it in quotes")
	case p.Table == modbus.Coil && p.count+p.span != 0 && p.count+p.span != len(texts):
		return nil, nil, fmt.Errorf("the point has %s, with %s", report.Plural(p.count+p.span, "coil"), report.Plural(len(texts), "value"))
	case p.Table == modbus.Coil:
		return w.planCoils(p, texts)
	}
	w.words = w.WordsAt(int(p.Offset))
	words, err := w.encode(p, texts)
	if err != nil {
		return nil, nil, err
	}
	single, err := w.single(p.Table, len(words)/w.words)
	switch {
	case err != nil:
	case single && (w.words == 1 || w.function == mbwire.WriteRegister): // few devices take a wide register by function 6
		pdu, err = modbus.AppendWriteWideRegister(nil, p.Offset, words)
	default:
		pdu, err = modbus.AppendWriteWideRegisters(nil, p.Offset, 2*w.words, words)
	}
	return pdu, w.values(words), err
}

// encode returns the values as 16-bit words, which fill the point's registers.
func (w *writeCommand) encode(p point, texts []string) (words []uint16, err error) {
	size, err := w.size(p)
	if err != nil {
		return nil, err
	}
	if w.as.isText() {
		bytes := 2 * w.words
		words = make([]uint16, w.words*cmp.Or(p.count, p.span, (len(texts[0])+bytes-1)/bytes, 1))
		return words, modbus.PutText(words, texts[0], w.order)
	}
	for _, s := range texts {
		if words, err = w.as.encode(words, s, w.order); err != nil {
			return nil, err
		}
	}
	switch {
	case len(words)%w.words != 0:
		return nil, fmt.Errorf("a register of %d bytes takes %d %v values; --as chooses a wider type", 2*w.words, w.words/w.as.width, w.as)
	case p.count != 0 && size*w.words != len(words):
		return nil, fmt.Errorf("the count is %d, with %s", p.count, report.Plural(len(texts), "value"))
	case p.span != 0 && size*w.words != len(words):
		return nil, fmt.Errorf("the range has %s, and the values take %d", report.Plural(size, "register"), len(words)/w.words)
	}
	return words, nil
}

func (w *writeCommand) planCoils(p point, texts []string) (pdu []byte, values []value, err error) {
	bits := make([]bool, len(texts))
	for i, s := range texts {
		bits[i], err = parseBit(s)
		if err != nil {
			return nil, nil, err
		}
	}
	single, err := w.single(p.Table, len(bits))
	if single {
		pdu = modbus.AppendWriteCoil(nil, p.Offset, bits[0])
	} else if err == nil {
		pdu, err = modbus.AppendWriteCoils(nil, p.Offset, bits)
	}
	return pdu, bitValues(bits), err
}

// single reports whether n items of a table are written by its function for just one.
func (w *writeCommand) single(t modbus.Table, n int) (bool, error) {
	thing, one, many := "register", mbwire.WriteRegister, mbwire.WriteRegisters
	if t.HasBits() {
		thing, one, many = "coil", mbwire.WriteCoil, mbwire.WriteCoils
	}
	switch {
	case w.function != 0 && w.function != one && w.function != many:
		return false, fmt.Errorf("a %s is written by function %d or %d, not %d", thing, one, many, w.function)
	case w.function == one && n > 1:
		return false, fmt.Errorf("function %d writes one %s, not %d; use %d", one, thing, n, many)
	}
	return n == 1 && w.function != many, nil
}

func (w *writeCommand) print(p point, values []value, function byte, failure error) (err error) {
	if w.JSON {
		err = cli.PrintJSON(resultAt(w.Unit, p, values, failure))
	} else if failure == nil {
		_, err = fmt.Fprintf(cli.Stdout, "wrote %s at %v with function %d\n", report.Plural(len(values), "value"), p, function)
	}
	hint := p.hint(failure)
	if other := p.otherMeaning(); other != "" && hint == "" {
		cli.Note(other)
	}
	if failure != nil {
		return fmt.Errorf("%v: %w%s", p, failure, hint)
	}
	return err
}
