/*
 * The link decides what goes on one device's wire, and what the bytes that come back belong to.
 * Like the machine it has no clock and runs no callback. A turn of the owner is:
 *
 *   1. devsdk_link_room and devsdk_link_received, with the input that has arrived
 *   2. devsdk_link_tick, and then the callbacks
 *   3. unless more input has arrived: devsdk_link_encode, the write, and devsdk_link_wrote
 *   4. sleep until devsdk_link_next, a post, or as much input as devsdk_link_wanted says
 */
#ifndef DEVSDK_LINK_H
#define DEVSDK_LINK_H

#include "accounts.h"
#include "machine.h"

/* Holds the longest message of either protocol. */
#define DEVSDK_MAX_MESSAGE (DEVSDK_MAX_PAYLOAD + DEVSDK_FRAME_OVERHEAD)

/* What one turn of the owner produces. None of it outlives the turn. */
typedef struct {
    const uint8_t *unsolicited; /* NULL without such a message */
    size_t unsolicited_size;

    devsdk_outbox_t outbox;
    uint8_t bytes[DEVSDK_MAX_MESSAGE]; /* the request that is being written */
} devsdk_turn_t;

/* A command on the wire, or the fence that goes before it. It keeps its place until its reply or
 * its reply timeout, even if the command has been cancelled or is past its deadline. */
typedef struct {
    uint64_t id;
    devsdk_time_t due;      /* of its reply or, if it has none, of its last byte */
    devsdk_time_t check_at; /* later than due while a reply of unknown size is arriving */
    devsdk_duration_t timeout; /* with its reply's time on the wire, if that is known */
    uint16_t size;
    bool no_reply;
    bool size_known; /* of its reply */
} devsdk_flight_t;

typedef struct {
    devsdk_time_t last_at; /* when the latest bytes came */
    uint32_t position;     /* of the byte at start, in all input; it wraps */
    uint16_t start, end;   /* of what is not yet decoded */
    uint16_t needed;       /* the size at which that can be a whole message */
    bool paused;           /* no byte has come for the protocol's pause */
    bool overrun;          /* input was lost, perhaps after the latest that has been received */
} devsdk_input_t;

/* What only Modbus RTU needs. */
typedef struct {
    devsdk_rtu_decoder_t decoder;
    devsdk_accounts_t accounts;
} devsdk_bus_t;

/* Small members come first here and in other structures, since a Cortex-M0 needs further
 * instructions to reach one that is far from the start. */
typedef struct {
    devsdk_input_t input;
    uint8_t in_flight;
    bool fencing; /* what is being written is not the command, but a fence for it */

    /* Fixed. A duration that does not apply is 0. */
    uint8_t window;
    bool no_fences;
    uint8_t shortest; /* bytes in the shortest message, which are enough to tell any one's size */
    const devsdk_protocol_t *protocol;
    uint32_t reply_timeout_ms;   /* for commands that give none */
    devsdk_duration_t char_time; /* of one byte on the wire */
    devsdk_duration_t gap;       /* of an idle line, before a request */
    devsdk_duration_t pause;     /* of input, after which an unfinished message is given up */
    devsdk_duration_t hold;
    devsdk_duration_t turnaround;

    devsdk_turn_t *turn;
    devsdk_slot_t *writing;  /* from devsdk_link_encode to devsdk_link_wrote */
    devsdk_account_t *asked; /* of the unit whose reply is awaited, if the protocol has units */

    devsdk_time_t now;       /* of the latest tick or encode */
    devsdk_time_t idle_at;   /* no request is written before the gaps have passed, */
    devsdk_time_t quiet_at;  /* nor before a message that is arriving is given up */
    devsdk_time_t line_free; /* when all that was written will have left */
    devsdk_time_t linger_to; /* while a stop may still wait for a reply; otherwise 0 */

    devsdk_flight_t flights[DEVSDK_QUOTA];
    uint32_t noise;
    devsdk_doubt_t doubt;
    devsdk_bus_t bus;
    devsdk_machine_t machine;
    uint8_t received[DEVSDK_MAX_MESSAGE]; /* the bytes that input describes */
} devsdk_link_t;

/* What a protocol adds if only their order ties its replies to their requests. */
typedef struct {
    bool (*may_send)(devsdk_link_t *link, uint8_t unit);

    /* Is told of a written request that has a reply. It may say more of that in the flight. */
    void (*expect)(devsdk_link_t *link, devsdk_flight_t *flight);

    /* Ends the wait for the request on the wire, whose reply timeout has passed. */
    void (*time_out)(devsdk_link_t *link);

    /* Ends the waits for replies that are no longer in the window, and says when it next must. */
    void (*end_waits)(devsdk_link_t *link, devsdk_time_t read_to);
    devsdk_time_t (*next_wait_end)(const devsdk_link_t *link);

    /* Is told that the link has gone down, after which silence proves nothing. */
    void (*went_down)(devsdk_link_t *link);

    bool (*in_doubt)(const devsdk_link_t *link);
} devsdk_ordering_t;

