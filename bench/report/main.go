// Command report renews the tables and the chart of docs/performance.md from
// the output of the benchmarks, which it reads from standard input.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	page  = "docs/performance.md"
	chart = "docs/performance.svg"

	begin = "<!-- begin generated -->\n"
	end   = "<!-- end generated -->\n"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	r, err := parse(os.Stdin)
	if err != nil {
		return err
	}
	text, picture := tables(r), draw(r)
	if r.missing != nil {
		return r.missing
	}
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the markers around its tables", page)
	}
	return errors.Join(
		os.WriteFile(page, []byte(before+begin+text+end+after), 0o644),
		os.WriteFile(chart, []byte(picture), 0o644),
	)
}

type figure struct{ benchmark, unit string }

// results holds every run's value of every figure.
type results struct {
	values  map[figure][]float64
	missing error // the first figure asked for in vain
}

var resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)`)

func parse(in io.Reader) (*results, error) {
	r, lines := &results{values: map[figure][]float64{}}, bufio.NewScanner(in)
	for lines.Scan() {
		match := resultLine.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		for pair := range slices.Chunk(strings.Fields(match[2]), 2) {
			value, err := strconv.ParseFloat(pair[0], 64)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", match[1], err)
			}
			f := figure{match[1], pair[len(pair)-1]}
			r.values[f] = append(r.values[f], value)
		}
	}
	return r, lines.Err()
}

func (r *results) median(benchmark, unit string) float64 {
	v := slices.Sorted(slices.Values(r.values[figure{benchmark, unit}]))
	if len(v) == 0 {
		if r.missing == nil {
			r.missing = fmt.Errorf("the input has no %s for %s", unit, benchmark)
		}
		return 0
	}
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

func (r *results) roundTrip(shape, client, unit string) float64 {
	return r.median("RoundTrip/shape="+shape+"/client="+client, unit)
}
