#include "accounts.h"

#include <string.h>

#include "fence.h"

/* The marks of a unit without an account. */
enum {
    OWES = 1,
    HAS_ANSWERED_A_FENCE = 2,
    BOTH_MARKS = OWES | HAS_ANSWERED_A_FENCE
};

devsdk_account_t *devsdk_accounts_find(devsdk_accounts_t *accounts, uint8_t unit)
{
    for (size_t i = 0; i < DEVSDK_UNITS && unit != MODBUS_BROADCAST; i++) {
        if (accounts->of[i].unit == unit) {
            return &accounts->of[i];
        }
    }
    return NULL;
}

/* Returns what is lost if an account goes to another unit. One whose unit owes replies and may be
 * there is on its way to a proof, which can take several commands. */
static unsigned worth(const devsdk_account_t *a)
{
    const devsdk_incident_t *incident = &a->incident;
    if (incident->owed.runs == 0) {
        return a->unit != 0;
    }
    const bool seems_absent =
        incident->patience + incident->silent > FIRST_PATIENCE && !incident->alive;
    return seems_absent ? 2 : 3;
}

devsdk_account_t *devsdk_accounts_available(devsdk_accounts_t *accounts, uint8_t unit)
{
    devsdk_account_t *best = NULL;
    for (devsdk_account_t *a = accounts->of; a < &accounts->of[DEVSDK_UNITS]; a++) {
        if (a->unit == unit) {
            return a->state == ACCOUNT_IDLE ? a : NULL;
        }
        /* Among equals it is always the same one, so that the others get to finish. */
        if (a->state == ACCOUNT_IDLE && (best == NULL || worth(a) < worth(best))) {
            best = a;
        }
    }
    return best;
}

/* Stores a unit's marks, and returns those that they replace. */
static unsigned swap_marks(devsdk_accounts_t *accounts, uint8_t unit, unsigned marks)
{
    uint8_t *four_units = &accounts->marks[unit / 4];
    const unsigned shift = unit % 4u * 2;
    const unsigned old = (unsigned)*four_units >> shift & BOTH_MARKS;
    *four_units ^= (uint8_t)((old ^ marks) << shift);
    return old;
}

static void evict(devsdk_accounts_t *accounts, devsdk_account_t *a)
{
    devsdk_owed_t *owed = &a->incident.owed;
    unsigned marks = a->answers_fences || a->known[0].size > 0 ? HAS_ANSWERED_A_FENCE : 0;
    if (owed->runs > 0) {
        devsdk_owed_end_trial(owed, devsdk_shapes_of_function(a->fence.pdu[0]));
        while (owed->runs > 1) {
            devsdk_owed_merge(owed);
        }
        if (accounts->most_owed < owed->counts[0]) {
            accounts->most_owed = owed->counts[0];
        }
        accounts->shapes_owed |= owed->shapes[0];
        accounts->debtors++;
        marks |= OWES;
    }
    swap_marks(accounts, a->unit, marks);
    memset(a, 0, sizeof *a);
}

/* Starts an incident from the summary. */
static void restore_debt(devsdk_accounts_t *accounts, devsdk_incident_t *incident)
{
    incident->summarised = true;
    incident->unreported = true;
    incident->owed.runs = 1;
    incident->owed.counts[0] = accounts->most_owed;
    incident->owed.shapes[0] = accounts->shapes_owed;
    accounts->debtors--;
    if (accounts->debtors == 0) {
        accounts->most_owed = 0;
        accounts->shapes_owed = 0;
    }
}

devsdk_account_t *devsdk_accounts_open(devsdk_accounts_t *accounts, uint8_t unit)
{
    devsdk_account_t *a = devsdk_accounts_available(accounts, unit);
    if (a->unit == unit) {
        return a;
    }
    evict(accounts, a);
    const unsigned marks = swap_marks(accounts, unit, 0);
    a->unit = unit;

    /* Which fence it answered is forgotten, so the next could be one of a second shape. */
    a->answers_fences = (marks & HAS_ANSWERED_A_FENCE) != 0;
    if ((marks & OWES) != 0) {
        restore_debt(accounts, &a->incident);
    }
    return a;
}
