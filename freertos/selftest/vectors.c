/* Runs the contract's vectors on the C core. vectors_data.h explains the steps. */
#include "vectors.h"

#include <string.h>

#include "machine.h"

/* The words of vectors_data.h. */
typedef enum {
    BEGIN, SUBMIT, ADMIT, START, WRITE, REPLY, TIMER, REPLY_TIMEOUT, CANCEL, DOWN, UP, RESTART,
    POST_STOP, STOP, FOLLOW_UP, OLD_GENERATION, OTHER_INSTANCE, OTHER_ENDINGS, SKIP_TO_LAST_ID,
    SKIP_TO_LAST_GENERATION, EVENT, NEXT, STATE, BOOKS
} verb_t;
enum { A, B, C, OTHER, COMMANDS };
enum { COMPLETES, DUPLICATE, LATE, STALE, UNKNOWN };
enum {
    ACCEPTED = DEVSDK_EVENT_ACCEPTED,
    REJECTED = DEVSDK_EVENT_REJECTED,
    COMPLETED = DEVSDK_EVENT_COMPLETED,
    TIMED_OUT = DEVSDK_EVENT_TIMED_OUT,
    CANCELLED = DEVSDK_EVENT_CANCELLED,
    FAILED = DEVSDK_EVENT_FAILED,
    OK = DEVSDK_OK,
    ERR_FULL = DEVSDK_ERR_FULL,
    ERR_CLOSED = DEVSDK_ERR_CLOSED,
    ERR_EXHAUSTED = DEVSDK_ERR_EXHAUSTED,
    ERR_NO_REPLY = DEVSDK_ERR_NO_REPLY,
    ERR_EXPIRED = DEVSDK_ERR_EXPIRED,
    ERR_CANCELLED = DEVSDK_ERR_CANCELLED,
    ERR_LINK_DOWN = DEVSDK_ERR_LINK_DOWN,
    STATE_FAILED = DEVSDK_STATE_FAILED,
    STATE_CLOSED = DEVSDK_STATE_CLOSED,
    HISTORY_LESS_ONE = DEVSDK_HISTORY - 1,
    NEVER = INT16_MAX
};

typedef struct {
    uint16_t line;
    uint16_t words[7]; /* a verb and its arguments */
} step_t;

#define VECTOR(number, name) {__LINE__, {BEGIN}},
#define STEP(...) {__LINE__, {__VA_ARGS__}},
static const step_t steps[] = {
#include "vectors_data.h"
    STEP(BEGIN) /* checks how the last vector ended */
};

static struct {
    devsdk_machine_t machine;
    devsdk_outbox_t outbox;
    size_t heard; /* events of the outbox that steps have listed */
    devsdk_ticket_t tickets[COMMANDS];
    const uint16_t *follow_up;
} bench;

static devsdk_machine_t *const m = &bench.machine;

static devsdk_snapshot_t snapshot(void)
{
    devsdk_snapshot_t s;
    devsdk_machine_snapshot(m, &s);
    return s;
}

static bool begin(void)
{
    const devsdk_snapshot_t previous = snapshot();
    devsdk_machine_init(m, 7, 1);
    m->outbox = &bench.outbox;
    bench.follow_up = NULL;
    devsdk_machine_up(m);
    return devsdk_books_balance(&previous.books);
}

static unsigned submit(unsigned name, devsdk_time_t deadline)
{
    uint8_t buffer = (uint8_t)('A' + name);
    const devsdk_command_t command = {.payload = &buffer, .size = 1};
    const devsdk_status_t status =
        devsdk_machine_submit(m, &command, deadline, &bench.tickets[name]);
    memset(&buffer, '?', 1);
    return status;
}

/* Takes the next event as a callback would, and returns whether it is the one described. */
static bool hear(unsigned name, unsigned kind, unsigned cause)
{
    if (bench.heard == bench.outbox.count) {
        return false;
    }
    const devsdk_event_t event = bench.outbox.items[bench.heard++].event;
    if (bench.heard == bench.outbox.count) {
        bench.heard = bench.outbox.count = 0;
    }
    bool ok = event.ticket.id == bench.tickets[name].id && event.kind == kind &&
              event.cause == cause;
    if (bench.follow_up != NULL && kind != ACCEPTED) {
        ok = ok && snapshot().books.live == 0 &&
             submit(bench.follow_up[0], bench.follow_up[1]) == OK;
        bench.follow_up = NULL;
    }
    return ok;
}

