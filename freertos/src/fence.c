#include "fence.h"

#include <string.h>

/* The fences that are offered for a blocked command, in order. A read can consume data, as from a
 * FIFO, so those come first that stay within what the caller asked for. */
enum {
    TWO_ITEMS, /* many devices refuse to read half of a 32-bit value */
    ONE_ITEM,
    OTHER_TABLE,
    LONGER_COUNT,

    /* These name no address. An exception serves as well as the report. */
    SERVER_ID,
    EVENT_COUNTER,
    OFFERS
};

enum {
    MAX_ROUNDS = 3, /* how often all fences are tried on a unit that may only be slow */

    /* A fence's rank is twice the index of the run that its reply would strike, plus these. */
    RANK_ANY = 1,
    RANK_LATEST = 1,
    RANK_ENOUGH = 2 * OWED_RUNS + 2
};

devsdk_shapes_t devsdk_fence_shapes(const devsdk_fence_t *fence)
{
    /* Some units ignore the count, and always send the same length. */
    return fence->confirmed ? fence->own : devsdk_shapes_of_function(fence->pdu[0]);
}

bool devsdk_fence_is_known(const devsdk_account_t *a, const devsdk_fence_t *fence)
{
    return fence->own == a->known[0].own || fence->own == a->known[1].own;
}

void devsdk_fence_keep(devsdk_account_t *a)
{
    /* The first place is for the first fence, and the second for any that looks different. A fence
     * replaces one that it looks like only if it is confirmed, and so no looser. */
    const devsdk_shapes_t shapes = devsdk_fence_shapes(&a->fence);
    devsdk_fence_t *place = &a->known[0];
    if (place->size > 0 && (devsdk_fence_shapes(place) & shapes) == 0) {
        place++;
        a->answers_fences = true;
    }
    if (a->fence.confirmed || place->size == 0 || (devsdk_fence_shapes(place) & shapes) == 0) {
        *place = a->fence;
    }
}

size_t devsdk_fence_first_fit(const devsdk_account_t *a, size_t from, devsdk_shapes_t shapes)
{
    const bool fits_trial = (shapes & devsdk_shapes_of_function(a->fence.pdu[0])) != 0;
    return devsdk_owed_find(&a->incident.owed, from, fits_trial ? shapes | OWED_ON_TRIAL : shapes);
}

/* Returns the shapes that the reply to a valid request may have, going by the standard. */
static devsdk_shapes_t foretell(const uint8_t *request, size_t size)
{
    devsdk_shape_t shape;
    devsdk_modbus_shape(request, size, &shape);
    return devsdk_shape_of_reply(request[0], shape.size);
}

/* Adds the shapes of an exception to a request's own, if its function has drawn one that proved
 * nothing in this incident. */
static devsdk_shapes_t widen(const devsdk_account_t *a, unsigned function, devsdk_shapes_t own)
{
    return own | (a->incident.wary & devsdk_shapes_of_function(function));
}

/* Returns the function that reads the range which a function names, or 0 if it names none. */
static uint8_t read_function(uint8_t function)
{
    static const uint8_t reads[] = {
        [1] = 1, [2] = 2,  [3] = 3,  [4] = 4,  /* reads */
        [5] = 1, [15] = 1,                     /* writes of coils */
        [6] = 3, [16] = 3, [22] = 3, [23] = 3, /* writes of registers */
    };
    return function < sizeof reads ? reads[function] : 0;
}

/* Makes the nth read near a request that names a range. It may not be valid. */
static void make_read(uint8_t *read, const uint8_t *request, unsigned n)
{
    unsigned function = read_function(request[0]);
    unsigned count = (unsigned)request[3] << 8 | request[4];
    if (request[0] == MODBUS_WRITE_COIL || request[0] == MODBUS_WRITE_REGISTER ||
        request[0] == MODBUS_MASK_WRITE) {
        count = 1; /* they have a value in that place */
    }

    /* Replies to reads of bits differ only in whole bytes. */
    const unsigned step = function < MODBUS_READ_HOLDING ? 8 : 1;
    if (n == TWO_ITEMS) {
        count = count > step ? step + 1 : 0;
    } else if (n == ONE_ITEM) {
        count = 1;
    } else if (n == OTHER_TABLE) {
        function = ((function - 1) ^ 1) + 1; /* 1 and 2 change places, and so do 3 and 4 */
    } else {
        count += step == 1 && count % 2 == 0 ? 2 : step;
    }
    read[0] = (uint8_t)function;
    read[1] = request[1];
    read[2] = request[2];
    read[3] = (uint8_t)(count >> 8);
    read[4] = (uint8_t)count;
}

/* Makes the nth fence for a blocked command. It returns false if there is none, or if that is
 * known already or looks like the command. */
static bool offer(const devsdk_account_t *a, const devsdk_slot_t *blocked, unsigned n,
                  devsdk_fence_t *fence)
{
    const uint8_t *request = blocked->payload;
    const bool has_range = read_function(request[0]) != 0;
    memset(fence, 0, sizeof *fence);
    if (n < SERVER_ID && has_range) {
        make_read(fence->pdu, request, n);
        fence->size = FENCE_SIZE;
    } else if (n >= SERVER_ID && (!has_range || a->incident.summarised)) {
        /* The summary of many units may well have the shapes of all the reads. */
        fence->pdu[0] = n == SERVER_ID ? MODBUS_SERVER_ID : MODBUS_EVENT_COUNTER;
        fence->size = 1;
    }
    if (!devsdk_modbus_is_valid(fence->pdu, fence->size)) {
        return false;
    }
    fence->own = foretell(fence->pdu, fence->size);
    return fence->own != foretell(request, blocked->size) && !devsdk_fence_is_known(a, fence);
}

