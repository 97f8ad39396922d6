/* Modbus RTU on a link: its pauses, and the waits of its units. One request is on the wire. */
#include "fence.h"
#include "proof.h"

enum {
    DEFAULT_TURNAROUND_MS = 100,

    /* Above this rate the specification fixes the gap between frames, in microseconds. */
    FAST_BAUD = 19200,
    FAST_GAP = 1750,

    /* A pause ends a frame only if it is longer than those that a receiver makes itself, with its
     * FIFO or its batches. */
    MIN_PAUSE_MS = 50,
    PAUSE_CHARS = 16
};

static bool configure(devsdk_link_t *link, const devsdk_config_t *config)
{
    link->window = 1;
    link->shortest = MODBUS_MIN_REPLY;
    link->gap = config->baud > FAST_BAUD ? FAST_GAP : link->char_time * 7 / 2;
    link->pause = PAUSE_CHARS * link->char_time;
    if (link->pause < MIN_PAUSE_MS * DEVSDK_MS) {
        link->pause = MIN_PAUSE_MS * DEVSDK_MS;
    }
    link->no_fences = config->no_fences;
    link->hold = config->hold_ms * DEVSDK_MS;
    link->turnaround =
        (config->turnaround_ms != 0 ? config->turnaround_ms : DEFAULT_TURNAROUND_MS) * DEVSDK_MS;
    return config->window <= 1 && DEVSDK_MAX_PAYLOAD >= MODBUS_MAX_PDU;
}

static bool check(devsdk_command_t *command)
{
    if (!devsdk_modbus_is_valid(command->payload, command->size)) {
        return false;
    }
    if (command->unit != MODBUS_BROADCAST) {
        return !command->no_reply; /* the unit would answer all the same */
    }
    command->no_reply = true;
    return !devsdk_modbus_returns_data(command->payload[0]);
}

static bool may_send(devsdk_link_t *link, uint8_t unit)
{
    return unit == MODBUS_BROADCAST || devsdk_accounts_available(&link->bus.accounts, unit) != NULL;
}

static size_t encode(devsdk_link_t *link, const devsdk_slot_t *slot)
{
    const uint8_t *pdu = slot->payload;
    size_t size = slot->size;
    link->fencing = false;
    if (!slot->no_reply) {
        devsdk_account_t *a = devsdk_accounts_open(&link->bus.accounts, slot->unit);
        a->timeout = slot->reply_timeout;
        if (!devsdk_fence_plan(a, slot, link->no_fences)) {
            devsdk_proof_rest(a);
            return 0;
        }
        if (a->role == ROLE_FENCE) {
            link->fencing = true;
            pdu = a->fence.pdu;
            size = a->fence.size;
        }
        devsdk_modbus_shape(pdu, size, &a->shape);
        link->asked = a;
    }
    return devsdk_rtu_encode(link->turn->bytes, slot->unit, pdu, size);
}

static void expect(devsdk_link_t *link, devsdk_flight_t *flight)
{
    devsdk_account_t *a = link->asked;
    a->state = ACCOUNT_ON_WIRE;
    a->from = link->input.position + (uint32_t)devsdk_link_pending(link);
    if (link->fencing) {
        link->doubt.fences++;
        if (a->incident.alive && a->incident.spent < MAX_SPENT) {
            a->incident.spent++;
        }
    }
    a->heard = HEARD_NOTHING;
    a->saw_mismatch = false;
    flight->size_known = a->shape.size != 0;
    if (flight->size_known) {
        flight->timeout += ((uint32_t)a->shape.size + MODBUS_RTU_OVERHEAD) * link->char_time;
    }
}

static bool owes(const devsdk_account_t *a)
{
    return a->state == ACCOUNT_ON_WIRE || a->incident.owed.runs > 0;
}

static size_t decode(devsdk_link_t *link, const uint8_t *in, size_t size)
{
    devsdk_account_t *a = devsdk_accounts_find(&link->bus.accounts, in[0]);
    const devsdk_shape_t *owed = a != NULL && devsdk_proof_accepts(link, a) ? &a->shape : NULL;
    bool is_reply = false;
    const size_t used =
        devsdk_rtu_decode(&link->bus.decoder, in, size, owed, link->input.paused, &is_reply);

    link->input.needed = link->bus.decoder.needed;
    if (is_reply && a != NULL) {
        devsdk_proof_reply(link, a, &in[1], used - MODBUS_RTU_OVERHEAD);
    } else if (is_reply) {
        devsdk_machine_stray(&link->machine, 0);
    } else if (used > 0) {
        link->noise += (uint32_t)used;
    } else if (size > 1 || (a != NULL && owes(a))) {
        /* A request would collide with the rest. A lone byte is more often an idle line. */
        link->quiet_at = link->input.last_at + link->pause;
    }
    return used;
}

/* A reply may have been missed, so no rest may go on or begin until the unit is heard again. */
static void lost_input(devsdk_link_t *link)
{
    devsdk_account_t *a = link->bus.accounts.of;
    for (size_t i = 0; i < DEVSDK_UNITS; i++, a++) {
        a->incident.alive = false;
        if (a->state == ACCOUNT_RESTING) {
            a->state = ACCOUNT_IDLE;
        }
    }
}

static void end_waits(devsdk_link_t *link, devsdk_time_t read_to)
{
    if (link->input.overrun) {
        lost_input(link);
    }
    devsdk_account_t *a = link->bus.accounts.of;
    for (size_t i = 0; i < DEVSDK_UNITS; i++, a++) {
        if (a->state == ACCOUNT_HELD && link->now >= a->until) {
            a->state = ACCOUNT_IDLE;
        } else if (a->state == ACCOUNT_RESTING && read_to >= a->until) {
            link->doubt.forgiven++;
            a->trust = PAST_FENCING;
            devsdk_proof_settle(a);
        }
    }
}

static devsdk_time_t next_wait_end(const devsdk_link_t *link)
{
    devsdk_time_t next = DEVSDK_NEVER;
    const devsdk_account_t *a = link->bus.accounts.of;
    for (size_t i = 0; i < DEVSDK_UNITS; i++, a++) {
        if (a->state >= ACCOUNT_HELD) {
            next = devsdk_earlier(next, a->until);
        }
    }
    return next;
}

static bool in_doubt(const devsdk_link_t *link)
{
    const devsdk_account_t *a = link->bus.accounts.of;
    for (size_t i = 0; i < DEVSDK_UNITS; i++, a++) {
        if (a->state != ACCOUNT_HELD && a->incident.owed.runs > 0) {
            return true;
        }
    }
    return link->bus.accounts.debtors > 0;
}

static const devsdk_ordering_t ordering = {
    .may_send = may_send,
    .expect = expect,
    .time_out = devsdk_proof_time_out,
    .end_waits = end_waits,
    .next_wait_end = next_wait_end,
    .went_down = lost_input,
    .in_doubt = in_doubt,
};

const devsdk_protocol_t devsdk_modbus_rtu = {
    .configure = configure,
    .check = check,
    .encode = encode,
    .decode = decode,
    .ordering = &ordering,
};
