// What the clients in C share: the work, and the dialogue with the benchmark.
//
// Their arguments are PORT DEVICES DEPTH. A client connects to 127.0.0.1 and prints
// "ready". For each number on its standard input it then runs so many commands, and
// prints that number, the time and the CPU time in nanoseconds, and two zeros.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { REGISTERS = 10 };

static void require(int ok, const char *step)
{
	if (ok)
		return;
	fprintf(stderr, "%s: %s\n", step, errno ? strerror(errno) : "failed");
	exit(1);
}

static long long read_clock(clockid_t clock)
{
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

// share is device i's part of n commands.
static long share(long n, int devices, int i)
{
	return (n + devices - 1 - i) / devices;
}

static void take_turns(void (*run)(long n))
{
	setlinebuf(stdout);
	puts("ready");
	for (long n; scanf("%ld", &n) == 1;) {
		long long start = read_clock(CLOCK_MONOTONIC), cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
		run(n);
		printf("%ld %lld %lld 0 0\n", n, read_clock(CLOCK_MONOTONIC) - start, read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu);
	}
}
