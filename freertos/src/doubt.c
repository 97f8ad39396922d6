/* The counterpart of linux/internal/link/link_order.go, to which a test holds it. */
#include "doubt.h"

#include <string.h>

enum {
    GATEWAY_TARGET_FAILED = 11, /* the exception with which a converter reports an absent unit */

    /* The fewest unexplained bytes that are taken for a reply of unknown size. An idle line is
     * often read as a byte or two. */
    MIN_DAMAGED_REPLY = 4
};

typedef struct {
    const uint8_t *pdu;
    size_t size;
    bool absent; /* it completes the command, but the unit itself may answer still */
} reply_t;

bool devsdk_doubt_accepts(const devsdk_link_t *link, const devsdk_account_t *a)
{
    return devsdk_account_is_waiting(a) && link->input.position - a->from <= INT32_MAX;
}

/* Returns whether a reply that fits the latest request must be its own. */
static bool settles(const devsdk_account_t *a, const reply_t *reply)
{
    return reply->absent ? !a->silent : a->owed == 1 && !a->uncounted;
}

static void hold(const devsdk_link_t *link, devsdk_account_t *a, devsdk_time_t now)
{
    a->until = now + (link->hold != 0 ? link->hold : a->timeout);
    a->on_probation = false;
    a->state = ACCOUNT_HELD;
}

static void release(devsdk_account_t *a)
{
    devsdk_account_forgive_earlier(a);
    devsdk_account_stop_waiting(a, 1);
}

/* Counts a late reply that was dropped because its unit was in doubt. */
static void count_caught(devsdk_link_t *link, devsdk_account_t *a)
{
    a->on_probation = false;
    link->doubt.caught++;
    devsdk_machine_stray(&link->machine, devsdk_account_is_waiting(a) ? a->previous_id : a->id);
}

/* Something has followed the candidate, which shows that it was late. */
static void drop_candidate(devsdk_link_t *link, devsdk_account_t *a)
{
    if (a->candidate != CANDIDATE_NONE) {
        a->candidate = CANDIDATE_NONE;
        count_caught(link, a);
    }
}

static void keep_candidate(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply)
{
    devsdk_slot_t *slot = devsdk_machine_find(&link->machine, a->id);
    if (slot != NULL) {
        memcpy(slot->payload, reply->pdu, reply->size);
    }
    a->candidate = reply->absent ? CANDIDATE_ABSENT : CANDIDATE_REPLY;
    a->candidate_size = (uint8_t)reply->size;
    a->candidate_noise = link->noise;
}

/* Moves the candidate out of its slot, which another task may fill once the command has ended. */
static reply_t take_candidate(devsdk_link_t *link, devsdk_account_t *a)
{
    const reply_t reply = {link->turn->bytes, a->candidate_size, a->candidate == CANDIDATE_ABSENT};
    const devsdk_slot_t *slot = devsdk_machine_find(&link->machine, a->id);
    if (slot != NULL) {
        memcpy(link->turn->bytes, slot->payload, reply.size);
        link->turn->holds_reply = true;
    }
    a->candidate = CANDIDATE_NONE;
    return reply;
}

/* Ends the latest command with a reply, and returns the event, or NULL if it had ended. */
static devsdk_event_t *deliver(devsdk_link_t *link, const devsdk_account_t *a, const reply_t *reply,
                               devsdk_time_t now)
{
    link->bus.saw_mismatch = false;
    devsdk_event_t *event =
        devsdk_machine_complete(&link->machine, a->id, reply->pdu, reply->size, now);
    if (event == NULL) {
        devsdk_machine_stray(&link->machine, a->id);
    }
    return event;
}

static void believe(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply,
                    devsdk_time_t now)
{
    if (reply->absent) {
        hold(link, a, now);
    } else {
        release(a);
    }
    deliver(link, a, reply, now);
}

