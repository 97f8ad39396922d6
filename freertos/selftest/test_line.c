/* Tests of blocking calls that find no room. */
#include "bench.h"

enum {
    CALLERS = 3,
    SETTLE_TICKS = configTICK_RATE_HZ / 10 + 1 /* for a task that has started to make its call */
};

typedef struct {
    devsdk_command_t command;
    devsdk_status_t status;
    unsigned started, returned;
    uint8_t name; /* its payload */
    bench_task_t task;
} caller_t;

static caller_t callers[CALLERS];

/* The names of the callers whose commands were written, as the digits of a number. */
static unsigned written;

/* Echoes the callers' requests, and no others. */
static size_t echo_callers(void *context, const uint8_t *bytes, size_t size)
{
    (void)context;
    devsdk_frame_t frame;
    devsdk_frame_decode(bytes, size, size, false, &frame);
    if (frame.size > 0) {
        written = written * 10 + frame.payload[0];
        devsdk_feed(devsdk_bench.device, bytes, size);
    }
    return size;
}

static void count_accepted(void *context, const devsdk_event_t *event)
{
    if (event->kind == DEVSDK_EVENT_ACCEPTED) {
        devsdk_bench_raise(context);
    }
}

/* Starts the device, and fills its quota with commands that get no reply. It returns a ticket. */
static devsdk_ticket_t start_full(void)
{
    static unsigned accepted;
    devsdk_config_t config = devsdk_bench_config();
    config.write = echo_callers;
    const devsdk_command_t unanswered = {.receiver = count_accepted, .context = &accepted};
    devsdk_ticket_t ticket;
    accepted = 0;
    written = 0;

    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    for (unsigned i = 1; i <= DEVSDK_QUOTA; i++) {
        CHECK(devsdk_submit(devsdk_bench.device, &unanswered, &ticket) == DEVSDK_OK);
        CHECK(devsdk_bench_await(&accepted, i));
    }
    return ticket;
}

static void call(void *argument)
{
    caller_t *caller = argument;
    uint8_t reply;
    devsdk_event_t last;
    devsdk_bench_raise(&caller->started);
    caller->status = devsdk_call(devsdk_bench.device, &caller->command, &reply, 1, &last);
    CHECK(caller->status != DEVSDK_OK || reply == caller->name);
    devsdk_bench_raise(&caller->returned);
    devsdk_park();
}

/* Makes callers 1, 2 and 3 wait in that order. The last is urgent. */
static void start_callers(void)
{
    for (size_t i = 0; i < CALLERS; i++) {
        caller_t *caller = &callers[i];
        caller->started = 0;
        caller->returned = 0;
        caller->name = (uint8_t)(i + 1);
        caller->command = (devsdk_command_t){
            .payload = &caller->name,
            .size = 1,
            .urgent = i == CALLERS - 1,
        };
        devsdk_bench_spawn(&caller->task, call, caller);
        CHECK(devsdk_bench_await(&caller->started, 1));
        vTaskDelay(SETTLE_TICKS);
        CHECK(devsdk_bench_read(&caller->returned) == 0);
    }
}

static void expect_callers(devsdk_status_t status)
{
    for (size_t i = 0; i < CALLERS; i++) {
        CHECK(devsdk_bench_await(&callers[i].returned, 1) && callers[i].status == status);
        devsdk_delete_parked(callers[i].task.handle);
    }
}

void devsdk_test_calls_wait_in_order(void)
{
    const devsdk_frame_t answer = {.ticket = start_full()};
    uint8_t bytes[DEVSDK_FRAME_OVERHEAD];
    start_callers();

    /* One place comes free, and each caller passes it on to the next. */
    devsdk_feed(devsdk_bench.device, bytes, devsdk_frame_encode(bytes, sizeof bytes, &answer));
    expect_callers(DEVSDK_OK);
    CHECK(devsdk_bench_stop().rejected == 0);
    CHECK(written == 312);
}

void devsdk_test_waiting_call_ends(void)
{
    const devsdk_command_t hasty = {.deadline_ms = 50};
    devsdk_event_t last;
    start_full();
    start_callers();

    const TickType_t began = xTaskGetTickCount();
    CHECK(devsdk_call(devsdk_bench.device, &hasty, NULL, 0, &last) == DEVSDK_ERR_EXPIRED);
    CHECK((TickType_t)(xTaskGetTickCount() - began) >= 50 * configTICK_RATE_HZ / 1000);
    CHECK(last.ticket.id == 0 && !last.maybe_sent);

    devsdk_post_stop(devsdk_bench.device);
    expect_callers(DEVSDK_ERR_CLOSED);
    CHECK(devsdk_bench_stop().cancelled == DEVSDK_QUOTA);
}
