/* A link's settings, its timers and its stop. */
#include "link.h"

#include <string.h>

enum {
    DEFAULT_REPLY_TIMEOUT_MS = 1000,
    DEFAULT_QUEUEING_MS = 10000, /* what a default deadline allows beyond the reply timeout */
    MIN_BAUD = 50,
    BITS_PER_CHAR = 11 /* with a parity bit or a second stop bit, which errs on the slow side */
};

/* How long a stop waits for a reply that is owed, so that the next start does not get it. */
#define MAX_LINGER (2000 * DEVSDK_MS)

static bool is_valid(const devsdk_config_t *config)
{
    return config->protocol != NULL && (config->baud == 0 || config->baud >= MIN_BAUD) &&
           config->reply_timeout_ms <= DEVSDK_MAX_TIMEOUT_MS &&
           config->hold_ms <= DEVSDK_MAX_TIMEOUT_MS &&
           config->turnaround_ms <= DEVSDK_MAX_TIMEOUT_MS;
}

bool devsdk_link_init(devsdk_link_t *link, const devsdk_config_t *config, devsdk_duration_t slack)
{
    memset(link, 0, sizeof *link);
    if (!is_valid(config)) {
        return false;
    }
    link->protocol = config->protocol;
    link->reply_timeout_ms =
        config->reply_timeout_ms != 0 ? config->reply_timeout_ms : DEFAULT_REPLY_TIMEOUT_MS;
    if (config->baud != 0) {
        link->char_time = devsdk_divide(BITS_PER_CHAR * 1000 * DEVSDK_MS - 1, config->baud) + 1;
    }
    if (!link->protocol->configure(link, config)) {
        return false;
    }
    if (link->gap != 0) {
        link->gap += slack;
    }
    devsdk_machine_init(&link->machine, config->instance, DEVSDK_QUOTA);
    return true;
}

devsdk_status_t devsdk_link_prepare(const devsdk_link_t *link, devsdk_command_t *command,
                                    devsdk_time_t now, devsdk_time_t *deadline)
{
    if (!devsdk_machine_is_open(&link->machine)) {
        return DEVSDK_ERR_CLOSED; /* and there may be no protocol */
    }
    if (command->size > DEVSDK_MAX_PAYLOAD) {
        return DEVSDK_ERR_TOO_LONG;
    }
    if ((command->payload == NULL && command->size > 0) ||
        command->reply_timeout_ms > DEVSDK_MAX_TIMEOUT_MS || !link->protocol->check(command)) {
        return DEVSDK_ERR_INVALID;
    }
    if (command->reply_timeout_ms == 0) {
        command->reply_timeout_ms = link->reply_timeout_ms;
    }
    if (command->deadline_ms == 0) {
        command->deadline_ms = DEFAULT_QUEUEING_MS + command->reply_timeout_ms;
    }
    *deadline = now + (devsdk_time_t)command->deadline_ms * DEVSDK_MS;
    return DEVSDK_OK;
}

devsdk_status_t devsdk_link_submit(devsdk_link_t *link, const devsdk_command_t *command,
                                   devsdk_time_t now, devsdk_ticket_t *ticket)
{
    devsdk_command_t prepared = *command;
    devsdk_time_t deadline;
    const devsdk_status_t status = devsdk_link_prepare(link, &prepared, now, &deadline);
    if (status != DEVSDK_OK) {
        return status;
    }
    return devsdk_machine_submit(&link->machine, &prepared, deadline, ticket);
}

void devsdk_link_begin(devsdk_link_t *link, devsdk_turn_t *turn)
{
    turn->outbox.count = 0;
    turn->unsolicited = NULL;
    link->turn = turn;
    link->machine.outbox = &turn->outbox;
}

void devsdk_link_retire(devsdk_link_t *link, devsdk_flight_t *flight)
{
    const bool turns_around = flight->no_reply && link->turnaround > link->gap;
    const devsdk_duration_t rest = turns_around ? link->turnaround : link->gap;
    link->idle_at = devsdk_later(link->idle_at, link->now + rest);

    const devsdk_flight_t *last = &link->flights[--link->in_flight];
    memmove(flight, flight + 1, (size_t)(last - flight) * sizeof *flight);
}

