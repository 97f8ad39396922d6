// The libmodbus client, with a thread for each device. The library cannot pipeline,
// so the depth is ignored. It uses select(2), which limits it to about 1,000 devices.
#include "client.h"

#include <modbus/modbus.h>
#include <pthread.h>
#include <semaphore.h>

struct device {
	modbus_t *link;
	sem_t start;
	long commands;
};

static struct device *devices;
static int count;
static sem_t done;

static void read_device(modbus_t *link)
{
	uint16_t values[REGISTERS] = { 0 };
	require(modbus_read_registers(link, 0, REGISTERS, values) == REGISTERS, "read");
	for (int i = 0; i < REGISTERS; i++)
		require(values[i] == i, "check a reply");
}

static void *serve_device(void *device)
{
	struct device *d = device;
	while (!sem_wait(&d->start)) {
		for (long i = 0; i < d->commands; i++)
			read_device(d->link);
		sem_post(&done);
	}
	return NULL;
}

static void run(long n)
{
	for (int i = 0; i < count; i++) {
		devices[i].commands = share(n, count, i);
		sem_post(&devices[i].start);
	}
	for (int i = 0; i < count; i++)
		require(!sem_wait(&done), "wait");
}

int main(int argc, char **argv)
{
	require(argc == 4, "read the arguments");
	count = atoi(argv[2]);
	require((devices = calloc(count, sizeof *devices)) && !sem_init(&done, 0, 0), "allocate");
	for (int i = 0; i < count; i++) {
		modbus_t *link = devices[i].link = modbus_new_tcp("127.0.0.1", atoi(argv[1]));
		require(link && !modbus_set_slave(link, 1) && !modbus_set_response_timeout(link, 10, 0) && !modbus_connect(link), "connect");
		pthread_t thread;
		require(!sem_init(&devices[i].start, 0, 0) && !(errno = pthread_create(&thread, NULL, serve_device, &devices[i])), "start a thread");
	}
	take_turns(run);
	return 0;
}
