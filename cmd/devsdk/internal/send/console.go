//go:build linux

package send

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
)

const (
	// maxPipedLine holds the longest SCPI command by default, in hex with spaces.
	maxPipedLine = 4 << 20

	// maxTypedLine is where the editor stops taking keys, so a line this long may be cut.
	maxTypedLine = 4096
)

var errTypedLine = fmt.Errorf("a typed line must have under %d characters; pipe a longer one in", maxTypedLine)

// console reads lines from stdin, with editing and history on a terminal.
type console struct {
	editor  *term.Terminal // nil unless stdin and stderr are terminals
	restore *term.State
	piped   *bufio.Scanner
}

// openConsole routes the program's output through the editor, which redraws the
// line being typed. Call it before anything else can print, and close it last.
func openConsole() (*console, error) {
	if !term.IsTerminal(unix.Stdin) || !term.IsTerminal(unix.Stderr) {
		c := &console{piped: bufio.NewScanner(os.Stdin)}
		c.piped.Buffer(nil, maxPipedLine)
		return c, nil
	}
	restore, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		return nil, fmt.Errorf("setting up the terminal: %w", err)
	}
	c := &console{restore: restore, editor: term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "> ")}
	if err := keepInterrupt(); err != nil {
		c.close()
		return nil, fmt.Errorf("setting up the terminal: %w", err)
	}
	cli.Stderr = c.editor
	if term.IsTerminal(unix.Stdout) {
		cli.Stdout = c.editor
	}
	return c, nil
}

// keepInterrupt lets Ctrl-C stop a command that is waiting, while no keys are read.
// It also keeps line ends working for a program that stdout is piped to.
func keepInterrupt() error {
	t, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	if err != nil {
		return err
	}
	t.Lflag |= unix.ISIG
	t.Oflag |= unix.OPOST
	t.Cc[unix.VSUSP], t.Cc[unix.VQUIT] = 0, 0 // these would leave the terminal raw
	return unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, t)
}

func (c *console) close() {
	if c.editor != nil {
		cli.Stdout, cli.Stderr = os.Stdout, os.Stderr
		fmt.Fprint(cli.Stderr, "\r\x1b[K")
		_ = term.Restore(unix.Stdin, c.restore) // it fails only if the terminal is gone
	}
}

// next returns the next line, or io.EOF once the input or ctx has ended. After
// that it must not be called again.
func (c *console) next(ctx context.Context) (string, error) {
	var (
		text string
		err  error
	)
	done := make(chan struct{})
	go func() { // a read of stdin cannot be cancelled
		text, err = c.read()
		close(done)
	}()
	select {
	case <-done:
		return text, err
	case <-ctx.Done():
		return "", io.EOF
	}
}

func (c *console) read() (string, error) {
	if c.editor != nil {
		if width, height, err := term.GetSize(unix.Stderr); err == nil && width > 0 {
			_ = c.editor.SetSize(width, height) // ReadLine reports a broken terminal
		}
		text, err := c.editor.ReadLine()
		if utf8.RuneCountInString(text) >= maxTypedLine {
			return "", errTypedLine
		}
		return text, err
	}
	switch {
	case c.piped.Scan():
		return strings.TrimPrefix(c.piped.Text(), "\ufeff"), nil // an editor's byte order mark
	case errors.Is(c.piped.Err(), bufio.ErrTooLong):
		return "", fmt.Errorf("a line of input is over the limit of %d bytes", maxPipedLine)
	case c.piped.Err() != nil:
		return "", c.piped.Err()
	}
	return "", io.EOF
}
