/*
 * The machine makes every decision about one device's tickets. It has no clock and runs no
 * callback: it is told what happened and when, and appends events to an outbox.
 *
 * It is the counterpart of the Go package core, and tests hold the two to the same answers.
 */
#ifndef DEVSDK_MACHINE_H
#define DEVSDK_MACHINE_H

#include "devsdk.h"

#define DEVSDK_SLOTS (DEVSDK_INGRESS + DEVSDK_QUOTA)

#if DEVSDK_INGRESS < 1 || DEVSDK_QUOTA < 1 || DEVSDK_SLOTS > 255
#error "DEVSDK_INGRESS and DEVSDK_QUOTA must each be at least 1, and together at most 255"
#endif
#if DEVSDK_HISTORY < 1 || DEVSDK_HISTORY > 4096
#error "DEVSDK_HISTORY must be from 1 to 4096"
#endif
#if DEVSDK_MAX_PAYLOAD < 1 || DEVSDK_MAX_PAYLOAD > DEVSDK_FRAME_MAX_PAYLOAD
#error "DEVSDK_MAX_PAYLOAD must be from 1 to 4096"
#endif

/* An id is a serial number, and below it the number of its slot. Its top bit is never set. */
#define DEVSDK_SLOT_BITS 8
#define DEVSDK_LAST_SERIAL ((uint64_t)INT64_MAX >> DEVSDK_SLOT_BITS)

/* A reading of a monotonic clock, and a stretch of time, in microseconds. */
typedef uint64_t devsdk_time_t;
typedef uint32_t devsdk_duration_t;

#define DEVSDK_NEVER UINT64_MAX
#define DEVSDK_MS UINT32_C(1000)

/* Not inline: on a Cortex-M0 a call is shorter than a comparison of 64 bits. */
devsdk_time_t devsdk_earlier(devsdk_time_t a, devsdk_time_t b);
devsdk_time_t devsdk_later(devsdk_time_t a, devsdk_time_t b);

/* Returns a / b, rounded down. b is not 0. A Cortex-M0 cannot divide, and the compiler's routine
 * for it is several times the size of this one. */
uint32_t devsdk_divide(uint32_t a, uint32_t b);

/* Holds one command from its submit to its last event. */
typedef struct {
    bool cancelled; /* shared, under the lock */
    bool live;      /* the owner writes it, under the lock */
    bool sent;      /* the owner's */

    /* Written by the submitter before the slot enters the ingress, and then the owner's. */
    bool no_reply;
    bool urgent;
    uint8_t unit;
    uint16_t size;
    uint64_t id; /* under the lock; 0 while the slot has no ticket */
    devsdk_time_t deadline;
    devsdk_receiver_t receiver;
    void *context;
    uint32_t generation;
    devsdk_duration_t reply_timeout;
    uint8_t payload[DEVSDK_MAX_PAYLOAD];
} devsdk_slot_t;

typedef struct {
    devsdk_event_t event;
    devsdk_receiver_t receiver;
    void *context;
} devsdk_delivery_t;

/* The events that are decided and not yet delivered. There is room for every live command's ending
 * and for one call of devsdk_machine_admit, so the owner empties it between two such calls. */
typedef struct {
    size_t count;
    devsdk_delivery_t items[DEVSDK_QUOTA + 2 * DEVSDK_INGRESS];
} devsdk_outbox_t;

typedef struct {
    /* Shared, under the lock. There is a free slot for every free place in the ingress. */
    bool open;
    uint8_t filling; /* slots that submitters are copying into */
    uint8_t pending; /* slots in the ingress */
    uint8_t oldest;  /* where they begin */
    uint8_t free_count;
    uint8_t ingress[DEVSDK_INGRESS];
    uint8_t free[DEVSDK_SLOTS];

    /* Fixed. */
    uint8_t quota;
    devsdk_outbox_t *outbox;
    uint64_t instance;

    /* The owner writes these under the lock, except that a submit counts itself as queued. */
    uint32_t generation;
    devsdk_state_t state;
    devsdk_books_t books; /* without pending and live, which are measured on demand */
    devsdk_strays_t strays;

    /* The owner's. */
    devsdk_status_t cause; /* why the device is not ready */
    uint16_t history_next;
    uint64_t old_serials; /* tickets up to this serial number are of earlier generations */
    uint64_t history[DEVSDK_HISTORY];

    devsdk_slot_t slots[DEVSDK_SLOTS];
} devsdk_machine_t;

/* ---- For any task: slots.c ---- */

