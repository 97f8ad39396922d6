//go:build linux

package monitor

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/devsdk/devsdk/ledger"
)

// exposition writes Prometheus's text format. A registry holds and sorts
// several objects for each series, which is too dear for a site with 200,000 of them.
//
// The format wants a family's series together, so each family has a buffer.
type exposition struct {
	out      io.Writer
	byName   map[string]*bytes.Buffer
	families []*bytes.Buffer // in the order of their first series
}

func (s Scrape) histogram(name, help string, h *ledger.Histogram) {
	e, f, bucket := s.to, Family{s, "histogram", name, help, nil}, Family{s, "histogram", name, help, []string{"le"}}
	for d := firstBucket; d <= lastBucket; d *= 2 {
		e.line(bucket, "_bucket", float64(h.CountBelow(d)), []string{strconv.FormatFloat(d.Seconds(), 'g', -1, 64)})
	}
	e.line(bucket, "_bucket", float64(h.Count()), []string{"+Inf"})
	e.line(f, "_sum", h.SumSeconds(), nil)
	e.line(f, "_count", float64(h.Count()), nil)
}

func (e *exposition) line(f Family, suffix string, value float64, labels []string) {
	text := e.textOf(f)
	line := append(append(append(text.AvailableBuffer(), prefix...), f.name...), suffix...)
	joint := byte('{')
	for _, l := range f.subject {
		line, joint = appendLabel(append(line, joint), l), ','
	}
	for i, name := range f.labels {
		line, joint = appendLabel(append(line, joint), label{name, labels[i]}), ','
	}
	if joint == ',' {
		line = append(line, '}')
	}
	text.Write(append(strconv.AppendFloat(append(line, ' '), value, 'g', -1, 64), '\n'))
}

func (e *exposition) textOf(f Family) *bytes.Buffer {
	text := e.byName[f.name]
	if text == nil {
		text = &bytes.Buffer{}
		fmt.Fprintf(text, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", prefix+f.name, f.help, f.kind)
		e.byName[f.name], e.families = text, append(e.families, text)
	}
	return text
}

// appendLabel takes any bytes. What the format has no escape for, which is a control
// character or a byte that is not UTF-8, becomes U+FFFD and two hex digits for each byte.
// So does U+FFFD itself, so that different names never give the same label.
func appendLabel(dst []byte, l label) []byte {
	dst = append(append(dst, l.name...), `="`...)
	for s := l.value; s != ""; {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '\\' || r == '"':
			dst = append(dst, '\\', s[0])
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == utf8.RuneError || unicode.IsControl(r):
			for i := range size {
				dst = fmt.Appendf(dst, "%c%02x", utf8.RuneError, s[i])
			}
		default:
			dst = append(dst, s[:size]...)
		}
		s = s[size:]
	}
	return append(dst, '"')
}