static void believe_on_probation(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply,
                                 devsdk_time_t now)
{
    if (reply->absent || devsdk_account_has_passed(a)) {
        devsdk_account_forgive_earlier(a);
        believe(link, a, reply, now);
    } else {
        devsdk_account_forgive(a, a->probations);
        deliver(link, a, reply, now);
    }
}

static void believe_in_doubt(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply,
                             devsdk_time_t now)
{
    if (reply->absent) {
        devsdk_account_forgive_earlier(a);
        hold(link, a, now);
    } else {
        devsdk_account_forgive(a, 0);
    }
    devsdk_event_t *event = deliver(link, a, reply, now);
    if (event != NULL) {
        event->doubtful = true;
        link->doubt.believed++;
    }
}

/* Drops a reply that comes during a hold, which ends if no other is owed. */
static void reply_in_hold(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply,
                          devsdk_time_t now)
{
    if (devsdk_account_in_doubt(a)) {
        count_caught(link, a);
    } else {
        devsdk_machine_stray(&link->machine, a->id);
    }
    if (reply->absent) {
        a->silent = a->silent && a->follows_owed;
        hold(link, a, now);
    } else if (settles(a, reply)) {
        release(a);
    } else {
        devsdk_account_count_earlier(a);
    }
}

/* Takes a reply that fits the latest request, which is on the wire or being confirmed. */
static void reply_to_latest(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply,
                            devsdk_time_t now)
{
    drop_candidate(link, a);
    if (a->state == ACCOUNT_ON_WIRE) {
        devsdk_link_retire(link, &link->flights[0], now);
    }
    if (settles(a, reply)) {
        if (!a->follows_owed) {
            a->usual = (devsdk_duration_t)(devsdk_later(now, a->left_at) - a->left_at);
        }
        believe(link, a, reply, now);
        return;
    }
    if (!reply->absent) {
        devsdk_account_count_earlier(a);
    }
    if (devsdk_account_is_checked(a)) {
        keep_candidate(link, a, reply);
        devsdk_account_confirm(a, now);
    } else {
        believe_on_probation(link, a, reply, now);
    }
}

/* Drops a reply that is known to be late. The unit then gets its time again, since it has only now
 * got to the next request. */
static void reply_to_earlier(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply,
                             devsdk_time_t now)
{
    drop_candidate(link, a);
    count_caught(link, a);
    if (reply->absent) {
        return;
    }
    if (!devsdk_account_is_waiting(a)) {
        devsdk_account_stop_waiting(a, 1);
        return;
    }
    if (a->state == ACCOUNT_ON_WIRE) {
        devsdk_flight_t *flight = &link->flights[0];
        const devsdk_time_t renewed = devsdk_earlier(now + a->patience, link->bus.deadline);
        flight->due = devsdk_later(flight->due, renewed);
    } else if (a->state == ACCOUNT_CONFIRMING) {
        devsdk_account_confirm(a, now);
    }
    devsdk_account_count_earlier(a);
}

/* Returns whether a reply fits a request that is no longer waited for, and is still owed one. */
static bool answers_earlier(const devsdk_account_t *a, const reply_t *reply)
{
    return (!devsdk_account_is_waiting(a) &&
            devsdk_modbus_fits(&a->shape, reply->pdu, reply->size)) ||
           (a->follows_owed && a->previous_id != 0 &&
            devsdk_modbus_fits(&a->previous_shape, reply->pdu, reply->size));
}

/* Starts every confirmation again because a late reply has come. A device that serves several
 * units in order is still working through old requests. */
static void backlog_moved(devsdk_accounts_t *accounts, devsdk_time_t now)
{
    for (size_t i = 0; i < DEVSDK_UNITS; i++) {
        if (accounts->of[i].state == ACCOUNT_CONFIRMING) {
            devsdk_account_confirm(&accounts->of[i], now);
        }
    }
}

