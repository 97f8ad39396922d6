//go:build linux

package sweep

import (
	"context"
	"slices"
)

type direction int

const (
	up   direction = 1
	down direction = -1
)

// How far beyond the end of a run the next one is looked for.
const (
	reach       = 24
	silentReach = 6
)

// mostContents bounds the values that are taken from a table, since each becomes a row of a map.
const (
	mostSampled  = 2_000
	mostContents = 20_000
)

// explorer finds the runs of addresses in one table.
type explorer struct {
	*table
	reader *reader
	report func(Area) // before each read
}

// isDone reports whether no more of the table is to be read.
func (e *explorer) isDone(at int) bool {
	if e.cell(at).named {
		return e.contents >= mostContents
	}
	return e.contents >= mostSampled
}

// explore tries an address. If that exists it finds its whole run, and the runs near that.
func (e *explorer) explore(ctx context.Context, start int, alsoPair bool) error {
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if !e.isNew(at) || e.isDone(at) {
			continue
		}
		blank, err := e.skim(ctx, at)
		if err != nil {
			return err
		}
		if blank {
			continue
		}
		count, err := e.try(ctx, at, up, alsoPair && at == start)
		if err != nil {
			return err
		}
		if count == 0 {
			continue
		}
		above, err := e.grow(ctx, at+count, up)
		if err != nil {
			return err
		}
		below, err := e.grow(ctx, at-1, down)
		if err != nil {
			return err
		}
		queue = slices.Concat(queue, e.beyond(above, up), e.beyond(below, down))
	}
	return nil
}

// beyond returns the addresses to try past the end of a run.
func (e *explorer) beyond(end int, d direction) (near []int) {
	if e.cell(end).verdict == untried {
		return nil // the run has not ended, but was left
	}
	far := reach
	if e.isSilent() {
		far = silentReach
	}
	for i := 1; i <= far; i++ {
		near = append(near, end+i*int(d))
	}
	return near
}

func (e *explorer) read(ctx context.Context, a Area) (answer, error) {
	e.report(a)
	return e.reader.read(ctx, a)
}

// span returns count addresses, from one in a direction.
func (e *explorer) span(from int, d direction, count int) Area {
	if d == down {
		return e.area(from-count+1, count)
	}
	return e.area(from, count)
}

// skim saves requests in a table that is padded, where one address alone says nothing. It
// reports whether a block there is blank.
func (e *explorer) skim(ctx context.Context, at int) (blank bool, err error) {
	if !e.padded || e.cell(at).named {
		return false, nil
	}
	a := e.area(at, e.room(at, up, min(blankRun, e.maxRead)))
	got, err := e.read(ctx, a)
	if got.verdict != answered || !e.isPadding(got.values) {
		return false, err
	}
	e.record(a, got)
	return true, nil
}

// try gives one address its verdict, and returns how many it has found: 0, 1 or 2. Many units
// refuse half of a 32-bit value, so it reads two registers if asked to or if that has worked.
func (e *explorer) try(ctx context.Context, at int, d direction, alsoPair bool) (found int, err error) {
	counts := []int{1}
	switch {
	case e.name.HasBits() || e.room(at, d, 2) < 2:
	case e.width() == 2 && !alsoPair:
		counts = []int{2}
	case e.pairs || alsoPair:
		counts = []int{1, 2}
	}
	var got answer
	for _, count := range counts {
		a := e.span(at, d, count)
		got, err = e.read(ctx, a)
		if err != nil {
			return 0, err
		}
		if got.verdict == answered {
			e.singles = e.singles || count == 1
			e.pairs = e.pairs || count == 2
			e.record(a, got)
			return count, e.findAnchor(ctx, at)
		}
		if got.verdict == unsupported {
			break
		}
	}
	e.judge(at, got.verdict)
	return 0, nil
}

// findAnchor makes a longer read at an address that exists, while the wire has only one anchor.
func (e *explorer) findAnchor(ctx context.Context, at int) error {
	if len(e.reader.anchors) > 1 || e.name.HasBits() || !e.cell(at+1).wanted {
		return nil
	}
	_, err := e.read(ctx, e.area(at, 2))
	return err
}

// grow follows a run to its end, and returns the first address past it. It doubles its reads
// until one fails, and then bisects that one.
func (e *explorer) grow(ctx context.Context, next int, d direction) (int, error) {
	count := 2 * e.width()
	failed, left := 0, 0 // the length of the first read that failed, and of the part still in question
	for e.isNew(next) && !e.isDone(next) && (!e.endsBlank(next, d) || e.cell(next).named) {
		count = e.room(next, d, min(count, e.maxRead))
		count -= count % e.width()
		var found int
		var err error
		if count <= e.width() {
			found, err = e.try(ctx, next, d, true)
			if found == 0 {
				return next, err
			}
		} else {
			found, err = e.readBlock(ctx, e.span(next, d, count))
		}
		if err != nil {
			return next, err
		}
		next += found * int(d)
		switch {
		case found == 0:
			failed, left = max(failed, count), count
		case failed == 0:
			count *= 2
			continue
		default:
			left -= found
		}
		count = left / 2
		if left <= 0 {
			e.refusedForLength(failed)
			count, failed = max(failed/2, 2), 0
		}
	}
	return next, nil
}

// readBlock returns how many addresses it has found: all, or none.
//
// Some units answer a long read though they lack some of its addresses. They fill those in, or
// leave them out, which shifts the values behind them. So the block counts only if its samples
// are the same when read by themselves.
func (e *explorer) readBlock(ctx context.Context, a Area) (int, error) {
	got, err := e.read(ctx, a)
	if err != nil || got.verdict != answered {
		return 0, err
	}
	e.longest = max(e.longest, a.Count)
	for _, i := range e.samples(got.values) {
		i -= i % e.width()
		alone, err := e.read(ctx, e.area(a.First+i, e.width()))
		if err != nil || !slices.Equal(alone.values, got.values[i:i+e.width()]) {
			return 0, err
		}
	}
	e.record(a, got)
	return a.Count, nil
}

// samples returns the places in a block of its last value that may be filling, and of the last
// that cannot be.
func (e *explorer) samples(values []uint16) []int {
	if e.isPadding(values) {
		return nil
	}
	last := len(values) - 1
	for i, v := range slices.Backward(values) {
		if mayBeFilling(v) != mayBeFilling(values[last]) {
			return []int{last, i}
		}
	}
	return []int{last}
}

func mayBeFilling(value uint16) bool { return value == 0 || value == 0xffff }

// prove reads again each value that was not proved, if a reply can be by now.
func (e *explorer) prove(ctx context.Context) error {
	for at := range e.cells {
		if c := e.cells[at]; c.verdict != answered || c.proved {
			continue
		}
		if provable, err := e.reader.dispelDoubt(ctx); !provable {
			return err
		}
		a := e.area(at, e.width())
		if !e.cell(a.end() - 1).wanted {
			continue
		}
		got, err := e.read(ctx, a)
		if err != nil {
			return err
		}
		if got.verdict != answered {
			e.judge(at, got.verdict)
			continue
		}
		e.record(a, got)
	}
	return nil
}
