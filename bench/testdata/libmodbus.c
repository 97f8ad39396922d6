// The libmodbus client of the benchmark, with a thread for each device.
//
// Usage: client HOST PORT DEVICES. It connects, reads a number of commands from
// standard input, runs them, and prints its CPU time, p50 and p99 in nanoseconds.
#include <errno.h>
#include <modbus/modbus.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { REGISTERS = 10, SLOWEST_US = 100000 };

struct device {
	modbus_t *link;
	pthread_t thread;
	long commands;
};

static long latencies[SLOWEST_US + 1];

static long long read_clock(clockid_t clock)
{
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static void need(int ok, const char *what)
{
	if (!ok) {
		fprintf(stderr, "%s: %s\n", what, modbus_strerror(errno));
		exit(1);
	}
}

static void *poll_device(void *arg)
{
	struct device *d = arg;
	for (long i = 0; i < d->commands; i++) {
		uint16_t values[REGISTERS] = { 0 };
		long long start = read_clock(CLOCK_MONOTONIC);
		need(modbus_read_registers(d->link, 0, REGISTERS, values) == REGISTERS, "read");
		need(values[REGISTERS - 1] == REGISTERS - 1, "wrong reply");
		long long us = (read_clock(CLOCK_MONOTONIC) - start) / 1000;
		__atomic_add_fetch(&latencies[us < SLOWEST_US ? us : SLOWEST_US], 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

static long long latency_at(long rank)
{
	int us = 0;
	while (us < SLOWEST_US && (rank -= latencies[us]) >= 0)
		us++;
	return us * 1000LL + 500;
}

int main(int argc, char **argv)
{
	need(argc == 4, "usage");
	int count = atoi(argv[3]);
	struct device devices[count];
	for (int i = 0; i < count; i++) {
		modbus_t *link = devices[i].link = modbus_new_tcp(argv[1], atoi(argv[2]));
		need(link && !modbus_set_slave(link, 1) && !modbus_set_response_timeout(link, 5, 0) && !modbus_connect(link), "connect");
	}
	puts("connected");
	fflush(stdout);

	long n;
	need(scanf("%ld", &n) == 1, "number of commands");
	long long cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
	for (int i = 0; i < count; i++) {
		devices[i].commands = (n + count - 1 - i) / count;
		need(!(errno = pthread_create(&devices[i].thread, NULL, poll_device, &devices[i])), "thread");
	}
	for (int i = 0; i < count; i++)
		pthread_join(devices[i].thread, NULL);
	printf("%lld %lld %lld\n", read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu, latency_at(n / 2), latency_at(n * 99 / 100));
	return 0;
}
