/* Tests of time, of recovery, and of calls that must be refused. */
#include <string.h>

#include "bench.h"

#define WRAP_WITHIN_TICKS (10u * configTICK_RATE_HZ)
#define BEYOND_WRAP_MS 200u

static const devsdk_command_t ping = {.payload = (const uint8_t *)"ping", .size = 4};

static devsdk_status_t call(const devsdk_command_t *command, devsdk_event_t *last)
{
    uint8_t reply[4];
    const devsdk_status_t status =
        devsdk_call(devsdk_bench.device, command, reply, sizeof reply, last);
    CHECK(status != DEVSDK_OK || (last->size == 4 && memcmp(reply, "ping", 4) == 0));
    return status;
}

static void count_timeout(void *context, const devsdk_event_t *event)
{
    if (event->kind == DEVSDK_EVENT_TIMED_OUT) {
        devsdk_bench_raise(context);
    }
}

void devsdk_test_tick_wrap(void)
{
    const TickType_t began = xTaskGetTickCount();
    const TickType_t to_wrap = (TickType_t)(portMAX_DELAY - began);
    if (to_wrap > WRAP_WITHIN_TICKS) {
        devsdk_bench.result.verdict = DEVSDK_SELFTEST_NOT_RUN;
        return;
    }
    devsdk_config_t config = devsdk_bench_config();
    config.write = devsdk_bench_discard;
    config.reply_timeout_ms = DEVSDK_MAX_TIMEOUT_MS;
    unsigned timeouts = 0;
    const devsdk_command_t command = {
        .receiver = count_timeout,
        .context = &timeouts,
        .deadline_ms = (uint32_t)to_wrap * 1000u / configTICK_RATE_HZ + BEYOND_WRAP_MS,
    };
    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    CHECK(devsdk_submit(devsdk_bench.device, &command, NULL) == DEVSDK_OK);

    /* Noise makes the owner read its clock now and then, on both sides of the wrap. Asleep, it
     * would wake at the right time whatever the clock said. */
    const uint8_t noise = 0;
    for (uint32_t i = 0; i < 2 * WRAP_WITHIN_TICKS && devsdk_bench_read(&timeouts) == 0; i++) {
        devsdk_feed(devsdk_bench.device, &noise, 1);
        vTaskDelay(1);
    }
    const TickType_t took = (TickType_t)(xTaskGetTickCount() - began);
    CHECK(took >= command.deadline_ms * configTICK_RATE_HZ / 1000u);
    CHECK(devsdk_bench_stop().timed_out == 1);
}

void devsdk_test_refusals(void)
{
    devsdk_device_t *device = devsdk_bench.device;
    devsdk_config_t config = devsdk_bench_config();
    devsdk_command_t command = ping;
    devsdk_capabilities_t can;
    devsdk_event_t last;
    uint8_t reply[3];

    CHECK(devsdk_device(DEVSDK_DEVICES) == NULL);
    config.protocol = NULL;
    CHECK(devsdk_start(device, &config) == DEVSDK_ERR_INVALID);
    CHECK(call(&ping, &last) == DEVSDK_ERR_CLOSED);
    config.protocol = &devsdk_frames;
    config.instance = 0;
    CHECK(devsdk_start(device, &config) == DEVSDK_ERR_INVALID);
    config.instance = 1;
    CHECK(devsdk_start(device, &config) == DEVSDK_OK);
    CHECK(devsdk_start(device, &config) == DEVSDK_ERR_RUNNING);
    devsdk_capabilities(device, &can);
    CHECK(can.window == DEVSDK_QUOTA && !can.remote_cancel);

    command.unit = 1;
    CHECK(call(&command, &last) == DEVSDK_ERR_INVALID && last.ticket.id == 0);
    command.size = can.max_payload + 1;
    CHECK(call(&command, &last) == DEVSDK_ERR_TOO_LONG && last.ticket.id == 0);
    CHECK(devsdk_call(device, &ping, reply, sizeof reply, &last) == DEVSDK_ERR_TOO_LONG);
    CHECK(last.kind == DEVSDK_EVENT_COMPLETED && last.size == 3 && memcmp(reply, "pin", 3) == 0);
    CHECK(devsdk_bench_stop().queued == 1);
}