/* A reply of unknown size is allowed the time on the wire of as much of it as has come. */
static devsdk_time_t due_of(const devsdk_link_t *link, const devsdk_flight_t *flight)
{
    if (flight->no_reply || flight->size_known) {
        return flight->due;
    }
    const devsdk_duration_t took = (uint32_t)devsdk_link_pending(link) * link->char_time;
    return devsdk_later(flight->due,
                        devsdk_earlier(flight->due + took, link->input.last_at + flight->timeout));
}

static void expire(devsdk_link_t *link, devsdk_flight_t *flight)
{
    if (flight->no_reply) {
        devsdk_machine_complete(&link->machine, flight->id, NULL, 0, link->now);
    } else if (link->protocol->ordering != NULL) {
        link->protocol->ordering->time_out(link);
    } else {
        devsdk_machine_give_up(&link->machine, flight->id, DEVSDK_ERR_NO_REPLY);
    }
    devsdk_link_retire(link, flight);
}

static void run_timers(devsdk_link_t *link, devsdk_time_t read_to)
{
    size_t i = 0;
    while (i < link->in_flight) {
        devsdk_flight_t *flight = &link->flights[i];
        if (read_to >= flight->check_at) {
            flight->check_at = due_of(link, flight);
        }
        if (read_to >= flight->check_at) {
            expire(link, flight);
        } else {
            i++;
        }
    }
    if (link->protocol->ordering != NULL) {
        link->protocol->ordering->end_waits(link, read_to);
    }
}

static devsdk_time_t next_wait_end(const devsdk_link_t *link)
{
    const devsdk_ordering_t *ordering = link->protocol->ordering;
    return ordering != NULL ? ordering->next_wait_end(link) : DEVSDK_NEVER;
}

/* Returns whether a stop must wait for a reply that could pass for another's. */
static bool lingers(const devsdk_link_t *link)
{
    const bool asked = link->in_flight > 0 && !link->flights[0].no_reply;
    return link->protocol->ordering != NULL && link->linger_to != 0 &&
           (asked || next_wait_end(link) != DEVSDK_NEVER);
}

void devsdk_link_tick(devsdk_link_t *link, devsdk_time_t read_to, devsdk_time_t now)
{
    devsdk_machine_t *m = &link->machine;

    link->now = now;
    devsdk_link_decode(link);
    if (!devsdk_machine_is_open(m) && m->state != DEVSDK_STATE_STOPPING) {
        devsdk_machine_stop(m);
        link->linger_to = link->now + MAX_LINGER;
    }
    if (link->turn->unsolicited == NULL && read_to >= devsdk_link_pause_at(link)) {
        link->input.paused = true;
        devsdk_link_decode(link);
    }
    if (link->turn->unsolicited == NULL) { /* or else replies may still lie behind that */
        run_timers(link, read_to);
        devsdk_link_decode(link); /* what is no longer owed is framed differently */
    }
    devsdk_machine_sweep(m, link->now);
    devsdk_machine_admit(m, link->now);
    if (link->now >= link->linger_to) {
        link->linger_to = 0;
    }
    if (!lingers(link)) {
        devsdk_machine_finish(m);
    }
}

void devsdk_link_down(devsdk_link_t *link)
{
    devsdk_machine_down(&link->machine);
    if (link->protocol->ordering != NULL) {
        link->protocol->ordering->went_down(link);
    } else {
        link->in_flight = 0; /* a reply that names its ticket cannot pass for another's */
    }
}

devsdk_time_t devsdk_link_next(devsdk_link_t *link)
{
    devsdk_time_t next = lingers(link) ? link->linger_to : DEVSDK_NEVER;
    next = devsdk_earlier(next, devsdk_machine_next(&link->machine));
    next = devsdk_earlier(next, devsdk_link_pause_at(link));
    next = devsdk_earlier(next, devsdk_link_send_at(link));
    next = devsdk_earlier(next, next_wait_end(link));
    for (size_t i = 0; i < link->in_flight; i++) {
        next = devsdk_earlier(next, link->flights[i].check_at);
    }
    return next;
}

const devsdk_doubt_t *devsdk_link_doubt(devsdk_link_t *link)
{
    if (link->protocol->ordering != NULL) {
        link->doubt.now = link->protocol->ordering->in_doubt(link);
    }
    return &link->doubt;
}
