//go:build linux

package values

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

const (
	redrawEvery = 200 * time.Millisecond
	columnGap   = "  "
)

// The columns of the table.
const (
	columnUnit = iota
	columnName
	columnValue
	columnUnits
	columnQuality
	columnAge
	columnNote
	columnCount
)

type tableRow struct {
	cells [columnCount]string
	style string // of its quality
}

var (
	tableHeader   = tableRow{cells: [...]string{"UNIT", "NAME", "VALUE", "", "QUALITY", "AGE", ""}}
	qualityStyles = map[poll.Quality]string{poll.Good: styleGreen, poll.Invalid: styleYellow, poll.Refused: styleRed, poll.Unreachable: styleRed}
)

// valueTable is the live view of poll.
type valueTable struct {
	devices []*poll.Device
	address string

	readings []poll.Reading
	widths   [columnCount]int // which only grow, so that the columns stay put
	top      int              // the first reading on the screen
}

// showTable draws the readings until the polling ends or the user quits, and then leaves
// all of them on the terminal.
func showTable(ctx context.Context, poller *poll.Poller, devices []*poll.Device, address string) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	failed, ended := failures{}, make(chan struct{})
	go func() {
		defer close(ended)
		for _, readings := range poller.Updates(ctx) {
			failed.update(readings)
		}
	}()
	t := valueTable{devices: devices, address: address}
	t.widths[columnName] = longestName(allReadings(nil, devices))
	if err := t.follow(ended, quit); err != nil {
		return err
	}
	t.refresh()
	width, _ := screenSize() // an error may wrap, since its advice is at the end
	if _, err := fmt.Fprintln(cli.Stdout, strings.Join(t.lines(0, len(t.readings), width, math.MaxInt), "\n")); err != nil {
		return err
	}
	return failed.err()
}

func (t *valueTable) follow(ended <-chan struct{}, quit func()) error {
	s, err := openScreen()
	if err != nil {
		return err
	}
	defer s.close()
	for tick := time.Tick(redrawEvery); ; {
		width, height := screenSize()
		page := max(height-2, 1) // less the header and the status
		t.refresh()
		t.top = max(min(t.top, len(t.readings)-page), 0)
		end := min(t.top+page, len(t.readings))
		if err := s.draw(append(t.lines(t.top, end, width, width), styled(styleReverse, fit(t.status(end, s.keys != nil), width)))); err != nil {
			return err
		}
		select {
		case <-ended:
			return nil
		case <-tick:
		case k := <-s.keys:
			if k == keyQuit {
				quit()
			}
			t.top += map[key]int{keyUp: -1, keyDown: 1, keyPageUp: -page, keyPageDown: page, keyHome: -t.top, keyEnd: len(t.readings)}[k]
		}
	}
}

func (t *valueTable) refresh() { t.readings = allReadings(t.readings[:0], t.devices) }

// allReadings appends those of some devices. One that is mute gets one with no name.
func allReadings(dst []poll.Reading, devices []*poll.Device) []poll.Reading {
	for _, d := range devices {
		dst = d.Readings(dst)
		if err := whyMute(d); err != nil {
			dst = append(dst, poll.Reading{Device: d.Name(), Unit: d.Unit(), Point: &points.Point{}, Time: time.Now(), Err: err})
		}
	}
	return dst
}

// lines returns the header and some of the readings, laid out for a width and cut at a limit.
func (t *valueTable) lines(first, end, width, limit int) []string {
	rows, now := []tableRow{tableHeader}, time.Now()
	for i := first; i < end; i++ {
		rows = append(rows, rowOf(&t.readings[i], now))
	}
	for _, row := range rows {
		for c, cell := range row.cells {
			t.widths[c] = max(t.widths[c], columns(cell))
		}
	}
	lines, sizes := make([]string, len(rows)), t.sizes(width)
	for i := range rows {
		lines[i] = rows[i].line(sizes, limit)
	}
	lines[0] = styled(styleBold, lines[0])
	return lines
}

func rowOf(r *poll.Reading, now time.Time) tableRow {
	row := tableRow{style: qualityStyles[r.Quality]}
	row.cells[columnUnit] = placeOf(r)
	row.cells[columnName] = report.Escape(r.Point.Name)
	row.cells[columnUnits] = report.Escape(r.Point.Unit)
	if r.Time.IsZero() {
		return row // not read yet
	}
	row.cells[columnValue] = report.Escape(r.Value.String())
	row.cells[columnQuality] = r.Quality.String()
	row.cells[columnNote] = report.Escape(r.Label)
	if age := now.Sub(r.Time); age < time.Minute {
		row.cells[columnAge] = fmt.Sprintf("%.1fs", age.Seconds())
	} else {
		row.cells[columnAge] = age.Round(time.Second).String()
	}
	if r.Err != nil {
		row.cells[columnNote] = report.Escape(cli.Flags.Describe(r.Err))
	}
	return row
}

// sizes returns the columns' widths on a screen. Long units, texts and names give way, so
// that the quality stays in view.
func (t *valueTable) sizes(width int) [columnCount]int {
	sizes := t.widths
	if len(t.devices) == 1 {
		sizes[columnUnit] = 0
	}
	excess := -width - len(columnGap)
	for _, size := range sizes[:columnNote] {
		excess += size + min(size, 1)*len(columnGap)
	}
	for _, c := range []struct{ column, least int }{{columnUnits, 5}, {columnValue, max(width/4, 8)}, {columnName, 8}} {
		cut := max(min(excess, sizes[c.column]-c.least), 0)
		sizes[c.column], excess = sizes[c.column]-cut, excess-cut
	}
	return sizes
}

// line lays out a row, and cuts it off where the room ends.
func (r *tableRow) line(sizes [columnCount]int, room int) string {
	var line strings.Builder
	for c, cell := range r.cells {
		if sizes[c] == 0 || room <= 0 {
			continue
		}
		cell = fit(cell, sizes[c])
		padding := strings.Repeat(" ", sizes[c]-columns(cell))
		if c == columnValue || c == columnAge {
			cell, padding = padding+cell, ""
		}
		if cell = fit(cell, room); c == columnQuality {
			cell = styled(r.style, cell)
		}
		line.WriteString(cell + padding + columnGap)
		room -= sizes[c] + len(columnGap)
	}
	return strings.TrimRight(line.String(), " ")
}

// status puts first what matters most, since a narrow screen cuts off the end.
func (t *valueTable) status(end int, hasKeys bool) string {
	var parts []string
	if end-t.top < len(t.readings) {
		parts = append(parts, fmt.Sprintf("%d-%d of %d", t.top+1, end, len(t.readings)))
		if hasKeys {
			parts[0] += " ↑↓"
		}
	}
	s := t.devices[0].Status()
	if p := s.Periods[0]; p.Real > 0 {
		period := fmt.Sprint("every ", report.Rounded(p.Real))
		if p.Asked > 0 && p.Real > p.Asked*11/10 {
			period += fmt.Sprintf(" (asked %v)", p.Asked)
		}
		parts = append(parts, period, fmt.Sprintf("load %.0f%%", 100*s.Load))
	}
	if hasKeys {
		parts = append(parts, "q quits")
	}
	return " " + strings.Join(append(parts, report.Escape(t.address)), "   ") + " "
}
