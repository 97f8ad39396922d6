//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/bench/internal/stats"
)

const (
	panelWidth, titleHeight = 400, 44
	labelWidth, longestBar  = 115, 225
	barSpacing              = 19
)

// chart returns an SVG of a table's rates. It has a panel of bars for each row, two
// abreast, each to its own scale.
func chart(t table) string {
	panelHeight := titleHeight + barSpacing*len(t.clientNames())
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n", 2*panelWidth, (len(t.rows)+1)/2*panelHeight)
	b.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	for i, r := range t.rows {
		drawPanel(&b, r, t.results[i], i%2*panelWidth+labelWidth, i/2*panelHeight)
	}
	return b.String() + "</svg>\n"
}

func drawPanel(b *strings.Builder, r row, all results, x, y int) {
	fmt.Fprintf(b, `<text x="%d" y="%d" font-weight="bold">%s: thousand commands a second</text>`+"\n", x, y+22, r.name)
	var rates []float64
	for _, c := range r.clients {
		rates = append(rates, stats.Median(all.series(c.name, rate))*rate.scale)
	}
	for i, c := range r.clients {
		top, length, colour := y+34+i*barSpacing, max(int(rates[i]/slices.Max(rates)*longestBar), 1), "#a8adb3"
		if isOurs(c.name) {
			colour = "#1f6fb2"
		}
		fmt.Fprintf(b, `<text x="%d" y="%d" text-anchor="end">%s</text>`, x-6, top+11, c.name)
		fmt.Fprintf(b, `<rect x="%d" y="%d" width="%d" height="14" fill="%s"/>`, x, top, length, colour)
		fmt.Fprintf(b, `<text x="%d" y="%d">%s</text>`+"\n", x+length+5, top+11, formatFigure(rates[i]))
	}
}
