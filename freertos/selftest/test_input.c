/* Tests of how input reaches the owner. A Modbus write's reply is the same as its request. */
#include <string.h>

/* Only the default is sure to hold the largest frame. devsdk.h has not defined it yet. */
#ifndef DEVSDK_INPUT_SIZE
#define HAS_DEFAULT_INPUT_SIZE
#endif

#include "bench.h"

enum {
    CALLS = 20,
    LONG_PAYLOAD = DEVSDK_MAX_PAYLOAD < 200 ? DEVSDK_MAX_PAYLOAD : 200,
    STALL_TICKS = configTICK_RATE_HZ / 20 + 2
};

static const uint8_t write_register[] = {6, 0, 1, 0, 2};
static const uint8_t write_register_on_wire[] = {1, 6, 0, 1, 0, 2, 0x59, 0xcb};

/* What the next interrupts are to receive. */
static struct {
    uint8_t bytes[DEVSDK_FRAME_OVERHEAD + LONG_PAYLOAD];
    size_t size, fed;
    size_t batch;   /* bytes in each interrupt */
    unsigned wakes; /* interrupts that woke the owner */
} line;

static size_t echo_by_interrupt(void *context, const uint8_t *bytes, size_t size)
{
    const size_t *batch = context;
    devsdk_lock();
    memcpy(line.bytes, bytes, size);
    line.size = size;
    line.fed = 0;
    line.batch = *batch;
    line.wakes = 0;
    devsdk_unlock();
    return size;
}

bool devsdk_selftest_interrupt(void)
{
    uint8_t bytes[8];
    size_t size = 0;
    UBaseType_t saved = devsdk_lock_from_isr();
    while (size < line.batch && line.fed < line.size) {
        bytes[size++] = line.bytes[line.fed++];
    }
    devsdk_unlock_from_isr(saved);

    bool woken = false;
    devsdk_feed_from_isr(devsdk_device(0), bytes, size, &woken);

    saved = devsdk_lock_from_isr();
    line.wakes += woken;
    devsdk_unlock_from_isr(saved);
    return woken;
}

static void call_through_interrupts(const devsdk_protocol_t *protocol, uint8_t unit)
{
    size_t batch = 5;
    devsdk_config_t config = devsdk_bench_config();
    config.protocol = protocol;
    config.context = &batch;
    config.write = echo_by_interrupt;
    bool ok = CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);

    for (uint8_t value = 0; value < CALLS && ok; value++) {
        const uint8_t pdu[sizeof write_register] = {6, 0, 1, 0, value};
        const devsdk_command_t command = {.payload = pdu, .size = sizeof pdu, .unit = unit};
        uint8_t reply[sizeof pdu];
        devsdk_event_t last;
        ok = CHECK(devsdk_call(devsdk_bench.device, &command, reply, sizeof reply, &last) ==
                   DEVSDK_OK) &&
             CHECK(last.size == sizeof pdu && memcmp(reply, pdu, sizeof pdu) == 0);
    }
    CHECK(devsdk_bench_stop().completed == CALLS);
}

void devsdk_test_interrupt_input(void)
{
    call_through_interrupts(&devsdk_frames, 0);
    if (DEVSDK_MAX_PAYLOAD >= 253) {
        call_through_interrupts(&devsdk_modbus_rtu, 1);
    }
}

static void receive_byte_by_byte(const devsdk_protocol_t *protocol, uint8_t unit)
{
    static const uint8_t loopback[LONG_PAYLOAD] = {8}; /* the Modbus request that is echoed */
    const devsdk_command_t command = {.payload = loopback, .size = sizeof loopback, .unit = unit};
    size_t batch = 1;
    devsdk_config_t config = devsdk_bench_config();
    config.protocol = protocol;
    config.context = &batch;
    config.write = echo_by_interrupt;
    devsdk_event_t last;

    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    devsdk_call(devsdk_bench.device, &command, NULL, 0, &last);
    CHECK(devsdk_bench_stop().completed == 1);

    /* It takes four, and one more whenever the interrupts are held up for as long as a pause. */
    CHECK(devsdk_bench_read(&line.wakes) <= 16);
}

void devsdk_test_few_wakes(void)
{
    receive_byte_by_byte(&devsdk_frames, 0);
    if (DEVSDK_MAX_PAYLOAD >= 253) {
        receive_byte_by_byte(&devsdk_modbus_rtu, 1);
    }
}

void devsdk_test_gap(void)
{
    if (!devsdk_bench_needs_modbus()) {
        return;
    }
    enum { BAUD = 50, GAP_MS = 770, GAP_TICKS = GAP_MS * configTICK_RATE_HZ / 1000 };
    devsdk_config_t config = devsdk_bench_config();
    config.protocol = &devsdk_modbus_rtu;
    config.baud = BAUD;
    config.instance = 0; /* Modbus needs none */
    devsdk_command_t command = {.payload = write_register, .size = sizeof write_register, .unit = 1};
    const uint8_t noise = 0;
    uint8_t reply[sizeof write_register];
    devsdk_event_t last;
    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);

    /* A byte that is too little to wake the owner still holds a request back. */
    vTaskDelay(GAP_TICKS / 8);
    const TickType_t fed_at = xTaskGetTickCount();
    devsdk_feed(devsdk_bench.device, &noise, 1);
    CHECK(devsdk_call(devsdk_bench.device, &command, reply, sizeof reply, &last) == DEVSDK_OK);
    CHECK((TickType_t)(xTaskGetTickCount() - fed_at) >= GAP_TICKS);

    /* The gap is counted from when the byte came, and not from when the owner saw it. */
    devsdk_feed(devsdk_bench.device, &noise, 1);
    vTaskDelay(GAP_TICKS + 2);
    command.deadline_ms = GAP_MS;
    CHECK(devsdk_call(devsdk_bench.device, &command, reply, sizeof reply, &last) == DEVSDK_OK);
    devsdk_bench_stop();
}

