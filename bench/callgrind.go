//go:build linux

package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/bench/internal/client"
)

// windows is how many a client is run for. The first half fills its history.
const windows = 160

// countInstructions runs each client under callgrind, which writes the owner thread's
// counts after each window of replies. It reports the median window, which leaves out
// those in which a timer or the scheduler happened to intervene.
func countInstructions(l *launcher, r row) (results, error) {
	responder, err := l.startResponder(r)
	if err != nil {
		return nil, err
	}
	all := results{}
	for _, c := range r.clients {
		counts, err := countWindow(l, r, c, responder.greeting)
		if err != nil {
			return nil, err
		}
		all[c.name] = []sample{{executed: float64(counts.total()) / float64(r.load.Depth)}}
		if path := l.profilePath(r, c, ".txt"); path != "" {
			if err := os.WriteFile(path, []byte(counts.byFunction(r.load.Depth)), 0o644); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func countWindow(l *launcher, r row, c contender, address string) (counts, error) {
	if c.build == "" {
		var err error
		c.build, err = l.buildWithSymbols()
		if err != nil {
			return nil, err
		}
	}
	output := filepath.Join(l.scratch, r.name+"."+c.name)
	cmd := l.inRole(c.build, role{Client: &client.Job{Client: c.Client, Load: r.load, Address: address}})
	cmd.env = append(cmd.env, "GODEBUG=asyncpreemptoff=1") // callgrind cannot follow those signals
	cmd.args = append([]string{
		"valgrind", "--quiet", "--tool=callgrind", "--callgrind-out-file=" + output, "--dump-before=" + client.WindowMarker,
		"--separate-threads=yes", "--combine-dumps=yes", "--compress-strings=no",
	}, cmd.args...)
	p, err := l.start(c.name+" under valgrind", cmd, l.clientCPUs(r))
	if err != nil {
		return nil, err
	}
	// One more, since the first command goes alone.
	if _, err := p.takeTurn(1 + windows*r.load.Depth); err != nil {
		return nil, err
	}
	file, err := os.Open(output)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	parts, err := parseCallgrind(file)
	if err != nil {
		return nil, err
	}
	if len(parts) < windows {
		return nil, fmt.Errorf("callgrind counted %d windows, and not %d", len(parts), windows)
	}
	steady := parts[windows/2 : windows]
	slices.SortFunc(steady, func(a, b counts) int { return cmp.Compare(a.total(), b.total()) })
	return steady[len(steady)/2], nil
}

// counts are the instructions that each function has executed itself.
type counts map[string]int

func (c counts) total() (sum int) {
	for _, n := range c {
		sum += n
	}
	return sum
}

// byFunction lists the instructions for one of so many commands, the most first.
func (c counts) byFunction(commands int) string {
	var b strings.Builder
	for _, name := range slices.SortedFunc(maps.Keys(c), func(x, y string) int { return cmp.Or(c[y]-c[x], cmp.Compare(x, y)) }) {
		fmt.Fprintf(&b, "%8.1f  %s\n", float64(c[name])/float64(commands), name)
	}
	return b.String()
}

var (
	notTheDriver   = regexp.MustCompile(`^(main\.|runtime[./]|internal/runtime/|gogo|gosave|syscall\.|golang\.org/x/sys/)|/devsdk/bench/`)
	runtimeHelpers = regexp.MustCompile(`^runtime\.(mem|duff|typed|map)`)
)

// isDrivers reports whether a function's instructions count. Those of the libraries that
// the driver calls do, but for Go's scheduler and the wrappers of system calls.
func isDrivers(function string) bool {
	return !notTheDriver.MatchString(function) || runtimeHelpers.MatchString(function)
}

// parseCallgrind returns the driver's counts in each part of a profile.
func parseCallgrind(profile io.Reader) (parts []counts, err error) {
	var function string
	lines := bufio.NewScanner(profile)
	for lines.Scan() {
		switch line := lines.Text(); {
		case strings.HasPrefix(line, "part:"):
			parts = append(parts, counts{})
		case strings.HasPrefix(line, "fn="):
			function, _, _ = strings.Cut(line[len("fn="):], "'") // after which is a depth of recursion
		case strings.HasPrefix(line, "calls="):
			lines.Scan() // the next line has the cost of the callee
		case strings.IndexAny(line, "0123456789+-*") == 0 && len(parts) > 0 && isDrivers(function):
			_, cost, _ := strings.Cut(line, " ")
			n, err := strconv.Atoi(cost)
			if err != nil {
				return nil, fmt.Errorf("callgrind's line %q: %w", line, err)
			}
			parts[len(parts)-1][function] += n
		}
	}
	return parts, lines.Err()
}
