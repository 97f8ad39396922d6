/*
 * An account holds what one unit of a bus owes, and what it has shown of its answers to fences.
 * Accounts outlive tickets and recoveries. proof.h gives the rule that they serve.
 *
 * A bus may have more units than there are accounts. A unit that must give up its account keeps
 * two bits, and what it owes is added to one summary that all such units share.
 */
#ifndef DEVSDK_ACCOUNTS_H
#define DEVSDK_ACCOUNTS_H

#include "machine.h"
#include "owed.h"

#if DEVSDK_UNITS < 1 || DEVSDK_UNITS > 255
#error "DEVSDK_UNITS must be from 1 to 255"
#endif

/*
 *   idle    -> on the wire   a request is written
 *   on wire -> idle          its reply is proved, or its wait ends without a hold
 *   on wire -> held          its reply timeout passes
 *   held    -> idle          the hold ends, or all that is owed has come
 *   idle    -> resting       no fence works
 *   resting -> idle          the unit has been quiet, or all that is owed has come
 */
typedef enum {
    ACCOUNT_IDLE, /* the only state in which the unit may be sent to */
    ACCOUNT_ON_WIRE,
    ACCOUNT_HELD,
    ACCOUNT_RESTING
} devsdk_account_state_t;

/* Why a request is written. */
typedef enum {
    ROLE_UNBLOCKED,   /* a command that needs no fence */
    ROLE_LET_THROUGH, /* a blocked command, to see whether the unit is there */
    ROLE_URGENT,      /* a blocked command that cannot wait */
    ROLE_FENCE
} devsdk_role_t;

/* What has come from a unit during the wait for its reply. */
typedef enum {
    HEARD_NOTHING,
    HEARD_EARLIER, /* only replies to earlier requests */
    HEARD_OWN      /* a reply that may be its own, or an earlier request's */
} devsdk_heard_t;

/* Whether a unit keeps to one reply for each request. */
typedef enum {
    ANSWERS_ONCE,
    ANSWERS_TWICE, /* so each request is listed twice */
    PAST_FENCING   /* it has been forgiven, so no fence could part its replies anyway */
} devsdk_trust_t;

enum {
    FENCE_SIZE = 5,  /* of the longest: a function, an address and a count */
    KNOWN_FENCES = 2 /* one to repeat, and one in reserve */
};

/* A request that the driver may send by itself. */
typedef struct {
    devsdk_shapes_t own; /* the shape that the standard gives its reply */
    uint8_t pdu[FENCE_SIZE];
    uint8_t size;   /* 0 where there is no fence */
    bool confirmed; /* the unit has answered it in that shape */
} devsdk_fence_t;

/* What has been seen since the list was last empty. */
typedef struct {
    bool alive;       /* the unit has replied since a request last drew nothing */
    bool outage;      /* it has been silent since it ignored the latest fence */
    bool erratic;     /* some reply was not the only one in the wait of a blocked command */
    bool unreported;  /* some request drew nothing, not even a converter's report */
    bool mending;     /* an urgent command has failed for want of a fence */
    bool summarised;  /* the list began as the summary of the units without an account */
    uint8_t silent;   /* fences in a row that drew nothing */
    uint8_t patience; /* how many of those let a command through; 0 until one has been */
    uint8_t spent;    /* fences sent while the unit was alive */
    uint8_t passed;   /* commands that drew a reply just after a fence had not */
    uint8_t rounds;   /* times that every fence has been tried in vain */

    devsdk_shapes_t missed; /* of the fences that the unit seems not to answer */
    devsdk_shapes_t wary;   /* of the replies, such as exceptions, that fitted too much to prove */
    devsdk_duration_t longest; /* that the unit has been silent before a reply */
    devsdk_owed_t owed;
} devsdk_incident_t;

typedef struct {
    devsdk_fence_t fence; /* the latest to be chosen */
    uint8_t unit;         /* 0 while the account is unused */
    uint8_t state;        /* a devsdk_account_state_t */
    uint8_t trust;        /* a devsdk_trust_t */
    bool answers_fences; /* so well that the rule of time is never used for it */

    /* Of the latest request. */
    uint8_t role;      /* a devsdk_role_t */
    uint8_t heard;     /* a devsdk_heard_t */
    bool saw_mismatch; /* a reply of the wrong shape came */

    devsdk_incident_t incident;

    devsdk_time_t until;      /* when a hold or a rest ends */
    devsdk_time_t heard_at;   /* when the unit last replied, or the incident began */
    uint64_t id;              /* of the latest command whose wait has ended, to name strays */
    devsdk_shapes_t answered; /* of the latest request whose wait has ended */

    /* Of the latest request. */
    devsdk_duration_t timeout;
    uint32_t from; /* input that begins before this position is not its reply */
    devsdk_shape_t shape;

    devsdk_fence_t known[KNOWN_FENCES]; /* it has answered these, and no reply fits both */
} devsdk_account_t;

typedef struct {
    /* Each unit that owes replies and has no account owes at most so many, of these shapes. */
    uint8_t debtors; /* how many such units there are */
    uint16_t most_owed;
    devsdk_shapes_t shapes_owed;

    uint8_t marks[256 / 4]; /* two bits for each unit without an account */
    devsdk_account_t of[DEVSDK_UNITS];
} devsdk_accounts_t;

/* Returns a unit's account, or NULL. */
devsdk_account_t *devsdk_accounts_find(devsdk_accounts_t *accounts, uint8_t unit);

/* Returns the idle account that a request to a unit would use: its own, or else the one with the
 * least to lose. It returns NULL if the request must wait. */
devsdk_account_t *devsdk_accounts_available(devsdk_accounts_t *accounts, uint8_t unit);

/* Returns the available account of a unit, having taken it from another unit if need be. */
devsdk_account_t *devsdk_accounts_open(devsdk_accounts_t *accounts, uint8_t unit);

#endif
