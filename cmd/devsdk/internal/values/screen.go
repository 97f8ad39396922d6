//go:build linux

package values

import (
	"bufio"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
)

const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l" // the alternate screen, with no cursor and no wrapping
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"

	styleBold    = "1"
	styleReverse = "7"
	styleRed     = "31"
	styleGreen   = "32"
	styleYellow  = "33"
)

type key uint8

const (
	keyQuit key = iota + 1
	keyUp
	keyDown
	keyPageUp
	keyPageDown
	keyHome
	keyEnd
)

// keyCodes are what terminals send for the keys, and less's letters for them.
var keyCodes = map[string]key{
	"q": keyQuit, "Q": keyQuit, "\x03": keyQuit, "\x04": keyQuit,
	"k": keyUp, "\x1b[A": keyUp, "\x1bOA": keyUp,
	"j": keyDown, "\x1b[B": keyDown, "\x1bOB": keyDown, "\r": keyDown,
	"b": keyPageUp, "\x1b[5~": keyPageUp,
	" ": keyPageDown, "\x1b[6~": keyPageDown,
	"g": keyHome, "\x1b[H": keyHome, "\x1bOH": keyHome, "\x1b[1~": keyHome,
	"G": keyEnd, "\x1b[F": keyEnd, "\x1bOF": keyEnd, "\x1b[4~": keyEnd,
}

// screen is the whole terminal, for a view that is drawn again and again.
type screen struct {
	keys  chan key    // nil without a keyboard
	saved *term.State // the keyboard's
}

func canShowTable() bool { return term.IsTerminal(unix.Stdout) && os.Getenv("TERM") != "dumb" }

func openScreen() (s *screen, err error) {
	s = &screen{}
	// A job in the background would be stopped for touching the keyboard.
	if group, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP); err == nil && group == unix.Getpgrp() {
		s.saved, err = term.MakeRaw(unix.Stdin)
		if err != nil {
			return nil, err
		}
		s.keys = make(chan key)
		go readKeys(os.Stdin, s.keys) // until the program ends
	}
	_, _ = io.WriteString(cli.Stdout, enterScreen) // the first draw reports a failure
	return s, nil
}

func (s *screen) close() {
	// If these fail, the terminal is gone.
	_, _ = io.WriteString(cli.Stdout, leaveScreen)
	if s.saved != nil {
		_ = term.Restore(unix.Stdin, s.saved)
	}
}

func screenSize() (width, height int) {
	if width, height, err := term.GetSize(unix.Stdout); err == nil && width > 0 && height > 0 {
		return width, height
	}
	return 80, 24
}

// draw replaces what is shown, in one write so that nothing flickers.
func (s *screen) draw(lines []string) error {
	_, err := io.WriteString(cli.Stdout, "\x1b[H\x1b[K"+strings.Join(lines, "\r\n\x1b[K")+"\x1b[J")
	return err
}

func readKeys(keyboard io.Reader, keys chan<- key) {
	var code string
	for in := bufio.NewReader(keyboard); ; {
		c, err := in.ReadByte()
		if err != nil {
			return
		}
		if code += string(rune(c)); !beginsKeyCode(code) {
			code = string(rune(c))
		}
		if k, whole := keyCodes[code]; whole {
			keys <- k
			code = ""
		}
	}
}

func beginsKeyCode(s string) bool {
	for code := range keyCodes {
		if strings.HasPrefix(code, s) {
			return true
		}
	}
	return false
}

func styled(style, text string) string {
	if style == "" || text == "" || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[m"
}

// columns returns how wide printable text is on a terminal.
func columns(s string) (n int) {
	for _, r := range s {
		n += runeColumns(r)
	}
	return n
}

func runeColumns(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

// fit cuts text to a width of at least 1. The cut is marked, so that part of a number is
// not taken for the whole.
func fit(s string, room int) string {
	if columns(s) <= room {
		return s
	}
	for i, r := range s {
		if room -= runeColumns(r); room < 1 {
			return s[:i] + "…"
		}
	}
	return s
}
