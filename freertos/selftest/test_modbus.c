/* Tests of the Modbus reads and writes, against a unit that expects one request at a time. */
#include <string.h>

#include "bench.h"
#include "modbus.h"

/* Stands for two arguments: the given bytes, and how many they are. */
#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})
#define SILENCE NULL, 0

static struct {
    const uint8_t *request, *reply; /* PDUs */
    size_t request_size, reply_size;
} script;

static void expect(const uint8_t *request, size_t request_size, const uint8_t *reply,
                   size_t reply_size)
{
    script.request = request;
    script.request_size = request_size;
    script.reply = reply;
    script.reply_size = reply_size;
}

static size_t play_unit(void *context, const uint8_t *bytes, size_t size)
{
    (void)context;
    CHECK(size == script.request_size + MODBUS_RTU_OVERHEAD &&
          memcmp(&bytes[1], script.request, script.request_size) == 0);
    if (script.reply != NULL) {
        uint8_t frame[16];
        devsdk_feed(devsdk_bench.device, frame,
                    devsdk_rtu_encode(frame, bytes[0], script.reply, script.reply_size));
    }
    return size;
}

static devsdk_modbus_t start(void)
{
    devsdk_config_t config = devsdk_bench_config();
    config.protocol = &devsdk_modbus_rtu;
    config.write = play_unit;
    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    return (devsdk_modbus_t){.device = devsdk_bench.device, .unit = 7};
}

void devsdk_test_modbus_values(void)
{
    if (!devsdk_bench_needs_modbus()) {
        return;
    }
    static const bool coils[10] = {1, 1, 0, 1, 0, 0, 0, 0, 0, 1};
    static const uint16_t registers[2] = {0x1234, 0xfffe};
    bool bits[10];
    uint16_t words[2];
    devsdk_modbus_t client = start();

    expect(BYTES(1, 1, 2, 0, 10), BYTES(1, 2, 0x0b, 0x02));
    CHECK(devsdk_modbus_read_coils(&client, 0x102, 10, bits) == DEVSDK_OK);
    CHECK(memcmp(bits, coils, sizeof coils) == 0);

    expect(BYTES(2, 0, 5, 0, 2), BYTES(2, 1, 0xfe));
    CHECK(devsdk_modbus_read_discrete_inputs(&client, 5, 2, bits) == DEVSDK_OK);
    CHECK(!bits[0] && bits[1] && !bits[2]);

    expect(BYTES(3, 0xff, 0xfe, 0, 2), BYTES(3, 4, 0x12, 0x34, 0xff, 0xfe));
    CHECK(devsdk_modbus_read_holding_registers(&client, 0xfffe, 2, words) == DEVSDK_OK);
    CHECK(memcmp(words, registers, sizeof registers) == 0);

    expect(BYTES(4, 0, 0, 0, 1), BYTES(4, 2, 0, 9));
    CHECK(devsdk_modbus_read_input_registers(&client, 0, 1, words) == DEVSDK_OK && words[0] == 9);

    expect(BYTES(5, 0, 3, 0xff, 0), BYTES(5, 0, 3, 0xff, 0));
    CHECK(devsdk_modbus_write_coil(&client, 3, true) == DEVSDK_OK);

    expect(BYTES(6, 0, 3, 0xff, 0xff), BYTES(6, 0, 3, 0xff, 0xff));
    CHECK(devsdk_modbus_write_register(&client, 3, 0xffff) == DEVSDK_OK);

    expect(BYTES(15, 0, 4, 0, 10, 2, 0x0b, 0x02), BYTES(15, 0, 4, 0, 10));
    CHECK(devsdk_modbus_write_coils(&client, 4, 10, coils) == DEVSDK_OK);

    expect(BYTES(16, 0, 4, 0, 2, 4, 0x12, 0x34, 0xff, 0xfe), BYTES(16, 0, 4, 0, 2));
    CHECK(devsdk_modbus_write_registers(&client, 4, 2, registers) == DEVSDK_OK);

    client.unit = MODBUS_BROADCAST;
    expect(BYTES(5, 0, 3, 0, 0), SILENCE);
    CHECK(devsdk_modbus_write_coil(&client, 3, false) == DEVSDK_OK);
    CHECK(devsdk_bench_stop().completed == 9);
}

void devsdk_test_modbus_failures(void)
{
    if (!devsdk_bench_needs_modbus()) {
        return;
    }
    uint16_t value = 42;
    bool bit = false;
    devsdk_modbus_t client = start();

    expect(BYTES(3, 0, 0, 0, 1), BYTES(0x83, 2));
    CHECK(devsdk_modbus_read_holding_registers(&client, 0, 1, &value) == DEVSDK_ERR_EXCEPTION);
    CHECK(client.exception == 2 && !client.maybe_sent);

    CHECK(devsdk_modbus_read_holding_registers(&client, 0, 0, &value) == DEVSDK_ERR_INVALID);
    CHECK(devsdk_modbus_read_holding_registers(&client, 0, 126, &value) == DEVSDK_ERR_INVALID);
    CHECK(devsdk_modbus_read_coils(&client, 0, 0x10001, &bit) == DEVSDK_ERR_INVALID);
    CHECK(devsdk_modbus_read_coils(&client, 0xffff, 2, &bit) == DEVSDK_ERR_INVALID);
    CHECK(devsdk_modbus_write_registers(&client, 0, 124, &value) == DEVSDK_ERR_INVALID);
    CHECK(devsdk_modbus_write_coils(&client, 0, 1969, &bit) == DEVSDK_ERR_INVALID);
    CHECK(client.exception == 0);

    client.reply_timeout_ms = 20;
    expect(BYTES(3, 0, 0, 0, 1), SILENCE);
    CHECK(devsdk_modbus_read_holding_registers(&client, 0, 1, &value) == DEVSDK_ERR_NO_REPLY);
    CHECK(client.maybe_sent);

    /* The next read's reply would look like the lost one, so a fence goes first. */
    expect(BYTES(4, 0, 1, 0, 1), SILENCE);
    CHECK(devsdk_modbus_read_holding_registers(&client, 1, 1, &value) == DEVSDK_ERR_NO_REPLY);
    CHECK(!client.maybe_sent);
    CHECK(devsdk_modbus_read_holding_registers(&client, 1, 1, &value) == DEVSDK_ERR_NO_REPLY);

    /* After two silent fences a read is let through, but its reply could be the lost one. */
    expect(BYTES(3, 0, 1, 0, 1), BYTES(3, 2, 0, 9));
    CHECK(devsdk_modbus_read_holding_registers(&client, 1, 1, &value) == DEVSDK_ERR_DOUBTFUL);
    CHECK(client.maybe_sent && value == 42);
    CHECK(strcmp(devsdk_status_text(DEVSDK_ERR_DOUBTFUL), "doubtful reply") == 0);
    devsdk_bench_stop();

    const devsdk_config_t frames = devsdk_bench_config();
    client.unit = 0; /* which frames would take */
    CHECK(devsdk_start(devsdk_bench.device, &frames) == DEVSDK_OK);
    CHECK(devsdk_modbus_write_register(&client, 0, 0) == DEVSDK_ERR_INVALID);
    devsdk_bench_stop();
}