/* Takes the reply timeout from the command, whose defaults have been filled in. */
devsdk_status_t devsdk_machine_submit(devsdk_machine_t *m, const devsdk_command_t *command,
                                      devsdk_time_t deadline, devsdk_ticket_t *ticket);

/* Returns whether this call marked the command. */
bool devsdk_machine_cancel(devsdk_machine_t *m, const devsdk_ticket_t *ticket);

void devsdk_machine_close_ingress(devsdk_machine_t *m);
bool devsdk_machine_is_open(const devsdk_machine_t *m);

/* Fills the books, the strays, the generation and the state. */
void devsdk_machine_snapshot(const devsdk_machine_t *m, devsdk_snapshot_t *snapshot);

/* ---- The owner's decisions on commands: machine.c ---- */

/* Accepts or rejects what is in the ingress. */
void devsdk_machine_admit(devsdk_machine_t *m, devsdk_time_t now);

/* Ends the commands that were cancelled or are past their deadline. An early call ends nothing. */
void devsdk_machine_sweep(devsdk_machine_t *m, devsdk_time_t now);

/* Returns the earliest deadline, or DEVSDK_NEVER. */
devsdk_time_t devsdk_machine_next(devsdk_machine_t *m);

/* Returns the slot of a live command, or NULL. */
devsdk_slot_t *devsdk_machine_find(devsdk_machine_t *m, uint64_t id);

/* Returns whether a slot has a command that is live, not cancelled and not past its deadline. */
bool devsdk_machine_wanted(const devsdk_slot_t *slot, devsdk_time_t now);

/* Ends a command with its reply, and returns the event. If the command has ended, was cancelled or
 * is past its deadline, it returns NULL, and the caller counts the reply as a stray. */
devsdk_event_t *devsdk_machine_complete(devsdk_machine_t *m, uint64_t id, const uint8_t *reply,
                                        size_t size, devsdk_time_t now);

/* Ends a command, if it is live: as timed out for DEVSDK_ERR_NO_REPLY, and otherwise as failed. */
void devsdk_machine_give_up(devsdk_machine_t *m, uint64_t id, devsdk_status_t cause);

/* Ends every live command, earliest deadline first. */
void devsdk_machine_end_all(devsdk_machine_t *m, devsdk_kind_t kind, devsdk_status_t cause);

/* ---- The owner's, for replies that may end nothing: history.c ---- */

/* Completes the command that a reply names, or counts the reply as a stray. */
void devsdk_machine_reply(devsdk_machine_t *m, const devsdk_ticket_t *ticket, const uint8_t *reply,
                          size_t size, devsdk_time_t now);

/* Count a reply that completed nothing, by the ticket that it names or by the id of the command
 * that it must be for. The id is 0 if it cannot be traced to one. */
void devsdk_machine_stray_ticket(devsdk_machine_t *m, const devsdk_ticket_t *ticket);
void devsdk_machine_stray(devsdk_machine_t *m, uint64_t id);

void devsdk_machine_remember(devsdk_machine_t *m, uint64_t id, bool completed);

/* ---- The owner's, for the device's state: lifecycle.c ---- */

/* Makes a machine that is starting, in generation 1. Its outbox is set before it decides. */
void devsdk_machine_init(devsdk_machine_t *m, uint64_t instance, uint8_t quota);

/* Makes a starting device ready. */
void devsdk_machine_up(devsdk_machine_t *m);

/* Fails a device that is starting or ready, and every live command. */
void devsdk_machine_down(devsdk_machine_t *m);

/* Starts a failed device again in the next generation. After the last, it stays failed. */
devsdk_status_t devsdk_machine_restart(devsdk_machine_t *m);

/* Closes the ingress and cancels every live command. Admitting rejects what is still pending. */
void devsdk_machine_stop(devsdk_machine_t *m);

/* Closes a stopping device, unless a submit is still under way or pending. */
void devsdk_machine_finish(devsdk_machine_t *m);

/* Needs the lock. Returns whether one more command would find the ingress or the quota full, once
 * those that are queued have been accepted. */
static inline bool devsdk_machine_is_full(const devsdk_machine_t *m)
{
    const int in_use = DEVSDK_SLOTS - m->free_count;
    return in_use >= m->quota || m->pending + m->filling == DEVSDK_INGRESS;
}

static inline size_t devsdk_slot_number(uint64_t id)
{
    return (size_t)(id & ((1u << DEVSDK_SLOT_BITS) - 1u));
}

#endif