void devsdk_test_largest_frame(void)
{
#ifdef HAS_DEFAULT_INPUT_SIZE
    static const uint8_t payload[DEVSDK_MAX_PAYLOAD];
    const devsdk_command_t command = {.payload = payload, .size = sizeof payload};
    const devsdk_config_t config = devsdk_bench_config();
    devsdk_event_t last;

    /* The owner itself feeds the echo, so it takes none of it until all has been fed. */
    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    devsdk_call(devsdk_bench.device, &command, NULL, 0, &last);
    CHECK(devsdk_bench_stop().completed == 1);
#else
    devsdk_bench.result.verdict = DEVSDK_SELFTEST_NOT_RUN;
#endif
}

/* Runs between the admission and the write, after the owner has looked at the input. */
static void feed_a_reply_early(void *context, const devsdk_event_t *event)
{
    if (event->kind == DEVSDK_EVENT_ACCEPTED) {
        devsdk_feed(devsdk_bench.device, write_register_on_wire, sizeof write_register_on_wire);
    } else {
        devsdk_bench_raise(context);
    }
}

void devsdk_test_old_input(void)
{
    if (!devsdk_bench_needs_modbus()) {
        return;
    }
    devsdk_config_t config = devsdk_bench_config();
    config.protocol = &devsdk_modbus_rtu;
    config.write = devsdk_bench_discard;
    unsigned ended = 0;
    const devsdk_command_t command = {
        .payload = write_register,
        .size = sizeof write_register,
        .receiver = feed_a_reply_early,
        .context = &ended,
        .reply_timeout_ms = 20,
        .unit = 1,
    };
    devsdk_snapshot_t s;

    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    CHECK(devsdk_submit(devsdk_bench.device, &command, NULL) == DEVSDK_OK);
    CHECK(devsdk_bench_await(&ended, 1));
    CHECK(devsdk_bench_stop().timed_out == 1);
    devsdk_snapshot(devsdk_bench.device, &s);
    CHECK(s.strays.unknown == 1 && s.noise == 0);
}

/* Answers at once, behind a frame that the device sends of its own accord. */
static size_t answer_behind_news(void *context, const uint8_t *bytes, size_t size)
{
    (void)context;
    uint8_t news[DEVSDK_FRAME_OVERHEAD];
    const devsdk_frame_t frame = {.flags = DEVSDK_FRAME_UNSOLICITED};
    const size_t news_size = devsdk_frame_encode(news, sizeof news, &frame);
    devsdk_feed(devsdk_bench.device, news, news_size);
    devsdk_feed(devsdk_bench.device, news, news_size);
    return devsdk_feed(devsdk_bench.device, bytes, size);
}

static void stall(void *context, const uint8_t *payload, size_t size)
{
    (void)payload;
    (void)size;
    devsdk_bench_raise(context);
    vTaskDelay(STALL_TICKS);
}

void devsdk_test_stalled_owner(void)
{
    unsigned stalls = 0;
    devsdk_config_t config = devsdk_bench_config();
    config.context = &stalls;
    config.write = answer_behind_news;
    config.on_unsolicited = stall;
    const devsdk_command_t command = {.reply_timeout_ms = 20};
    devsdk_event_t last;

    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    CHECK(devsdk_call(devsdk_bench.device, &command, NULL, 0, &last) == DEVSDK_OK);
    devsdk_bench_stop();
    CHECK(stalls == 2);
}

/* Ignores a first request. After the second, which is urgent, come the first's reply,
 * other units' replies that fill the input, and the true reply, all before the owner looks. */
static size_t answer_late_and_overrun(void *context, const uint8_t *bytes, size_t size)
{
    static const uint8_t late[] = {1, 3, 2, 0, 1, 0x79, 0x84};
    static const uint8_t other_unit[] = {2, 3, 2, 0, 1, 0x3d, 0x84};
    static const uint8_t own[] = {1, 3, 2, 0, 2, 0x39, 0x85};
    unsigned *writes = context;
    (void)bytes;
    if (++*writes == 2) {
        devsdk_feed(devsdk_bench.device, late, sizeof late);
        while (devsdk_feed(devsdk_bench.device, other_unit, sizeof other_unit) > 0) {
        }
        CHECK(devsdk_feed(devsdk_bench.device, own, sizeof own) == 0);
    }
    return size;
}

void devsdk_test_overrun(void)
{
    if (!devsdk_bench_needs_modbus()) {
        return;
    }
    static const uint8_t read_register[] = {3, 0, 0, 0, 1};
    const devsdk_command_t command = {
        .payload = read_register,
        .size = sizeof read_register,
        .reply_timeout_ms = 20,
        .unit = 1,
        .urgent = true,
    };
    unsigned writes = 0;
    devsdk_config_t config = devsdk_bench_config();
    config.protocol = &devsdk_modbus_rtu;
    config.context = &writes;
    config.write = answer_late_and_overrun;
    uint8_t reply[4];
    devsdk_event_t last;

    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    CHECK(devsdk_call(devsdk_bench.device, &command, reply, sizeof reply, &last) ==
          DEVSDK_ERR_NO_REPLY);
    CHECK(devsdk_call(devsdk_bench.device, &command, reply, sizeof reply, &last) ==
          DEVSDK_ERR_DOUBTFUL);
    CHECK(last.kind == DEVSDK_EVENT_FAILED && last.maybe_sent && last.size == 0);
    CHECK(devsdk_bench_stop().completed == 0 && writes == 2);
}
