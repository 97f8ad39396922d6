/* The runtime: what joins a link to FreeRTOS. Only the files of this folder call the kernel. */
#ifndef DEVSDK_DEVICE_H
#define DEVSDK_DEVICE_H

#include "kernel.h"
#include "link.h"

#if DEVSDK_INPUT_SIZE < 2 || DEVSDK_INPUT_SIZE > 65535
#error "DEVSDK_INPUT_SIZE must be from 2 to 65535"
#endif

/* The bytes that have been fed, and that the owner has yet to take. */
typedef struct {
    TickType_t fed_at; /* when the latest came */
    uint32_t overruns;
    uint16_t oldest, size;
    uint16_t wake_size; /* the size at which to wake the owner; 0 once it has been woken */
    bool open;
    bool overrun; /* since the owner last found it empty */
    uint8_t bytes[DEVSDK_INPUT_SIZE];
} devsdk_ring_t;

/* A semaphore, unlike a task notification, outlives the owner and is not the user's to disturb. */
typedef struct {
    SemaphoreHandle_t handle;
    StaticSemaphore_t storage;
} devsdk_signal_t;

/* The part of devsdk_config_t that the link has not taken. */
typedef struct {
    void *context;
    size_t (*write)(void *context, const uint8_t *bytes, size_t size);
    bool (*open)(void *context);
    void (*on_state)(void *context, devsdk_state_t state);
    void (*on_unsolicited)(void *context, const uint8_t *payload, size_t size);
} devsdk_hooks_t;

typedef enum {
    OWNER_NONE,
    OWNER_RUNNING, /* or being started or deleted */
    OWNER_FINISHED /* it waits to be deleted */
} devsdk_owner_state_t;

typedef struct devsdk_call devsdk_call_t;

struct devsdk_device {
    devsdk_state_t reported; /* the owner's: the latest state given to on_state */

    /* Shared, under the lock. */
    bool recovering;
    devsdk_owner_state_t owner_state;
    TaskHandle_t owner;
    devsdk_call_t *line;  /* the blocking calls that are not yet submitted, first to last */
    devsdk_doubt_t doubt; /* copies of the link's */
    uint32_t noise;

    devsdk_hooks_t hooks; /* fixed from one start to the next */
    devsdk_signal_t wake; /* given after every post, and for input that the owner wants */
    devsdk_ring_t ring;
    devsdk_link_t link; /* the owner's, except for what machine.h says is shared */
    StaticTask_t task;
};

/* ---- clock.c ---- */

/* How far the clock may lag. */
#define DEVSDK_TICK ((devsdk_duration_t)((1000 * DEVSDK_MS - 1) / configTICK_RATE_HZ + 1))

devsdk_time_t devsdk_now(void);

/* Returns the latest time, up to now, at which the tick counter had the given value. */
devsdk_time_t devsdk_time_of(TickType_t tick);

/* Takes a semaphore and returns true, or returns false at the given time. */
bool devsdk_take_by(SemaphoreHandle_t semaphore, devsdk_time_t limit);

/* ---- feed.c ---- */

/* Moves input out of the ring, and returns how much. It is less than room if that was all. */
size_t devsdk_ring_take(devsdk_ring_t *ring, uint8_t *out, size_t room);

/* Returns whether input was dropped. It says so until all that came before that has been taken. */
bool devsdk_ring_take_overrun(devsdk_ring_t *ring);

/* Returns when the latest byte came. */
devsdk_time_t devsdk_ring_fed_at(const devsdk_ring_t *ring);

/* Asks to be woken once the ring holds so many bytes, and returns false if it already does. */
bool devsdk_ring_wake_at(devsdk_ring_t *ring, size_t size);

bool devsdk_ring_is_empty(const devsdk_ring_t *ring);

/* Empties the ring, and lets it take input or not. */
void devsdk_ring_set_open(devsdk_ring_t *ring, bool open);

/* ---- call.c ---- */

/* For the owner. Submits the calls for which there is room, and refuses those that are past their
 * deadline, or all of them during a stop. It returns when the next turn is needed for them. */
devsdk_time_t devsdk_serve_line(devsdk_device_t *device, devsdk_time_t now);

/* ---- owner.c ---- */

/* The owner's task function. Its argument is the device. */
void devsdk_owner_run(void *argument);

/* ---- device.c ---- */

void devsdk_wake(const devsdk_device_t *device);

/* Returns whether the calling task is the device's owner. */
bool devsdk_is_owner(const devsdk_device_t *device);

#endif
