package main

import (
	"fmt"
	"strings"
)

const (
	panelWidth, panelHeight = 400, 220
	labelWidth, longestBar  = 115, 225
	rowHeight               = 19
)

// draw returns an SVG with a panel of bars for each shape, each to its own scale.
func draw(r *results) string {
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n", 2*panelWidth, 2*panelHeight)
	b.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	for i, shape := range shapes {
		drawPanel(&b, r, shape, i%2*panelWidth, i/2*panelHeight)
	}
	return b.String() + "</svg>\n"
}

func drawPanel(b *strings.Builder, r *results, shape string, x, y int) {
	fmt.Fprintf(b, `<text x="%d" y="%d" font-weight="bold">%s: thousand commands a second</text>`+"\n", x+labelWidth, y+22, shape)
	var fastest float64
	for _, c := range clients {
		fastest = max(fastest, r.roundTrip(shape, c, "cmds/s"))
	}
	for row, c := range clients {
		rate, top, colour := r.roundTrip(shape, c, "cmds/s"), y+34+row*rowHeight, "#a8adb3"
		if strings.HasPrefix(c, "devsdk") {
			colour = "#1f6fb2"
		}
		length := max(int(rate/fastest*longestBar), 1)
		fmt.Fprintf(b, `<text x="%d" y="%d" text-anchor="end">%s</text>`, x+labelWidth-6, top+11, c)
		fmt.Fprintf(b, `<rect x="%d" y="%d" width="%d" height="14" fill="%s"/>`, x+labelWidth, top, length, colour)
		fmt.Fprintf(b, `<text x="%d" y="%d">%.0f</text>`+"\n", x+labelWidth+length+5, top+11, rate/1000)
	}
}
