#include "proof.h"

#include <string.h>

#include "fence.h"

enum {
    /* Exceptions after which the unit may still send its true reply. */
    ACKNOWLEDGE = 5,
    GATEWAY_PATH_UNAVAILABLE = 10,
    GATEWAY_TARGET_FAILED = 11,

    LONGEST_REST = 10 /* reply timeouts */
};

bool devsdk_proof_accepts(const devsdk_link_t *link, const devsdk_account_t *a)
{
    return (a->state == ACCOUNT_ON_WIRE || a->state == ACCOUNT_HELD) &&
           link->input.position - a->from <= INT32_MAX;
}

void devsdk_proof_rest(devsdk_account_t *a)
{
    const devsdk_duration_t longest = a->incident.longest;
    const devsdk_duration_t half = longest - longest / 2;
    const devsdk_time_t quiet = devsdk_later((devsdk_time_t)longest + half, a->timeout);
    a->until = a->heard_at + devsdk_earlier(quiet, (devsdk_time_t)a->timeout * LONGEST_REST);
    a->state = ACCOUNT_RESTING;
}

void devsdk_proof_settle(devsdk_account_t *a)
{
    memset(&a->incident, 0, sizeof a->incident);
    a->state = ACCOUNT_IDLE;
}

/* Keeps requests from the unit while a late reply may collide with them. */
static void hold(const devsdk_link_t *link, devsdk_account_t *a)
{
    const devsdk_duration_t length = link->hold != 0 ? link->hold : a->timeout;
    a->until = link->now + length;
    a->state = ACCOUNT_HELD;
}

/* Adds the latest request to the list. */
static void list_latest(devsdk_account_t *a)
{
    devsdk_shapes_t shapes = a->answered;
    if (a->role == ROLE_FENCE) {
        shapes = OWED_FENCE | (a->fence.confirmed ? shapes : OWED_ON_TRIAL);
    }
    devsdk_owed_add(&a->incident.owed, shapes);
}

/* Ends the wait for the request on the wire, which is listed unless its reply was proved. */
static void stop_waiting(const devsdk_link_t *link, devsdk_account_t *a, bool proved)
{
    a->state = ACCOUNT_IDLE;
    a->answered = devsdk_shape_of_reply(a->shape.head[0], a->shape.size);
    if (a->role != ROLE_FENCE) {
        a->id = link->flights[0].id;
    }
    if (!proved) {
        if (a->incident.owed.runs == 0 && a->heard == HEARD_NOTHING) {
            /* An incident begins, and the unit has been silent for a reply timeout already. */
            a->heard_at = link->now - a->timeout;
        }
        list_latest(a);
    }
    if (a->trust == ANSWERS_TWICE) {
        list_latest(a);
    }
}

/* Records a request that had no reply from the unit in its time. */
static void drew_nothing(devsdk_account_t *a)
{
    devsdk_incident_t *incident = &a->incident;
    incident->alive = false;
    incident->mending = false;
    if (a->role == ROLE_FENCE) {
        incident->silent++;
        incident->outage = true;
    } else if (a->role == ROLE_LET_THROUGH) {
        const unsigned twice =
            2u * (incident->patience > FIRST_PATIENCE ? incident->patience : FIRST_PATIENCE);
        incident->patience = (uint8_t)(twice < MOST_PATIENCE ? twice : MOST_PATIENCE);
        incident->silent = 0;
    }
}

/* Records a reply from the unit. may_be_own says that it fits the request on the wire. */
static void note_life(const devsdk_link_t *link, devsdk_account_t *a, bool may_be_own)
{
    devsdk_incident_t *incident = &a->incident;
    const devsdk_duration_t silence = (uint32_t)devsdk_earlier(link->now - a->heard_at, UINT32_MAX);
    const bool was_blocked = a->role == ROLE_LET_THROUGH || a->role == ROLE_URGENT;
    if (!may_be_own || !was_blocked || a->heard == HEARD_OWN) {
        incident->erratic = true;
    } else if (incident->silent > 0) {
        incident->missed |= a->fence.own;
        incident->patience = PATIENCE_IF_THERE;
        incident->passed++;
    }
    if (!may_be_own && silence >= a->timeout / 2) {
        /* It is working through a backlog, so the fences that drew nothing may yet be answered. */
        incident->missed = 0;
        incident->spent = 0;
    }
    if (incident->longest < silence) {
        incident->longest = silence;
    }
    incident->alive = true;
    incident->outage = false;
    incident->silent = 0;
    a->heard_at = link->now;
    if (a->state == ACCOUNT_RESTING) {
        devsdk_proof_rest(a);
    }
}

