/* Modbus RTU on a link: its pauses, and the waits of its units. One request is on the wire. */
#include "doubt.h"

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
    return unit == MODBUS_BROADCAST || devsdk_accounts_may_send(&link->bus.accounts, unit);
}

static size_t encode(devsdk_link_t *link, const devsdk_slot_t *slot)
{
    link->bus.saw_mismatch = false;
    return devsdk_rtu_encode(link->turn->bytes, slot->unit, slot->payload, slot->size);
}

static void expect(devsdk_link_t *link, const devsdk_slot_t *slot, devsdk_flight_t *flight)
{
    devsdk_account_t *a = devsdk_accounts_open(&link->bus.accounts, slot->unit);
    devsdk_account_expect(a, slot, link->char_time);
    a->left_at = link->line_free;
    a->from = link->input.position + (uint32_t)devsdk_link_pending(link);
    link->bus.asked = a;
    link->bus.deadline = slot->deadline;

    const devsdk_duration_t reply_time = devsdk_account_reply_size(a) * link->char_time;
    flight->due += reply_time;
    flight->size_known = a->shape.size != 0;
}

static size_t decode(devsdk_link_t *link, const uint8_t *in, size_t size, devsdk_time_t now)
{
    const devsdk_account_t *a = devsdk_accounts_find(&link->bus.accounts, in[0]);
    const devsdk_shape_t *owed = a != NULL && devsdk_doubt_accepts(link, a) ? &a->shape : NULL;
    bool is_reply = false;
    const size_t used =
        devsdk_rtu_decode(&link->bus.decoder, in, size, owed, link->input.paused, &is_reply);

    link->input.needed = link->bus.decoder.needed;
    if (is_reply) {
        devsdk_doubt_reply(link, in[0], &in[1], used - MODBUS_RTU_OVERHEAD, now);
    } else if (used > 0) {
        link->noise += (uint32_t)used;
    } else if (size > 1 || (a != NULL && a->state != ACCOUNT_CLEAR)) {
        /* A request would collide with the rest. A lone byte is more often an idle line. */
        link->quiet_at = link->input.last_at + link->pause;
    }
    return used;
}

static void time_out(devsdk_link_t *link, devsdk_time_t now)
{
    devsdk_doubt_time_out(link, link->bus.asked, now);
}

static void end_waits(devsdk_link_t *link, devsdk_time_t read_to, devsdk_time_t now)
{
    for (size_t i = 0; i < DEVSDK_UNITS; i++) {
        devsdk_account_t *a = &link->bus.accounts.of[i];
        if (link->input.overrun) {
            a->candidate = CANDIDATE_NONE; /* the true reply may be among what was lost */
        }
        if (link->turn->holds_reply) {
            continue; /* it has room for one */
        }
        if (a->state == ACCOUNT_HELD && now >= a->until) {
            devsdk_account_stop_waiting(a, 0);
        } else if (a->state == ACCOUNT_CONFIRMING && read_to >= a->until) {
            devsdk_doubt_end_confirmation(link, a, now);
        }
    }
}

static devsdk_time_t next_wait_end(const devsdk_link_t *link)
{
    devsdk_time_t next = DEVSDK_NEVER;
    for (size_t i = 0; i < DEVSDK_UNITS; i++) {
        const devsdk_account_t *a = &link->bus.accounts.of[i];
        if (a->state >= ACCOUNT_HELD) {
            next = devsdk_earlier(next, a->until);
        }
    }
    return next;
}

/* A confirmation becomes a hold, which forgives nothing. */
static void went_down(devsdk_link_t *link)
{
    for (size_t i = 0; i < DEVSDK_UNITS; i++) {
        devsdk_account_t *a = &link->bus.accounts.of[i];
        if (a->state == ACCOUNT_CONFIRMING) {
            a->candidate = CANDIDATE_NONE;
            a->on_probation = false;
            a->state = ACCOUNT_HELD;
        }
    }
}

static bool in_doubt(const devsdk_link_t *link)
{
    return devsdk_accounts_any_in_doubt(&link->bus.accounts);
}

static const devsdk_ordering_t ordering = {
    .may_send = may_send,
    .expect = expect,
    .time_out = time_out,
    .end_waits = end_waits,
    .next_wait_end = next_wait_end,
    .went_down = went_down,
    .in_doubt = in_doubt,
};

const devsdk_protocol_t devsdk_modbus_rtu = {
    .configure = configure,
    .check = check,
    .encode = encode,
    .decode = decode,
    .ordering = &ordering,
};
