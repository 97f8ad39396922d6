package main

import (
	"fmt"
	"strings"
)

var (
	shapes  = []string{"1x1", "256x1", "16x16", "1x64"}
	clients = []string{"devsdk", "devsdk-epoll", "devsdk-do", "devsdk-do-epoll", "stdlib", "stdlib-plain", "simonvetter", "libmodbus", "bare-ring"}
)

func tables(r *results) string {
	var b strings.Builder
	ratios(&b, r)
	roundTrips(&b, r)
	days(&b, r)
	others(&b, r)
	return b.String() + "\n"
}

func heading(b *strings.Builder, title string, columns ...string) {
	fmt.Fprintf(b, "\n### %s\n\n| %s |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func ratios(b *strings.Builder, r *results) {
	heading(b, "Ratios, on io_uring", append([]string{"Ratio"}, shapes...)...)
	row := func(ours, unit, what string, theirs ...string) {
		fmt.Fprintf(b, "| %s: %s |", ours, what)
		for _, s := range shapes {
			var highest float64
			for _, c := range theirs {
				highest = max(highest, r.roundTrip(s, c, unit))
			}
			fmt.Fprintf(b, " %.2f |", r.roundTrip(s, ours, unit)/highest)
		}
		b.WriteString("\n")
	}
	row("devsdk", "cmds/s", "rate ÷ the faster library", "simonvetter", "libmodbus")
	row("devsdk", "cmds/s", "rate ÷ bare-ring", "bare-ring")
	for _, base := range []string{"stdlib", "stdlib-plain"} {
		row("devsdk", "cmds/s", "rate ÷ "+base, base)
		row("devsdk", "cpu-ns/op", "CPU ÷ "+base, base)
		row("devsdk-do", "cmds/s", "rate ÷ "+base, base)
	}
}

func roundTrips(b *strings.Builder, r *results) {
	heading(b, "Round trips", "Shape", "Client", "Thousand commands/s", "CPU µs/command", "p50 µs", "p99 µs", "Allocations")
	for _, s := range shapes {
		for _, c := range clients {
			of := func(unit string) float64 { return r.roundTrip(s, c, unit) }
			allocations := fmt.Sprint(of("allocs/op"))
			if c == "libmodbus" {
				allocations = "not counted"
			}
			fmt.Fprintf(b, "| %s | %s | %.0f | %.2f | %.0f | %.0f | %s |\n",
				s, c, of("cmds/s")/1000, of("cpu-ns/op")/1000, of("p50-us"), of("p99-us"), allocations)
		}
	}
}

func days(b *strings.Builder, r *results) {
	heading(b, "A gateway's day", "Devices", "Polls", "Client", "CPU µs/command", "÷ simonvetter", "p99 µs", "Resident KiB/device")
	for _, day := range [][2]string{{"2000", "even"}, {"2000", "together"}, {"200", "even"}} {
		of := func(client, unit string) float64 {
			return r.median("GatewayDay/devices="+day[0]+"/pace="+day[1]+"/client="+client, unit)
		}
		for _, c := range []string{"devsdk", "devsdk-do", "simonvetter"} {
			resident := fmt.Sprintf("%.0f", of(c, "KiB/device"))
			if c == "simonvetter" {
				resident = "not counted" // it is mostly stacks, which are gone by then
			}
			fmt.Fprintf(b, "| %s | %s | %s | %.1f | %.2f | %.0f | %s |\n", day[0], day[1], c,
				of(c, "cpu-ns/op")/1000, of(c, "cpu-ns/op")/of("simonvetter", "cpu-ns/op"), of(c, "p99-us"), resident)
		}
	}
}

func others(b *strings.Builder, r *results) {
	heading(b, "Fairness and timers", "What", "p50 µs", "p99 µs")
	for _, row := range [][2]string{
		{"Fairness", "Round trip beside a saturated and a mute device"},
		{"Deadline/backend=uring", "From a deadline to its callback, on io_uring"},
		{"Deadline/backend=epoll", "The same on epoll"},
	} {
		fmt.Fprintf(b, "| %s | %.0f | %.0f |\n", row[1], r.median(row[0], "p50-us"), r.median(row[0], "p99-us"))
	}
	fmt.Fprintf(b, "\nA slot's claim and release take %.0f ns, and a command's whole life in the core %.0f ns.\n",
		r.median("Slots", "ns/op"), r.median("Core", "ns/op"))
}
