/* Tests of a stop, against counts that the callers keep themselves. */
#include <string.h>

#include "bench.h"

typedef struct {
    unsigned blocked, released;
} gate_t;

static void block_when_accepted(void *context, const devsdk_event_t *event)
{
    gate_t *gate = context;
    if (event->kind == DEVSDK_EVENT_ACCEPTED) {
        devsdk_bench_raise(&gate->blocked);
        CHECK(devsdk_bench_await(&gate->released, 1));
    }
}

void devsdk_test_stop_needs_no_room(void)
{
    devsdk_device_t *device = devsdk_bench.device;
    const devsdk_config_t config = devsdk_bench_config();
    gate_t gate = {0};
    const devsdk_command_t command = {.receiver = block_when_accepted, .context = &gate};

    CHECK(devsdk_start(device, &config) == DEVSDK_OK);
    CHECK(devsdk_submit(device, &command, NULL) == DEVSDK_OK);
    CHECK(devsdk_bench_await(&gate.blocked, 1));
    for (unsigned i = 0; i < DEVSDK_INGRESS; i++) {
        CHECK(devsdk_submit(device, &command, NULL) == DEVSDK_OK);
    }
    CHECK(devsdk_submit(device, &command, NULL) == DEVSDK_ERR_FULL);
    devsdk_post_stop(device);
    CHECK(devsdk_stop_wait(device, 5) == DEVSDK_ERR_RUNNING);
    devsdk_bench_raise(&gate.released);

    const devsdk_books_t books = devsdk_bench_stop();
    CHECK(books.queued == DEVSDK_INGRESS + 1 && books.accepted == 1);
    CHECK(books.rejected == DEVSDK_INGRESS && books.cancelled == 1);
}

enum {
    ROUNDS = 30,
    RACERS = 3,
    RECORDS = 4 /* commands that each racer may have outstanding */
};

/* What a racer knows of one command. The payload of the command is its number. */
typedef struct {
    unsigned number;
    devsdk_ticket_t ticket;
    unsigned submits, decisions, lasts; /* of all the commands that have used this record */
} record_t;

typedef struct {
    record_t records[RECORDS];
    unsigned queued;
    unsigned calls_completed;
    unsigned stops_after; /* so many tries; 0 if it leaves the stop to another */
    bool calls;           /* it makes blocking calls as well */
    bench_task_t task;
} racer_t;

static racer_t racers[RACERS];
static unsigned finished_racers, completed;

static void audit(void *context, const devsdk_event_t *event)
{
    record_t *record = context;
    const unsigned submits = devsdk_bench_read(&record->submits);
    if (event->kind == DEVSDK_EVENT_ACCEPTED || event->kind == DEVSDK_EVENT_REJECTED) {
        record->decisions++;
    }
    CHECK(record->decisions == submits && record->lasts == submits - 1);
    CHECK(event->ticket.id == record->ticket.id);
    if (event->kind == DEVSDK_EVENT_COMPLETED) {
        CHECK(event->size == sizeof record->number &&
              memcmp(event->payload, &record->number, event->size) == 0);
        completed++;
    }
    if (event->kind != DEVSDK_EVENT_ACCEPTED) {
        devsdk_bench_raise(&record->lasts);
    }
}

static devsdk_status_t try_one(racer_t *racer, unsigned tries)
{
    record_t *record = &racer->records[tries % RECORDS];
    if (devsdk_bench_read(&record->lasts) != record->submits) {
        return DEVSDK_ERR_FULL;
    }
    record->number = tries * RACERS + (unsigned)(racer - racers);
    const devsdk_command_t command = {
        .payload = (const uint8_t *)&record->number,
        .size = sizeof record->number,
        .receiver = audit,
        .context = record,
    };
    devsdk_bench_raise(&record->submits); /* an event may come before the submit returns */
    const devsdk_status_t status = devsdk_submit(devsdk_bench.device, &command, &record->ticket);
    if (status != DEVSDK_OK) {
        record->submits--;
        return status;
    }
    if (++racer->queued % 5 == 0) {
        devsdk_cancel(devsdk_bench.device, &record->ticket);
    }
    return DEVSDK_OK;
}

/* Makes a blocking call, which competes for room with the others' submits. */
static void call_one(racer_t *racer)
{
    const devsdk_command_t command = {0};
    devsdk_event_t last;
    const devsdk_status_t status = devsdk_call(devsdk_bench.device, &command, NULL, 0, &last);
    CHECK(status == DEVSDK_OK || status == DEVSDK_ERR_CLOSED);
    racer->calls_completed += status == DEVSDK_OK;
}

static void race(void *argument)
{
    racer_t *racer = argument;
    devsdk_status_t status = DEVSDK_OK;
    for (unsigned tries = 1; status != DEVSDK_ERR_CLOSED; tries++) {
        devsdk_snapshot_t s;
        devsdk_snapshot(devsdk_bench.device, &s);
        CHECK(devsdk_books_balance(&s.books));
        if (tries == racer->stops_after) {
            devsdk_post_stop(devsdk_bench.device);
        }
        if (racer->calls && tries % 2 == 0) {
            call_one(racer);
        }
        status = try_one(racer, tries);
        if (status == DEVSDK_ERR_FULL || tries % 16 == 0) {
            vTaskDelay(1);
        }
    }
    devsdk_bench_raise(&finished_racers);
    devsdk_park();
}

/* Returns how many tickets a racer was given, having checked that each has had its last event. */
static unsigned tickets_of(const racer_t *racer)
{
    for (size_t i = 0; i < RECORDS; i++) {
        CHECK(racer->records[i].lasts == racer->records[i].submits);
    }
    return racer->queued;
}

/* The owner's priority is below, at or above the racers', and the stop comes a little later. */
static bool run_round(unsigned round)
{
    devsdk_config_t config = devsdk_bench_config();
    config.priority = (uint8_t)(devsdk_bench.priority - 1u + round % 3);
    config.window = 2;
    memset(racers, 0, sizeof racers);
    racers[round / 3 % RACERS].stops_after = 20 + round;
    const bool with_calls = round % 2 == 1;
    racers[0].calls = with_calls;
    finished_racers = 0;
    completed = 0;

    CHECK(devsdk_start(devsdk_bench.device, &config) == DEVSDK_OK);
    for (size_t i = 0; i < RACERS; i++) {
        devsdk_bench_spawn(&racers[i].task, race, &racers[i]);
    }
    const bool finished = CHECK(devsdk_bench_await(&finished_racers, RACERS));
    for (size_t i = 0; i < RACERS; i++) {
        devsdk_delete_parked(racers[i].task.handle);
    }
    const devsdk_books_t books = devsdk_bench_stop();
    unsigned tickets = 0;
    for (size_t i = 0; i < RACERS; i++) {
        tickets += tickets_of(&racers[i]);
    }
    /* A call that loses its place to a submit takes another ticket, which its caller never sees. */
    return finished && CHECK(with_calls || books.queued == tickets) &&
           CHECK(books.completed == completed + racers[0].calls_completed);
}

void devsdk_test_submitters_race_a_stop(void)
{
    unsigned all_completed = 0;
    for (unsigned round = 0; round < ROUNDS && run_round(round); round++) {
        all_completed += completed;
    }
    CHECK(all_completed > 0);
}