static bool start(unsigned name, devsdk_time_t deadline)
{
    const bool queued = submit(name, deadline) == OK;
    devsdk_machine_admit(m, 0);
    return queued && hear(name, ACCEPTED, OK);
}

static bool write_out(unsigned name)
{
    devsdk_slot_t *slot = devsdk_machine_find(m, bench.tickets[name].id);
    if (slot == NULL) {
        return false;
    }
    slot->sent = true;
    return slot->size == 1 && slot->payload[0] == 'A' + name;
}

static bool reply(unsigned name, devsdk_time_t now, unsigned fate)
{
    const devsdk_strays_t before = m->strays;
    devsdk_machine_reply(m, &bench.tickets[name], NULL, 0, now);
    return m->strays.duplicate == before.duplicate + (fate == DUPLICATE) &&
           m->strays.late == before.late + (fate == LATE) &&
           m->strays.stale == before.stale + (fate == STALE) &&
           m->strays.unknown == before.unknown + (fate == UNKNOWN);
}

static bool other_endings(unsigned count)
{
    bool ok = true;
    for (unsigned i = 0; i < count && ok; i++) {
        ok = start(OTHER, NEVER) && reply(OTHER, 0, COMPLETES) && hear(OTHER, COMPLETED, OK);
    }
    return ok;
}

static bool books_are(const uint16_t *want)
{
    const devsdk_books_t b = snapshot().books;
    return b.queued == want[0] && b.accepted == want[1] && b.rejected == want[2] &&
           b.pending == want[3] && b.completed + b.timed_out + b.cancelled + b.failed == want[4] &&
           b.live == want[5];
}

/* Performs a step that has no result. */
static void act(verb_t verb, const uint16_t *args)
{
    switch (verb) {
    case ADMIT:
        devsdk_machine_admit(m, args[0]);
        break;
    case TIMER:
        devsdk_machine_sweep(m, args[0]);
        break;
    case REPLY_TIMEOUT:
        devsdk_machine_give_up(m, bench.tickets[args[0]].id, DEVSDK_ERR_NO_REPLY);
        break;
    case CANCEL:
        devsdk_machine_cancel(m, &bench.tickets[args[0]]);
        break;
    case DOWN:
        devsdk_machine_down(m);
        break;
    case UP:
        devsdk_machine_up(m);
        break;
    case POST_STOP:
        devsdk_machine_close_ingress(m);
        break;
    case STOP:
        devsdk_machine_stop(m);
        devsdk_machine_admit(m, args[0]);
        devsdk_machine_finish(m);
        break;
    case FOLLOW_UP:
        bench.follow_up = args;
        break;
    case OLD_GENERATION:
        bench.tickets[args[0]] = bench.tickets[args[1]];
        bench.tickets[args[0]].generation--;
        break;
    case OTHER_INSTANCE:
        bench.tickets[args[0]] = bench.tickets[args[1]];
        bench.tickets[args[0]].instance++;
        break;
    case SKIP_TO_LAST_ID:
        m->books.queued = m->books.rejected = DEVSDK_LAST_SERIAL - 1;
        break;
    case SKIP_TO_LAST_GENERATION:
        m->generation = UINT32_MAX - 1;
        break;
    default:
        break;
    }
}

static bool perform(verb_t verb, const uint16_t *args)
{
    switch (verb) {
    case BEGIN:
        return begin();
    case SUBMIT:
        return submit(args[0], args[1]) == args[2];
    case START:
        return start(args[0], args[1]);
    case WRITE:
        return write_out(args[0]);
    case REPLY:
        return reply(args[0], args[1], args[2]);
    case RESTART:
        return devsdk_machine_restart(m) == args[0];
    case OTHER_ENDINGS:
        return other_endings(args[0]);
    case EVENT:
        return hear(args[0], args[1], args[2]);
    case NEXT:
        return devsdk_machine_next(m) == (args[0] == NEVER ? DEVSDK_NEVER : args[0]);
    case STATE:
        return m->state == args[0];
    case BOOKS:
        return books_are(args);
    default:
        act(verb, args);
        return true;
    }
}

unsigned devsdk_run_vectors(void)
{
    memset(&bench, 0, sizeof bench);
    for (size_t i = 0; i < sizeof steps / sizeof steps[0]; i++) {
        const verb_t verb = (verb_t)steps[i].words[0];
        if (verb != EVENT && bench.outbox.count > 0) {
            return steps[i - 1].line; /* it caused an event that is not listed */
        }
        if (!perform(verb, &steps[i].words[1])) {
            return steps[i].line;
        }
    }
    return 0;
}