struct devsdk_protocol {
    /* Sets the link's fixed members, and returns whether the configuration can work. */
    bool (*configure)(devsdk_link_t *link, const devsdk_config_t *config);

    /* For any task. Returns whether a command can be sent, and settles whether it has a reply. */
    bool (*check)(devsdk_command_t *command);

    /* Puts a command, or a fence for it, in the turn's bytes and returns the size. It returns 0 if
     * the command's unit turns out to need a rest first. */
    size_t (*encode)(devsdk_link_t *link, const devsdk_slot_t *slot);

    /* Handles what begins the pending input, and returns its size. To wait for more, it sets
     * input.needed and returns 0. */
    size_t (*decode)(devsdk_link_t *link, const uint8_t *in, size_t size);

    const devsdk_ordering_t *ordering; /* NULL if a reply names its ticket */
};

/* ---- link.c ---- */

/* Returns whether the configuration can work. If so, the machine is starting. slack is how much
 * the clock may lag, which is added to the gap between requests. */
bool devsdk_link_init(devsdk_link_t *link, const devsdk_config_t *config, devsdk_duration_t slack);

/* For any task. Checks a command and fills in its defaults, which readies it for the machine. */
devsdk_status_t devsdk_link_prepare(const devsdk_link_t *link, devsdk_command_t *command,
                                    devsdk_time_t now, devsdk_time_t *deadline);

/* For any task. Prepares a copy of a command, and submits that. */
devsdk_status_t devsdk_link_submit(devsdk_link_t *link, const devsdk_command_t *command,
                                   devsdk_time_t now, devsdk_ticket_t *ticket);

/* Empties a turn, and makes it the one that takes what is decided from now on. */
void devsdk_link_begin(devsdk_link_t *link, devsdk_turn_t *turn);

/* Does what is due or was posted. All input that arrived before read_to has been received: the
 * device is blamed for no later time. A turn has at most one tick. */
void devsdk_link_tick(devsdk_link_t *link, devsdk_time_t read_to, devsdk_time_t now);

/* Fails the device and every live command. */
void devsdk_link_down(devsdk_link_t *link);

/* Returns when the next turn is needed even if nothing happens, or DEVSDK_NEVER. */
devsdk_time_t devsdk_link_next(devsdk_link_t *link);

/* Brings the counts of doubt up to date, and returns them. */
const devsdk_doubt_t *devsdk_link_doubt(devsdk_link_t *link);

/* Takes a flight out of the window. */
void devsdk_link_retire(devsdk_link_t *link, devsdk_flight_t *flight);

/* ---- link_input.c ---- */

/* Returns where the next input goes, and how much fits. Earlier replies' bytes move. */
uint8_t *devsdk_link_room(devsdk_link_t *link, size_t *size);

/* Takes one or more bytes that were put there, of which the last arrived at the given time. */
void devsdk_link_received(devsdk_link_t *link, size_t size, devsdk_time_t arrived);

/* Handles whole messages until none is left, or the turn holds an unsolicited one. */
void devsdk_link_decode(devsdk_link_t *link);

/* Returns when the latest input will have been followed by a pause, or DEVSDK_NEVER if it has. */
devsdk_time_t devsdk_link_pause_at(const devsdk_link_t *link);

/* Returns how many more bytes are worth a turn. Fewer cannot complete a message, and are received
 * in the next turn, which comes no later than devsdk_link_pause_at. */
size_t devsdk_link_wanted(const devsdk_link_t *link);

static inline size_t devsdk_link_pending(const devsdk_link_t *link)
{
    return (size_t)(link->input.end - link->input.start);
}

/* ---- link_output.c ---- */

/* Returns when a request can be written, or DEVSDK_NEVER. */
devsdk_time_t devsdk_link_send_at(devsdk_link_t *link);

/* Puts the next request in the turn's bytes and returns its size, or 0 if none may be written. */
size_t devsdk_link_encode(devsdk_link_t *link, devsdk_time_t now);

/* Takes the result of the write that followed devsdk_link_encode, and when it ended. A short one
 * fails the command, and no other. */
void devsdk_link_wrote(devsdk_link_t *link, size_t size, size_t taken, devsdk_time_t ended);

#endif
