/* Decides whether a command must wait for a fence, and which. proof.h gives the rule. */
#ifndef DEVSDK_FENCE_H
#define DEVSDK_FENCE_H

#include "accounts.h"

/* A blocked command is let through after FIRST_PATIENCE silent fences, and then after twice as many
 * each time, up to MOST_PATIENCE. A unit that ignores a fence which it has answered before is most
 * likely absent, and each command that it misses fills the list. */
enum {
    PATIENCE_IF_THERE = 1, /* for a unit that has just answered a command, and not the fence */
    FIRST_PATIENCE = 2,
    MOST_PATIENCE = 10,
    PATIENCE_IF_KNOWN = 32,

    MAX_SPENT = 16 /* fences that a unit which replies may be sent in vain */
};

/* Sets an idle account's role, for the command whose turn has come. With ROLE_FENCE, a->fence is
 * to be written in its place. It returns false if no fence works and the unit must rest. */
bool devsdk_fence_plan(devsdk_account_t *a, const devsdk_slot_t *command, bool no_fences);

/* Returns every shape that the reply to a fence may have. */
devsdk_shapes_t devsdk_fence_shapes(const devsdk_fence_t *fence);

/* Returns whether the unit has answered a fence of this shape. */
bool devsdk_fence_is_known(const devsdk_account_t *a, const devsdk_fence_t *fence);

/* Records that the unit has answered a->fence. */
void devsdk_fence_keep(devsdk_account_t *a);

/* Is devsdk_owed_find for a reply, which any sending of a->fence on trial fits if it is of the same
 * function. */
size_t devsdk_fence_first_fit(const devsdk_account_t *a, size_t from, devsdk_shapes_t shapes);

#endif