static void try_to_wait(void *context, const devsdk_event_t *event)
{
    devsdk_event_t last;
    CHECK(call(&ping, &last) == DEVSDK_ERR_OWNER_CONTEXT);
    CHECK(devsdk_stop_wait(devsdk_bench.device, 1) == DEVSDK_ERR_OWNER_CONTEXT);
    if (event->kind == DEVSDK_EVENT_COMPLETED) {
        CHECK(devsdk_submit(devsdk_bench.device, &ping, NULL) == DEVSDK_OK);
        devsdk_bench_raise(context);
    }
}

void devsdk_test_callback_cannot_wait(void)
{
    const devsdk_config_t config = devsdk_bench_config();
    unsigned completed = 0;
    devsdk_command_t command = ping;
    command.receiver = try_to_wait;
    command.context = &completed;

    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    CHECK(devsdk_submit(devsdk_bench.device, &command, NULL) == DEVSDK_OK);
    CHECK(devsdk_bench_await(&completed, 1));
    CHECK(devsdk_bench_stop().queued == 2);
}

/* Takes nothing of the first request and one byte of the second, and echoes the rest. */
static size_t write_at_third_try(void *context, const uint8_t *bytes, size_t size)
{
    size_t *writes = context;
    const size_t earlier = *writes;
    *writes = earlier + 1;
    return devsdk_feed(devsdk_bench.device, bytes, earlier < 2 ? earlier : size);
}

void devsdk_test_short_write(void)
{
    size_t writes = 0;
    devsdk_config_t config = devsdk_bench_config();
    config.context = &writes;
    config.write = write_at_third_try;
    devsdk_command_t brief = ping; /* part of it keeps a place in the window for its timeout */
    brief.reply_timeout_ms = 20;
    devsdk_event_t last;

    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    CHECK(call(&brief, &last) == DEVSDK_ERR_SHORT_WRITE && !last.maybe_sent);
    CHECK(call(&brief, &last) == DEVSDK_ERR_SHORT_WRITE && last.maybe_sent);
    CHECK(call(&ping, &last) == DEVSDK_OK && last.ticket.generation == 1);
    CHECK(devsdk_bench_stop().failed == 2);
}

/* A line that cannot be opened at first, and then has to be recovered under its first request. */
typedef struct {
    unsigned opens, writes;
    unsigned entered[DEVSDK_STATE_STOPPING + 1];
} poor_line_t;

static bool open_at_second_try(void *context)
{
    poor_line_t *line = context;
    return ++line->opens > 1;
}

static size_t write_at_second_try(void *context, const uint8_t *bytes, size_t size)
{
    poor_line_t *line = context;
    line->writes++;
    if (line->writes == 1) {
        CHECK(devsdk_recover(devsdk_bench.device) == DEVSDK_OK);
        return size;
    }
    return devsdk_feed(devsdk_bench.device, bytes, size);
}

static void count_state(void *context, devsdk_state_t state)
{
    poor_line_t *line = context;
    devsdk_bench_raise(&line->entered[state]);
}

void devsdk_test_recovery(void)
{
    poor_line_t line = {0};
    devsdk_event_t last;
    devsdk_config_t config = devsdk_bench_config();
    config.context = &line;
    config.open = open_at_second_try;
    config.write = write_at_second_try;
    config.on_state = count_state;

    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    CHECK(call(&ping, &last) == DEVSDK_ERR_LINK_DOWN && last.kind == DEVSDK_EVENT_REJECTED);

    CHECK(devsdk_recover(devsdk_bench.device) == DEVSDK_OK);
    CHECK(devsdk_bench_await(&line.entered[DEVSDK_STATE_READY], 1));
    CHECK(call(&ping, &last) == DEVSDK_ERR_LINK_DOWN && last.kind == DEVSDK_EVENT_FAILED);
    CHECK(last.maybe_sent);

    CHECK(devsdk_bench_await(&line.entered[DEVSDK_STATE_READY], 2));
    CHECK(call(&ping, &last) == DEVSDK_OK && last.ticket.generation == 3);
    devsdk_bench_stop();
    CHECK(line.entered[DEVSDK_STATE_STARTING] == 3 && line.entered[DEVSDK_STATE_FAILED] == 1);
    CHECK(line.entered[DEVSDK_STATE_CLOSED] == 1);
}
