// The libmodbus server of the benchmark, with a thread for each client.
//
// It prints its address, and serves until its standard input closes.
#include <arpa/inet.h>
#include <errno.h>
#include <modbus/modbus.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { REGISTERS = 10, BACKLOG = 1024 };

// Clients only read it, so it has no lock.
static modbus_mapping_t *tables;

static void require(int ok, const char *step)
{
	if (ok)
		return;
	perror(step);
	exit(1);
}

static void *serve_client(void *socket)
{
	modbus_t *link = modbus_new_tcp(NULL, 0);
	require(link && !modbus_set_socket(link, (int)(intptr_t)socket), "client");
	uint8_t request[MODBUS_TCP_MAX_ADU_LENGTH];
	for (int size; (size = modbus_receive(link, request)) > 0;)
		modbus_reply(link, request, size, tables);
	modbus_close(link);
	modbus_free(link);
	return NULL;
}

static void *accept_clients(void *listener)
{
	for (const int on = 1;;) {
		pthread_t thread;
		int client = accept((int)(intptr_t)listener, NULL, NULL);
		require(client >= 0 && !setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "accept");
		require(!(errno = pthread_create(&thread, NULL, serve_client, (void *)(intptr_t)client)), "thread");
		pthread_detach(thread);
	}
	return NULL;
}

int main(void)
{
	require((tables = modbus_mapping_new(0, 0, REGISTERS, 0)) != NULL, "tables");
	for (int i = 0; i < REGISTERS; i++)
		tables->tab_registers[i] = i;

	struct sockaddr_in address = { 0 };
	socklen_t size = sizeof address;
	int listener = modbus_tcp_listen(modbus_new_tcp("127.0.0.1", 0), BACKLOG);
	require(listener >= 0 && !getsockname(listener, (struct sockaddr *)&address, &size), "listen");
	pthread_t thread;
	require(!(errno = pthread_create(&thread, NULL, accept_clients, (void *)(intptr_t)listener)), "thread");
	printf("127.0.0.1:%d\n", ntohs(address.sin_port));
	fflush(stdout);
	while (getchar() != EOF) {
	}
	return 0;
}