/* Returns how good a fence is, or 0 if the unit seems not to answer it. The best is a known one
 * whose reply would let the command go, and next the one whose reply would strike out the most. */
static size_t rank_of(const devsdk_account_t *a, const devsdk_fence_t *fence, bool known,
                      devsdk_shapes_t command)
{
    const devsdk_incident_t *incident = &a->incident;
    const devsdk_owed_t *owed = &incident->owed;
    if ((incident->missed & fence->own) != 0) {
        return 0;
    }
    if (incident->summarised && !incident->alive) {
        return RANK_ANY; /* an absent unit must not add one shape after another to the summary */
    }
    const devsdk_shapes_t expected =
        known ? devsdk_fence_shapes(fence) : widen(a, fence->pdu[0], fence->own);
    const size_t reach = devsdk_fence_first_fit(a, 0, expected);
    size_t rank = RANK_ANY + 2 * reach;
    if (incident->spent > 0 && fence->own == a->fence.own) {
        rank += RANK_LATEST;
    }
    if (!known) {
        return rank;
    }
    if (reach < owed->runs) {
        const size_t left = owed->counts[reach] == 1 ? reach + 1 : reach;
        if ((expected & command) != 0 || devsdk_fence_first_fit(a, left, command) < owed->runs) {
            return rank;
        }
    }
    return rank + RANK_ENOUGH;
}

/* Puts the best fence in a->fence, and returns whether there is any. */
static bool choose(devsdk_account_t *a, const devsdk_slot_t *blocked, devsdk_shapes_t command)
{
    devsdk_incident_t *incident = &a->incident;
    devsdk_fence_t best;
    size_t best_rank = 0;
    for (unsigned n = 0; n < KNOWN_FENCES + OFFERS; n++) {
        /* One fence is repeated through an outage. It should be a known one, since only that can
         * tell an absent unit from one that ignores the fence. */
        if (n == KNOWN_FENCES && incident->outage) {
            if (best_rank > 0 && !devsdk_fence_is_known(a, &a->fence)) {
                incident->missed |= a->fence.own;
                break;
            }
            if ((incident->missed & a->fence.own) == 0) {
                return true;
            }
        }
        devsdk_fence_t fence;
        const bool known = n < KNOWN_FENCES && a->known[n].size > 0;
        if (known) {
            fence = a->known[n];
        } else if (n < KNOWN_FENCES || !offer(a, blocked, n - KNOWN_FENCES, &fence)) {
            continue;
        }
        const size_t rank = rank_of(a, &fence, known, command);
        if (rank > best_rank) {
            best_rank = rank;
            best = fence;
        }
    }
    if (best_rank == 0) {
        return false;
    }
    if (memcmp(best.pdu, a->fence.pdu, FENCE_SIZE) != 0) {
        /* The unit may keep to the count for one fence, and ignore it for another. */
        devsdk_owed_end_trial(&incident->owed, devsdk_shapes_of_function(a->fence.pdu[0]));
    }
    a->fence = best;
    return true;
}

static bool is_out_of_patience(const devsdk_account_t *a)
{
    unsigned patience = a->incident.patience;
    if (patience != PATIENCE_IF_THERE && devsdk_fence_is_known(a, &a->fence)) {
        patience = PATIENCE_IF_KNOWN;
    }
    return a->incident.silent >= (patience != 0 ? patience : FIRST_PATIENCE);
}

/* Returns whether fences have been tried enough. A unit that drops a few looks like one that
 * ignores them, and giving up on that one would cost a wrong reply. */
static bool may_give_up(const devsdk_account_t *a)
{
    const bool answers_only_commands = !a->incident.erratic && a->incident.passed >= MAX_ROUNDS;
    const bool ignores_fences =
        a->known[0].size == 0 && (a->trust == PAST_FENCING || answers_only_commands);
    return !a->answers_fences && (ignores_fences || a->incident.rounds >= MAX_ROUNDS);
}

bool devsdk_fence_plan(devsdk_account_t *a, const devsdk_slot_t *command, bool no_fences)
{
    devsdk_incident_t *incident = &a->incident;
    const devsdk_owed_t *owed = &incident->owed;
    const devsdk_shapes_t shapes =
        widen(a, command->payload[0], foretell(command->payload, command->size));

    a->role = ROLE_UNBLOCKED;
    if (owed->runs < OWED_CROWDED && devsdk_fence_first_fit(a, 0, shapes) == owed->runs) {
        return true;
    }
    a->role = ROLE_URGENT;
    if (command->urgent && !incident->mending) {
        return true;
    }
    a->role = ROLE_LET_THROUGH;
    if (is_out_of_patience(a)) {
        return true;
    }
    bool found = !no_fences && choose(a, command, shapes);
    if (incident->alive && (!found || incident->spent == MAX_SPENT)) {
        incident->rounds++; /* it can wrap only for a unit that is never given up on */
        if (no_fences || may_give_up(a)) {
            return false;
        }
        /* Working off a summary can take any number of fences, so one that works is kept. */
        if (!found || !incident->summarised) {
            incident->missed = 0;
            incident->spent = a->answers_fences ? 1 : 0; /* with 1, the latest fence wins a tie */
            found = choose(a, command, shapes);
        }
    }
    if (found) {
        a->role = ROLE_FENCE;
    }
    return true;
}
