/*
 * Counts the replies that each unit of a bus owes, where only their order ties replies to requests.
 * The counts outlive tickets and recoveries. docs/links.md gives the rules of holds and doubt.
 *
 * Counting too few replies as received costs a wait. Counting too many would give a command
 * another's reply, so whatever is unclear is not counted.
 */
#ifndef DEVSDK_ACCOUNTS_H
#define DEVSDK_ACCOUNTS_H

#include "machine.h"
#include "modbus.h"

#if DEVSDK_UNITS < 1 || DEVSDK_UNITS > 255
#error "DEVSDK_UNITS must be from 1 to 255"
#endif

/*
 *   clear, forgiven, in doubt -> on the wire    a request is written
 *   on the wire               -> held           the reply timeout passes
 *   held                      -> in doubt       the hold ends
 *   on the wire               -> confirming     a reply comes, and others are still owed
 *   confirming                -> forgiven       nothing follows that reply
 *   any                       -> clear          the last reply that was owed comes
 *
 * The silence that forgives a unit may have been a second slow answer. So its count is kept for a
 * probation, in which a few replies are confirmed briefly.
 */
typedef enum {
    ACCOUNT_CLEAR,     /* it owes nothing */
    ACCOUNT_FORGIVEN,  /* what it owes is taken as lost */
    ACCOUNT_IN_DOUBT,  /* it owes replies, but may be sent to */
    ACCOUNT_ON_WIRE,   /* its request is in the window */
    ACCOUNT_HELD,      /* its request timed out, and the reply may still come */
    ACCOUNT_CONFIRMING /* a reply came that may be an earlier request's */
} devsdk_account_state_t;

/* The reply that is believed if nothing follows it. */
typedef enum {
    CANDIDATE_NONE,
    CANDIDATE_REPLY,
    CANDIDATE_ABSENT /* a converter's report that the unit behind it did not answer */
} devsdk_candidate_t;

typedef struct {
    devsdk_account_state_t state;
    uint8_t unit;       /* 0 while the account is unused */
    uint8_t owed;       /* replies that have not come, the latest request's included */
    uint8_t probations; /* exchanges since it was forgiven */
    bool uncounted;     /* there may be more than owed, so only silence settles the account */
    bool silent;        /* one of the requests drew nothing, not even a converter's report */
    bool follows_owed;  /* the latest request was written while earlier replies were owed, */
    bool on_probation;  /* and those had been forgiven */

    /* A candidate's bytes are in its command's slot, in place of the request. */
    devsdk_candidate_t candidate;
    uint8_t candidate_size;
    uint32_t candidate_noise; /* the link's count of noise when it came */

    devsdk_time_t until;        /* held, confirming: when that ends */
    devsdk_duration_t patience; /* how long it may need from one owed reply to the next */
    devsdk_duration_t usual;    /* how long its latest reply took that was not in doubt */

    /* Of the latest request. */
    devsdk_time_t left_at;
    devsdk_duration_t timeout;
    uint32_t from; /* input that begins before this position is not its reply */

    /* Of the latest two. An id is 0 if there was no such request. */
    uint64_t id, previous_id;
    devsdk_shape_t shape, previous_shape;
} devsdk_account_t;

typedef struct {
    devsdk_account_t of[DEVSDK_UNITS];

    /* What is kept of the units that have no account: two bits each for the state, which is clear,
     * forgiven or in doubt, and the most patience that any of them needed. */
    uint8_t evicted[256 / 4];
    devsdk_duration_t evicted_patience;
} devsdk_accounts_t;

/* Returns a unit's account, or NULL. */
devsdk_account_t *devsdk_accounts_find(devsdk_accounts_t *accounts, uint8_t unit);

/* Returns the state in which a unit lost its account. It is clear for a unit that has one. */
devsdk_account_state_t devsdk_accounts_evicted(const devsdk_accounts_t *accounts, uint8_t unit);

/* Returns whether the unit is not waited for, and has an account or can be given one. */
bool devsdk_accounts_may_send(devsdk_accounts_t *accounts, uint8_t unit);

/* Returns the account of a unit that may be sent to, which may take it from another unit. */
devsdk_account_t *devsdk_accounts_open(devsdk_accounts_t *accounts, uint8_t unit);

bool devsdk_accounts_any_in_doubt(const devsdk_accounts_t *accounts);

/* Records that a command has been written. */
void devsdk_account_expect(devsdk_account_t *a, const devsdk_slot_t *slot,
                           devsdk_duration_t char_time);

/* Waits for whatever may follow a reply, or starts that wait again. */
void devsdk_account_confirm(devsdk_account_t *a, devsdk_time_t now);

/* Counts some replies as received, and lets the unit be sent to again. */
void devsdk_account_stop_waiting(devsdk_account_t *a, uint8_t received);

/* Takes what the unit owes as lost, after the given number of exchanges on probation. */
void devsdk_account_forgive(devsdk_account_t *a, uint8_t probations);

/* Leaves only the latest request's reply owed. */
void devsdk_account_forgive_earlier(devsdk_account_t *a);

/* Counts a reply that may be to an earlier request than the latest, which stays owed. */
void devsdk_account_count_earlier(devsdk_account_t *a);

/* Returns whether a hold has ended with replies owed that still are. */
bool devsdk_account_in_doubt(const devsdk_account_t *a);

/* Returns whether the reply to the latest request, if others are owed, must be confirmed. */
bool devsdk_account_is_checked(const devsdk_account_t *a);

/* Returns whether the latest exchange is the last of a probation. */
bool devsdk_account_has_passed(const devsdk_account_t *a);

/* Returns the size on the wire of the reply to the latest request, or 0 if that is unknown. */
uint32_t devsdk_account_reply_size(const devsdk_account_t *a);

static inline bool devsdk_account_is_waiting(const devsdk_account_t *a)
{
    return a->state >= ACCOUNT_ON_WIRE;
}

#endif
