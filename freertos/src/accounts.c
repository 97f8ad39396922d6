#include "accounts.h"

#include <string.h>

enum {
    MAX_COUNTED = 16,   /* a unit that owes more replies is not going to send them all */
    LAST_PROBATION = 32 /* exchanges */
};

/* Allows for the jitter of adapters and networks. */
#define PROBATION_MARGIN (20 * DEVSDK_MS)

devsdk_account_t *devsdk_accounts_find(devsdk_accounts_t *accounts, uint8_t unit)
{
    for (size_t i = 0; i < DEVSDK_UNITS && unit != MODBUS_BROADCAST; i++) {
        if (accounts->of[i].unit == unit) {
            return &accounts->of[i];
        }
    }
    return NULL;
}

/* Returns the account with the least to lose: by its state, and then the longest unused. */
static devsdk_account_t *cheapest(devsdk_accounts_t *accounts)
{
    devsdk_account_t *best = &accounts->of[0];
    for (size_t i = 0; i < DEVSDK_UNITS; i++) {
        devsdk_account_t *a = &accounts->of[i];
        if (a->state < best->state || (a->state == best->state && a->id < best->id)) {
            best = a;
        }
    }
    return best;
}

bool devsdk_accounts_may_send(devsdk_accounts_t *accounts, uint8_t unit)
{
    const devsdk_account_t *a = devsdk_accounts_find(accounts, unit);
    return !devsdk_account_is_waiting(a != NULL ? a : cheapest(accounts));
}

devsdk_account_state_t devsdk_accounts_evicted(const devsdk_accounts_t *accounts, uint8_t unit)
{
    return (devsdk_account_state_t)((unsigned)accounts->evicted[unit / 4] >> unit % 4u * 2 & 3u);
}

/* Stores the state of a unit without an account, and returns the one that it replaces. */
static devsdk_account_state_t swap_evicted(devsdk_accounts_t *accounts, uint8_t unit,
                                           devsdk_account_state_t state)
{
    const devsdk_account_state_t old = devsdk_accounts_evicted(accounts, unit);
    accounts->evicted[unit / 4] ^= (uint8_t)(((unsigned)old ^ (unsigned)state) << unit % 4u * 2);
    return old;
}

static void evict(devsdk_accounts_t *accounts, devsdk_account_t *a)
{
    swap_evicted(accounts, a->unit, a->state);
    const devsdk_duration_t patience = a->patience > a->timeout ? a->patience : a->timeout;
    if (a->state != ACCOUNT_CLEAR && accounts->evicted_patience < patience) {
        accounts->evicted_patience = patience;
    }
    memset(a, 0, sizeof *a);
}

devsdk_account_t *devsdk_accounts_open(devsdk_accounts_t *accounts, uint8_t unit)
{
    devsdk_account_t *a = devsdk_accounts_find(accounts, unit);
    if (a != NULL) {
        return a;
    }
    a = cheapest(accounts);
    evict(accounts, a);
    a->unit = unit;
    a->state = swap_evicted(accounts, unit, ACCOUNT_CLEAR);
    if (a->state != ACCOUNT_CLEAR) {
        a->owed = 1;
        a->uncounted = true;
        a->silent = true;
        a->patience = accounts->evicted_patience;
        /* A probation goes to its last check, or on a busy bus it might never get there. */
        a->probations = LAST_PROBATION - 1;
    }
    return a;
}

bool devsdk_accounts_any_in_doubt(const devsdk_accounts_t *accounts)
{
    unsigned any = 0;
    for (size_t i = 0; i < DEVSDK_UNITS; i++) {
        any |= devsdk_account_in_doubt(&accounts->of[i]);
    }
    for (size_t i = 0; i < sizeof accounts->evicted; i++) {
        any |= accounts->evicted[i] & ACCOUNT_IN_DOUBT * 0x55u; /* in any of its four places */
    }
    return any != 0;
}

uint32_t devsdk_account_reply_size(const devsdk_account_t *a)
{
    return a->shape.size == 0 ? 0 : (uint32_t)a->shape.size + MODBUS_RTU_OVERHEAD;
}

void devsdk_account_expect(devsdk_account_t *a, const devsdk_slot_t *slot,
                           devsdk_duration_t char_time)
{
    a->previous_id = a->id;
    a->previous_shape = a->shape;
    a->id = slot->id;
    devsdk_modbus_shape(slot->payload, slot->size, &a->shape);
    a->timeout = slot->reply_timeout;
    a->follows_owed = a->state != ACCOUNT_CLEAR;
    a->on_probation = a->state == ACCOUNT_FORGIVEN;
    if (a->on_probation) {
        a->probations++;
    }

    const devsdk_duration_t needs = a->timeout + devsdk_account_reply_size(a) * char_time;
    if (a->follows_owed && a->patience < needs) {
        a->patience = needs;
    }
    if (a->owed < MAX_COUNTED) {
        a->owed++;
    } else {
        a->uncounted = true;
    }
    a->state = ACCOUNT_ON_WIRE;
}

void devsdk_account_confirm(devsdk_account_t *a, devsdk_time_t now)
{
    const devsdk_time_t from = devsdk_later(now, a->left_at);
    devsdk_time_t wait = a->patience;
    if (a->on_probation) {
        /* As long as the unit needs for one more reply. */
        const devsdk_time_t took = devsdk_later(a->usual, from - a->left_at);
        wait = devsdk_earlier(took + (took + 1) / 2 + PROBATION_MARGIN, a->timeout);
    }
    a->until = from + wait;
    a->state = ACCOUNT_CONFIRMING;
}

void devsdk_account_stop_waiting(devsdk_account_t *a, uint8_t received)
{
    a->owed = a->owed > received ? (uint8_t)(a->owed - received) : 0;
    if (a->owed > 0 || a->uncounted) {
        a->state = ACCOUNT_IN_DOUBT;
        return;
    }
    a->silent = false;
    a->patience = 0;
    a->state = ACCOUNT_CLEAR;
}

void devsdk_account_forgive(devsdk_account_t *a, uint8_t probations)
{
    a->probations = probations;
    a->patience = 0;
    a->state = ACCOUNT_FORGIVEN;
}

void devsdk_account_forgive_earlier(devsdk_account_t *a)
{
    a->owed = 1;
    a->uncounted = false;
    a->silent = false;
}

void devsdk_account_count_earlier(devsdk_account_t *a)
{
    a->owed = a->owed > 1 ? (uint8_t)(a->owed - 1) : 1;
}

bool devsdk_account_in_doubt(const devsdk_account_t *a)
{
    return a->state == ACCOUNT_IN_DOUBT ||
           (devsdk_account_is_waiting(a) && a->follows_owed && !a->on_probation);
}

bool devsdk_account_is_checked(const devsdk_account_t *a)
{
    /* The later checks outlast a run of slow answers. */
    return !a->on_probation || a->probations == 1 || a->probations == 2 || a->probations == 8 ||
           a->probations == LAST_PROBATION;
}

bool devsdk_account_has_passed(const devsdk_account_t *a)
{
    return a->probations >= LAST_PROBATION;
}
