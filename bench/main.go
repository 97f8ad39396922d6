//go:build linux

// Command bench measures the driver beside its peers. docs/performance.md has the
// method and the results, and "go run ./bench -help" lists the rows.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
)

func main() {
	log.SetFlags(0)
	if err := runRole(); err != nil {
		log.Fatal(err)
	}
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal("bench: ", err)
	}
}

type options struct {
	rows, clients patterns
	rounds        int
	profiles      string
	baseline      string
	page          string
}

func parseFlags(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.Func("rows", "run only these rows, as in 1x1,poll-*; the `names` are below", o.rows.add)
	flags.Func("clients", "run only these clients, as in devsdk*,c-ring; the `names` are below", o.clients.add)
	flags.IntVar(&o.rounds, "rounds", 0, "the `number` of rounds, of which an interval needs 6; by default each row has its own")
	flags.StringVar(&o.profiles, "cpuprofile", "", "write ROW.CLIENT.pprof to this `directory`, for each of devsdk's clients, or .txt for instructions")
	flags.StringVar(&o.baseline, "baseline", "", "pair each of devsdk's clients with the same from this other `build` of the benchmark, or for devsdk-serve with the devsdk beside it")
	flags.StringVar(&o.page, "renew", "", "renew the tables in this `page`, and the chart beside it")
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), "Usage: go run ./bench [flags]")
		flags.PrintDefaults()
		for _, s := range sections {
			fmt.Fprintf(flags.Output(), "\n%s\n  rows:    %s\n  clients: %s\n", s.title, strings.Join(s.rowNames(), " "), strings.Join(s.clientNames(), " "))
		}
	}
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose rows with -rows", flags.Arg(0))
	case o.rounds < 0:
		return o, errors.New("-rounds must not be negative")
	case o.page != "" && (o.rows != nil || o.clients != nil || o.baseline != "" || o.profiles != ""):
		return o, errors.New("-renew needs a plain run of everything, and takes no other flag but -rounds")
	}
	return o, nil
}

func run(args []string, out io.Writer) error {
	o, err := parseFlags(args)
	if err != nil {
		return err
	}
	chosen, err := choose(sections, o)
	if err != nil {
		return err
	}
	tables, err := measure(chosen, o.profiles, out)
	if err != nil || o.page == "" {
		return err
	}
	return renew(o.page, tables)
}

// measure prints each section's table as soon as it is complete.
func measure(sections []section, profiles string, out io.Writer) (tables []table, err error) {
	l, err := newLauncher(profiles)
	if err != nil {
		return nil, err
	}
	defer l.close()
	for _, s := range sections {
		t := table{section: s}
		for _, r := range s.rows {
			samples, err := s.measure(l, r)
			if err = errors.Join(err, l.stopAll()); err != nil {
				return nil, fmt.Errorf("%s: %w", r.name, err)
			}
			t.results = append(t.results, samples)
		}
		t.print(out)
		tables = append(tables, t)
	}
	return tables, nil
}
