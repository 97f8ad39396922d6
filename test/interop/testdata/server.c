// A libmodbus server for unit 7: `server tcp`, or `server rtu PORT`.
// Its first line of output is its TCP port, or 0, and means that it is ready.
#include <errno.h>
#include <modbus.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { UNIT = 7, SIZE = 4096 };

static void check(int ok, const char *what) {
    if (!ok) {
        fprintf(stderr, "%s: %s\n", what, modbus_strerror(errno));
        exit(1);
    }
}

static void announce(int port) {
    printf("%d\n", port);
    fflush(stdout);
}

static modbus_t *open_tcp(void) {
    modbus_t *ctx = modbus_new_tcp("127.0.0.1", 0);
    int listener = modbus_tcp_listen(ctx, 1);
    check(listener >= 0, "listen");
    struct sockaddr_in bound;
    socklen_t size = sizeof bound;
    check(getsockname(listener, (struct sockaddr *)&bound, &size) == 0, "getsockname");
    announce(ntohs(bound.sin_port));
    check(modbus_tcp_accept(ctx, &listener) >= 0, "accept");
    return ctx;
}

static modbus_t *open_rtu(const char *port) {
    modbus_t *ctx = modbus_new_rtu(port, 115200, 'N', 8, 1);
    check(modbus_set_slave(ctx, UNIT) == 0 && modbus_connect(ctx) == 0, port);
    announce(0);
    return ctx;
}

int main(int argc, char **argv) {
    modbus_mapping_t *tables = modbus_mapping_new(SIZE, SIZE, SIZE, SIZE);
    check(tables != NULL, "tables");
    for (int i = 0; i < SIZE; i++) {
        tables->tab_bits[i] = i % 5 == 0;
        tables->tab_input_bits[i] = i % 3 == 0;
        tables->tab_registers[i] = 0x1000 + i;
        tables->tab_input_registers[i] = 0x8000 + i;
    }
    modbus_t *ctx = argc == 3 && strcmp(argv[1], "rtu") == 0 ? open_rtu(argv[2]) : open_tcp();
    modbus_set_byte_timeout(ctx, 30, 0); // the machine may be busy
    uint8_t request[MODBUS_MAX_ADU_LENGTH];
    for (int n; (n = modbus_receive(ctx, request)) >= 0;)
        check(n == 0 || modbus_reply(ctx, request, n, tables) >= 0, "reply");
    check(errno == ECONNRESET, "receive");
    return 0;
}
