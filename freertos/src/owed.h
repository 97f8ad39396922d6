/*
 * The list of the requests that a unit may still answer, oldest first, each by the shape of its
 * reply. It may hold more than the unit really owes, which costs a fence, but never less.
 */
#ifndef DEVSDK_OWED_H
#define DEVSDK_OWED_H

#include "modbus.h"

/*
 * A set of the shapes that a reply may have, one bit for each. Two replies could be taken for each
 * other if their sets share a bit.
 *
 * Each of the four read functions has six bits, which stand for lengths. All other functions share
 * six. Replies that share a bit are only fenced more often than they need be.
 */
typedef uint32_t devsdk_shapes_t;

/* Two bits are no shapes, but marks on an entry of the list. The first is for any fence. The second
 * stands in for the shape of the latest fence, until the unit has shown what that is. */
#define OWED_FENCE (UINT32_C(1) << 30)
#define OWED_ON_TRIAL (UINT32_C(1) << 31)

enum {
    OWED_RUNS = 6,
    OWED_CROWDED = 5 /* from so many runs on every command is blocked, to keep room for a fence */
};

/* A count that has reached this stands for any number, and no longer goes down. */
#define OWED_COUNTLESS UINT16_MAX

/* A run is up to count requests in a row, whose replies all have one of its shapes. */
typedef struct {
    size_t runs;
    uint16_t counts[OWED_RUNS];
    devsdk_shapes_t shapes[OWED_RUNS];
} devsdk_owed_t;

/* Returns every shape that the replies to a function have. An exception fits them all. */
devsdk_shapes_t devsdk_shapes_of_function(unsigned function);

/* Returns the shape of a reply that is no exception, from the size of its PDU. */
devsdk_shapes_t devsdk_shape_of_reply(unsigned function, size_t size);

/* Adds a request at the end. A full list first merges its two oldest runs. */
void devsdk_owed_add(devsdk_owed_t *owed, devsdk_shapes_t shapes);

/* Makes one run of the two oldest, which forgets their order. */
void devsdk_owed_merge(devsdk_owed_t *owed);

/* Returns the first run from the given one on that has any of the shapes, or else owed->runs. */
size_t devsdk_owed_find(const devsdk_owed_t *owed, size_t from, devsdk_shapes_t shapes);

/* Removes the first request of a run, and all before it. */
void devsdk_owed_strike(devsdk_owed_t *owed, size_t run);

/* Puts the given shapes in the place of every OWED_ON_TRIAL. */
void devsdk_owed_end_trial(devsdk_owed_t *owed, devsdk_shapes_t shapes);

#endif