void devsdk_doubt_reply(devsdk_link_t *link, uint8_t unit, const uint8_t *pdu, size_t size,
                        devsdk_time_t now)
{
    devsdk_account_t *a = devsdk_accounts_find(&link->bus.accounts, unit);
    if (devsdk_accounts_evicted(&link->bus.accounts, unit) == ACCOUNT_IN_DOUBT) {
        backlog_moved(&link->bus.accounts, now);
    }
    if (a == NULL || a->state == ACCOUNT_CLEAR) {
        devsdk_machine_stray(&link->machine, a == NULL ? 0 : a->id);
        return;
    }
    if (a->state == ACCOUNT_HELD || devsdk_account_in_doubt(a)) {
        backlog_moved(&link->bus.accounts, now);
    }
    const bool absent = size == MODBUS_EXCEPTION_SIZE && pdu[0] > MODBUS_EXCEPTION_BIT &&
                        pdu[1] == GATEWAY_TARGET_FAILED;
    const reply_t reply = {pdu, size, absent};
    const bool in_time = devsdk_doubt_accepts(link, a);

    if (in_time && devsdk_modbus_fits(&a->shape, pdu, size)) {
        if (a->state == ACCOUNT_HELD) {
            reply_in_hold(link, a, &reply, now);
        } else {
            reply_to_latest(link, a, &reply, now);
        }
    } else if (answers_earlier(a, &reply)) {
        reply_to_earlier(link, a, &reply, now);
    } else { /* the true reply may be still to come */
        drop_candidate(link, a);
        link->bus.saw_mismatch = link->bus.saw_mismatch || (in_time && a->state != ACCOUNT_HELD);
        devsdk_machine_stray(&link->machine, a->state == ACCOUNT_ON_WIRE ? a->previous_id : a->id);
    }
}

void devsdk_doubt_time_out(devsdk_link_t *link, devsdk_account_t *a, devsdk_time_t now)
{
    devsdk_machine_give_up(&link->machine, a->id,
                           link->bus.saw_mismatch ? DEVSDK_ERR_BAD_REPLY : DEVSDK_ERR_NO_REPLY);
    a->silent = true;
    hold(link, a, now);
}

/* Returns whether enough unexplained input has followed the candidate to be the true reply. */
static bool is_disturbed(const devsdk_link_t *link, const devsdk_account_t *a)
{
    uint32_t unexplained = link->noise - a->candidate_noise;
    if (link->in_flight == 0) { /* or else what is pending is another unit's */
        unexplained += (uint32_t)devsdk_link_pending(link);
    }
    return unexplained >= MIN_DAMAGED_REPLY && unexplained >= devsdk_account_reply_size(a);
}

/* Fails the latest command. The doubt goes on with one reply less, so that it ends even on a bus
 * that is never quiet. */
static void fail_disturbed(devsdk_link_t *link, devsdk_account_t *a, devsdk_time_t now)
{
    const bool absent = a->candidate == CANDIDATE_ABSENT;
    a->candidate = CANDIDATE_NONE;
    devsdk_machine_stray(&link->machine, a->previous_id);
    devsdk_machine_give_up(&link->machine, a->id, DEVSDK_ERR_BAD_REPLY);
    if (absent) {
        hold(link, a, now); /* the unit itself may answer still */
    } else if (a->owed > 1) {
        devsdk_account_stop_waiting(a, 1);
    } else {
        devsdk_account_forgive(a, 0);
    }
}

void devsdk_doubt_end_confirmation(devsdk_link_t *link, devsdk_account_t *a, devsdk_time_t now)
{
    if (a->candidate == CANDIDATE_NONE) {
        devsdk_doubt_time_out(link, a, now);
    } else if (a->on_probation) {
        const reply_t reply = take_candidate(link, a);
        believe_on_probation(link, a, &reply, now);
    } else if (is_disturbed(link, a)) {
        fail_disturbed(link, a, now);
    } else {
        const reply_t reply = take_candidate(link, a);
        believe_in_doubt(link, a, &reply, now);
    }
}