/* Sets aside a fence that the unit has refused, unless it has worked before. A unit that is never
 * forgiven must work off its list, and changing fences all the time would only refill that. */
static void miss_fence(devsdk_account_t *a)
{
    if (!a->answers_fences && !devsdk_fence_is_known(a, &a->fence)) {
        a->incident.missed |= a->fence.own;
    }
}

/* Ends the command that is on the wire, or that waits for the fence there. */
static void give_up(devsdk_link_t *link, const devsdk_account_t *a, devsdk_status_t cause)
{
    const devsdk_slot_t *slot = devsdk_machine_find(&link->machine, link->flights[0].id);
    if (slot == NULL || (slot->urgent && a->role == ROLE_FENCE)) {
        return; /* it has ended, or is urgent and now goes without its fence */
    }
    if (cause == DEVSDK_ERR_DOUBTFUL) {
        link->doubt.doubtful++;
    }
    devsdk_machine_give_up(&link->machine, slot->id, cause);
}

void devsdk_proof_time_out(devsdk_link_t *link)
{
    devsdk_account_t *a = link->asked;
    const unsigned heard = a->heard;
    stop_waiting(link, a, false);
    a->incident.unreported = true;
    if (heard != HEARD_OWN) {
        hold(link, a);
    }
    if (heard == HEARD_NOTHING) {
        drew_nothing(a);
    } else if (a->role == ROLE_FENCE) {
        if (heard == HEARD_OWN) {
            miss_fence(a); /* its reply may have had another shape */
        }
        return; /* the unit is there, so the command is planned again */
    } else if (heard == HEARD_OWN) {
        if (a->role == ROLE_URGENT) {
            a->incident.mending = true;
        }
        give_up(link, a, DEVSDK_ERR_DOUBTFUL);
        return;
    }
    give_up(link, a, a->saw_mismatch ? DEVSDK_ERR_BAD_REPLY : DEVSDK_ERR_NO_REPLY);
}

/* One reply, and how it relates to the unit's requests. */
typedef struct {
    bool exception;
    bool interim;    /* it ends a wait, but the unit may answer after all */
    bool in_turn;    /* it began after the latest request was written, and before its hold ended */
    bool may_be_own; /* it fits the request on the wire */
    devsdk_shapes_t shapes;
    const uint8_t *pdu;
    size_t size;
} reply_t;

static void count_stray(devsdk_link_t *link, const devsdk_account_t *a)
{
    devsdk_machine_stray(&link->machine, a->id);
}

static void deliver(devsdk_link_t *link, const devsdk_account_t *a, const uint8_t *pdu, size_t size)
{
    if (devsdk_machine_complete(&link->machine, a->id, pdu, size, link->now) == NULL) {
        count_stray(link, a);
    }
}

/* Ends the wait with an interim reply, which strikes nothing out. A converter that has reported on
 * every earlier request must now be reporting on this one. */
static void take_interim(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply,
                         bool is_listed)
{
    drew_nothing(a);
    stop_waiting(link, a, false);
    hold(link, a);
    if (a->role == ROLE_FENCE) {
        give_up(link, a, DEVSDK_ERR_NO_REPLY);
    } else if (is_listed && a->incident.unreported) {
        give_up(link, a, DEVSDK_ERR_DOUBTFUL);
    } else {
        deliver(link, a, reply->pdu, reply->size);
    }
}

/* Drops a reply that fits no request that is owed. The true reply may be still to come. */
static void take_stray(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply)
{
    const bool on_wire = a->state == ACCOUNT_ON_WIRE;
    const bool repeated = !reply->interim && (reply->shapes & a->answered) != 0;
    if (repeated && a->trust == ANSWERS_ONCE && a->incident.owed.runs == 0 &&
        !link->no_fences) {
        a->trust = ANSWERS_TWICE;
        if (!on_wire) {
            list_latest(a); /* this may have been the copy of an earlier reply */
        }
    }
    if (on_wire && reply->in_turn) {
        a->saw_mismatch = true;
    }
    count_stray(link, a);
}

/* Confirms the latest fence by a reply in its own shape, unless that may be another request's. */
static void recognise(devsdk_account_t *a, const reply_t *reply)
{
    devsdk_owed_t *owed = &a->incident.owed;
    if (a->role == ROLE_FENCE && !reply->exception && reply->shapes == a->fence.own &&
        devsdk_owed_find(owed, 0, reply->shapes) == owed->runs) {
        a->fence.confirmed = true;
        devsdk_owed_end_trial(owed, a->fence.own);
        devsdk_fence_keep(a);
    }
}

/* Strikes out the first request of a run, and counts its reply if that is a command's. */
static void strike(devsdk_link_t *link, devsdk_account_t *a, size_t run)
{
    devsdk_owed_t *owed = &a->incident.owed;
    if ((owed->shapes[run] & OWED_FENCE) == 0) {
        if (a->state != ACCOUNT_HELD) {
            link->doubt.caught++;
        }
        count_stray(link, a);
    }
    devsdk_owed_strike(owed, run);
    if (owed->runs == 0 && a->state != ACCOUNT_ON_WIRE) {
        devsdk_proof_settle(a);
    }
}

/* Judges a reply that came during a wait, and has struck out an earlier request. It returns whether
 * that ends the wait. */
static bool take_unproved(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply)
{
    if (!reply->may_be_own) {
        if (a->heard == HEARD_NOTHING) {
            a->heard = HEARD_EARLIER;
        }
        return false;
    }
    a->heard = HEARD_OWN;
    if (reply->exception) {
        a->incident.wary |= reply->shapes;
    }
    if (a->role != ROLE_FENCE || (reply->shapes & a->fence.own) == 0) {
        return false;
    }
    /* This is most likely the fence's reply, and nothing is lost if it is not. */
    if (reply->exception) {
        miss_fence(a);
    }
    a->incident.unreported = true; /* a converter may yet give up on this sending */
    stop_waiting(link, a, false);
    return true;
}

/* Acts on a reply, and returns whether it ends the wait for the request on the wire. */
static bool take(devsdk_link_t *link, devsdk_account_t *a, const reply_t *reply)
{
    const devsdk_owed_t *owed = &a->incident.owed;
    const size_t run = devsdk_fence_first_fit(a, 0, reply->shapes);
    const bool is_listed = run < owed->runs;
    if (reply->interim && reply->may_be_own) {
        take_interim(link, a, reply, is_listed);
        return true;
    }
    if (!is_listed && !reply->may_be_own) {
        take_stray(link, a, reply);
        return false;
    }
    if (!reply->interim) {
        note_life(link, a, reply->may_be_own);
        recognise(a, reply);
    }
    if (!is_listed) { /* so it is proved */
        devsdk_proof_settle(a);
        stop_waiting(link, a, true);
        if (a->role == ROLE_FENCE) {
            devsdk_fence_keep(a);
        } else {
            deliver(link, a, reply->pdu, reply->size);
        }
        return true;
    }
    if (!reply->interim) {
        strike(link, a, run);
    } else if (a->state == ACCOUNT_HELD) {
        hold(link, a);
    }
    if (a->state != ACCOUNT_ON_WIRE) {
        return false;
    }
    /* The unit has only now got to the next request, so it is given its time again. */
    devsdk_flight_t *flight = &link->flights[0];
    flight->due = devsdk_later(flight->due, link->now + flight->timeout);
    return !reply->interim && take_unproved(link, a, reply);
}

void devsdk_proof_reply(devsdk_link_t *link, devsdk_account_t *a, const uint8_t *pdu, size_t size)
{
    reply_t reply;
    reply.pdu = pdu;
    reply.size = size;
    reply.exception = pdu[0] > MODBUS_EXCEPTION_BIT;
    if (reply.exception) {
        reply.shapes = devsdk_shapes_of_function(pdu[0] & (MODBUS_EXCEPTION_BIT - 1u));
        reply.interim = pdu[1] == ACKNOWLEDGE || pdu[1] == GATEWAY_PATH_UNAVAILABLE ||
                        pdu[1] == GATEWAY_TARGET_FAILED;
    } else {
        reply.shapes = devsdk_shape_of_reply(pdu[0], size);
        reply.interim = false;
    }
    const bool fits = a->role == ROLE_FENCE ? (reply.shapes & devsdk_fence_shapes(&a->fence)) != 0
                                            : devsdk_modbus_fits(&a->shape, pdu, size);
    reply.in_turn = devsdk_proof_accepts(link, a);
    reply.may_be_own = fits && reply.in_turn && a->state == ACCOUNT_ON_WIRE;
    if (take(link, a, &reply)) {
        devsdk_link_retire(link, &link->flights[0]);
    }
}
