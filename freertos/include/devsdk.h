/*
 * devsdk for FreeRTOS: commands to a device on a serial line, each with exactly one ending.
 *
 * One task for each device, the owner, makes every decision and runs every callback. Unless a
 * comment says otherwise, any task may call any function, no interrupt may, none blocks, and no
 * pointer may be NULL. Nothing uses a heap. docs/embedding/freertos.md is the manual.
 */
#ifndef DEVSDK_H
#define DEVSDK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Capacities. To change one, define it when compiling the library. ---- */

#ifndef DEVSDK_DEVICES
#define DEVSDK_DEVICES 1 /* serial lines, each with its own task */
#endif
#ifndef DEVSDK_INGRESS
#define DEVSDK_INGRESS 4 /* commands queued, and not yet seen by the owner */
#endif
#ifndef DEVSDK_QUOTA
#define DEVSDK_QUOTA 4 /* commands accepted, and not yet ended */
#endif
#ifndef DEVSDK_MAX_PAYLOAD
#define DEVSDK_MAX_PAYLOAD 253 /* bytes in a command or a reply; Modbus needs 253 */
#endif
#ifndef DEVSDK_HISTORY
#define DEVSDK_HISTORY 8 /* endings remembered, to name a reply that ends nothing */
#endif
#ifndef DEVSDK_UNITS
#define DEVSDK_UNITS 4 /* Modbus units whose owed replies are listed; a bus may have more */
#endif
#ifndef DEVSDK_INPUT_SIZE
/* Bytes fed, and not yet seen by the owner. This holds the longest message of either protocol. */
#define DEVSDK_INPUT_SIZE (DEVSDK_MAX_PAYLOAD + DEVSDK_FRAME_OVERHEAD)
#endif
#ifndef DEVSDK_CALLBACK_STACK
#define DEVSDK_CALLBACK_STACK 512 /* bytes of the owner's stack that are for your functions */
#endif

/* ---- Tickets and events ---- */

typedef enum {
    DEVSDK_OK,

    /* Why a call is refused or a command rejected. */
    DEVSDK_ERR_INVALID,       /* the command or the configuration can never work */
    DEVSDK_ERR_TOO_LONG,      /* a payload does not fit its buffer */
    DEVSDK_ERR_FULL,          /* the ingress or the quota is full */
    DEVSDK_ERR_CLOSED,        /* the device is stopping, has stopped, or was never started */
    DEVSDK_ERR_EXHAUSTED,     /* the ticket ids or the generations are used up */
    DEVSDK_ERR_OWNER_CONTEXT, /* a callback made a call that would wait for its own task */
    DEVSDK_ERR_RUNNING,       /* the device has not stopped yet */

    /* Why a command ends without its reply. A stop gives DEVSDK_ERR_CLOSED. */
    DEVSDK_ERR_NO_REPLY,    /* it, or the fence before it, was not answered in time */
    DEVSDK_ERR_EXPIRED,     /* its deadline passed before it was sent */
    DEVSDK_ERR_CANCELLED,   /* by devsdk_cancel */
    DEVSDK_ERR_LINK_DOWN,   /* the link is not up, or was recovered */
    DEVSDK_ERR_BAD_REPLY,   /* what came back did not fit the request */
    DEVSDK_ERR_SHORT_WRITE, /* the write function did not take all of it */

    /* Why a Modbus command fails although a reply came. */
    DEVSDK_ERR_EXCEPTION, /* typed reads and writes only: the unit refused it, and gave a code */
    DEVSDK_ERR_DOUBTFUL   /* the reply may be an earlier command's */
} devsdk_status_t;

/* Returns a few words for a log. An interrupt may call it. */
const char *devsdk_status_text(devsdk_status_t status);

/* Identifies one command, and is never reused. A ticket of zeros identifies none. */
typedef struct {
    uint64_t instance;   /* differs between devices and between starts */
    uint64_t id;         /* rises with every command, though not by one */
    uint32_t generation; /* rises with every recovery */
} devsdk_ticket_t;

/* A queued command is either rejected, or accepted and then given one of the four endings. */
typedef enum {
    DEVSDK_EVENT_ACCEPTED = 1,
    DEVSDK_EVENT_REJECTED,
    DEVSDK_EVENT_COMPLETED, /* its reply came in time; a Modbus exception is such a reply */
    DEVSDK_EVENT_TIMED_OUT,
    DEVSDK_EVENT_CANCELLED,
    DEVSDK_EVENT_FAILED
} devsdk_kind_t;

typedef struct {
    devsdk_ticket_t ticket;
    const uint8_t *payload; /* the reply of a completed command; valid only during the callback */
    size_t size;
    devsdk_kind_t kind;
    devsdk_status_t cause; /* DEVSDK_OK if it was accepted or completed */

    /* On an ending other than completed: the write function took a byte of the command. Trying
     * again then needs an idempotent command, or a status query first. */
    bool maybe_sent;
} devsdk_event_t;

/* Runs on the owner, perhaps before devsdk_submit has returned. It must not block. */
typedef void (*devsdk_receiver_t)(void *context, const devsdk_event_t *event);

typedef struct {
    const uint8_t *payload; /* a Modbus PDU, or a frame's contents; NULL if size is 0 */
    size_t size;
    devsdk_receiver_t receiver; /* may be NULL */
    void *context;              /* for the receiver; must stay valid until the last event */
    uint32_t deadline_ms;       /* counted from the submit; 0 means 10 s plus the reply timeout */
    uint32_t reply_timeout_ms;  /* counted from when the request has left; 0 means the device's */
    uint8_t unit;               /* Modbus only; 0 is a broadcast */
    bool no_reply;              /* frames only: it completes as soon as it has left */
    bool urgent;                /* it overtakes every ordinary command not yet written */
} devsdk_command_t;

/* ---- Starting a device ---- */

typedef struct devsdk_device devsdk_device_t;
typedef struct devsdk_protocol devsdk_protocol_t;

/* The linker leaves out a protocol that is not named. */
extern const devsdk_protocol_t devsdk_frames;
extern const devsdk_protocol_t devsdk_modbus_rtu;

typedef enum {
    DEVSDK_STATE_CLOSED,
    DEVSDK_STATE_STARTING,
    DEVSDK_STATE_READY, /* the only state that accepts commands */
    DEVSDK_STATE_FAILED,
    DEVSDK_STATE_STOPPING
} devsdk_state_t;

/* The most that a reply timeout, a hold or a turnaround can be: ten minutes. */
#define DEVSDK_MAX_TIMEOUT_MS 600000u

typedef struct {
    const devsdk_protocol_t *protocol;

    /* Frames: not 0, and different after each reset, such as a random number or a count of boots.
     * It keeps a reply to the previous run from passing for a reply to this one. Modbus puts no
     * ticket on the wire, and needs none. */
    uint64_t instance;

    uint32_t baud;             /* at least 50, or 0 if bytes take no time, as on USB */
    uint32_t reply_timeout_ms; /* 0 means 1000 */
    uint32_t hold_ms;          /* Modbus: after a timeout; 0 means the command's reply timeout */
    uint32_t turnaround_ms;    /* Modbus: after a broadcast; 0 means 100 */
    uint8_t window;            /* frames: commands on the wire at once; 0 means DEVSDK_QUOTA */
    uint8_t priority;          /* of the owner; below configMAX_PRIORITIES */

    /* Modbus: after a lost reply the driver sends a read of its own, a fence, to tell late replies
     * from new ones. This forbids that, and a very late reply can then be taken for another's. */
    bool no_fences;

    /* These run on the owner, and are given context. All but write may be NULL. */
    void *context;

    /* Sends or copies one whole request, and returns how many bytes it took. Fewer than size
     * fails that command, and the next is tried as usual. The owner does nothing else meanwhile. */
    size_t (*write)(void *context, const uint8_t *bytes, size_t size);

    /* Brings the link up, at the start and at each recovery, and returns whether it could. */
    bool (*open)(void *context);

    void (*on_state)(void *context, devsdk_state_t state);
    void (*on_unsolicited)(void *context, const uint8_t *payload, size_t size);
} devsdk_config_t;

/* Returns a device, or NULL unless index < DEVSDK_DEVICES. The pointer is valid for ever, and the
 * device is closed until it is started. An interrupt may call it. */
devsdk_device_t *devsdk_device(unsigned index);

/* Copies config and creates the owner, even before the scheduler runs. A device that has closed
 * may be started again. Only input may be fed to the device during this call. */
devsdk_status_t devsdk_start(devsdk_device_t *device, const devsdk_config_t *config);

/* Hand over the bytes that the line has received, from one task or one interrupt. They return how
 * many there was room for; the rest are counted as overruns. A closed device takes none. Pass
 * *woken, which is only ever set, to portYIELD_FROM_ISR. */
size_t devsdk_feed(devsdk_device_t *device, const uint8_t *bytes, size_t size);
size_t devsdk_feed_from_isr(devsdk_device_t *device, const uint8_t *bytes, size_t size,
                            bool *woken);

/* ---- Commands ---- */

/* Copies a command into the ingress. After DEVSDK_OK an accepted or a rejected event follows, and
 * after anything else nothing does. *ticket is set before any event, or to zeros after a refusal.
 * ticket may be NULL. */
devsdk_status_t devsdk_submit(devsdk_device_t *device, const devsdk_command_t *command,
                              devsdk_ticket_t *ticket);

/* Submits a command, whose receiver is not used, and blocks until its last event. It returns the
 * refusal or that event's cause, and copies the event to *last, with the payload in reply. If that
 * needs more than capacity, the result is DEVSDK_ERR_TOO_LONG and the start of it is kept. After a
 * refusal *last is zero but for its cause. reply may be NULL if capacity is 0. The calling task
 * must not be deleted while it waits.
 *
 * It never returns DEVSDK_ERR_FULL. Calls wait for room in the order in which they came, urgent
 * ones first, and one whose deadline passes meanwhile is refused with DEVSDK_ERR_EXPIRED. */
devsdk_status_t devsdk_call(devsdk_device_t *device, const devsdk_command_t *command,
                            uint8_t *reply, size_t capacity, devsdk_event_t *last);

/* Ends the wait for a command. The device is not told, and the reply may win the race. */
void devsdk_cancel(devsdk_device_t *device, const devsdk_ticket_t *ticket);

/* ---- Modbus reads and writes. The linker leaves them out unless one is called. ---- */

/* Says which unit to ask, and holds what the latest call left. Each task needs its own. */
typedef struct {
    devsdk_device_t *device;   /* its protocol is devsdk_modbus_rtu */
    uint32_t deadline_ms;      /* as in a command */
    uint32_t reply_timeout_ms; /* as in a command */
    uint8_t unit;              /* 0 broadcasts a write */

    /* Every call sets these. */
    uint8_t exception; /* the unit's code after DEVSDK_ERR_EXCEPTION, and otherwise 0 */
    bool maybe_sent;   /* it failed without a sure reply, and the unit may have acted on it */
} devsdk_modbus_t;

/* These block as devsdk_call does, and keep 253 bytes on the caller's stack. A read changes
 * values only if it returns DEVSDK_OK. A count of 0, one above the standard's limit, or a range
 * that passes address 65535 is DEVSDK_ERR_INVALID. */

/* Functions 1 and 2, for up to 2,000 bits. */
devsdk_status_t devsdk_modbus_read_coils(devsdk_modbus_t *client, uint16_t address, size_t count,
                                         bool *values);
devsdk_status_t devsdk_modbus_read_discrete_inputs(devsdk_modbus_t *client, uint16_t address,
                                                   size_t count, bool *values);

/* Functions 3 and 4, for up to 125 registers. */
devsdk_status_t devsdk_modbus_read_holding_registers(devsdk_modbus_t *client, uint16_t address,
                                                     size_t count, uint16_t *values);
devsdk_status_t devsdk_modbus_read_input_registers(devsdk_modbus_t *client, uint16_t address,
                                                   size_t count, uint16_t *values);

/* Functions 5 and 6. */
devsdk_status_t devsdk_modbus_write_coil(devsdk_modbus_t *client, uint16_t address, bool value);
devsdk_status_t devsdk_modbus_write_register(devsdk_modbus_t *client, uint16_t address,
                                             uint16_t value);

/* Function 15, for up to 1,968 coils, and function 16, for up to 123 registers. */
devsdk_status_t devsdk_modbus_write_coils(devsdk_modbus_t *client, uint16_t address, size_t count,
                                          const bool *values);
devsdk_status_t devsdk_modbus_write_registers(devsdk_modbus_t *client, uint16_t address,
                                              size_t count, const uint16_t *values);

/* ---- Recovering and stopping ---- */

/* Asks for a ready or failed device to start again in the next generation, which fails every live
 * command. It returns DEVSDK_OK, DEVSDK_ERR_CLOSED or DEVSDK_ERR_EXHAUSTED. */
devsdk_status_t devsdk_recover(devsdk_device_t *device);

/* Closes the ingress at once. The owner then rejects what is queued and cancels what is live. */
void devsdk_post_stop(devsdk_device_t *device);

/* Posts a stop and blocks until it is done. After DEVSDK_OK the owner is deleted and no callback
 * runs. After DEVSDK_ERR_RUNNING the limit has passed, the stop goes on, and you may call again. */
devsdk_status_t devsdk_stop_wait(devsdk_device_t *device, uint32_t limit_ms);

/* ---- Looking at a device ---- */

typedef struct {
    /* queued = accepted + rejected + pending */
    uint64_t queued, accepted, rejected, pending;
    /* accepted = completed + timed_out + cancelled + failed + live */
    uint64_t completed, timed_out, cancelled, failed, live;
} devsdk_books_t;

/* Replies that ended nothing, by what had become of their command. The counts wrap. */
typedef struct {
    uint32_t duplicate; /* it had completed */
    uint32_t late;      /* it had ended otherwise */
    uint32_t stale;     /* it is of another generation or instance */
    uint32_t unknown;   /* it is forgotten, or was never ours */
} devsdk_strays_t;

/* What has come of lost and late Modbus replies. The counts wrap. */
typedef struct {
    uint32_t caught;   /* late replies that were dropped after their hold */
    uint32_t doubtful; /* commands that failed with DEVSDK_ERR_DOUBTFUL */
    uint32_t fences;   /* requests that the driver sent by itself */
    uint32_t forgiven; /* times that no fence worked, and owed replies were taken as lost */
    bool now;          /* some unit owes a reply beyond its hold */
} devsdk_doubt_t;

typedef struct {
    devsdk_books_t books;
    devsdk_strays_t strays;
    devsdk_doubt_t doubt;
    uint32_t noise;    /* bytes of input that were no message */
    uint32_t overruns; /* bytes of input for which there was no room */
    uint32_t generation;
    devsdk_state_t state;
} devsdk_snapshot_t;

/* A snapshot may lag, but its books agree with each other. */
void devsdk_snapshot(const devsdk_device_t *device, devsdk_snapshot_t *snapshot);

/* Tests both equations. Pending and live are measured, not derived, so it can fail. */
bool devsdk_books_balance(const devsdk_books_t *books);

typedef struct {
    size_t ingress, quota, window, history, max_payload;
    bool remote_cancel; /* never: a cancel ends only the local wait */
} devsdk_capabilities_t;

void devsdk_capabilities(const devsdk_device_t *device, devsdk_capabilities_t *capabilities);

/* ---- Frames, for firmware that plays the device. These keep no state and need no kernel. ---- */

#define DEVSDK_FRAME_OVERHEAD 36u
#define DEVSDK_FRAME_MAX_PAYLOAD 4096u
#define DEVSDK_FRAME_NO_REPLY 1u
#define DEVSDK_FRAME_UNSOLICITED 2u

typedef struct {
    devsdk_ticket_t ticket;
    const uint8_t *payload;
    size_t size;
    uint8_t flags;
} devsdk_frame_t;

/* Writes a frame to out and returns its size, or 0 if it does not fit. The payload may lie in out,
 * so a reply can be made in the place of its request. */
size_t devsdk_frame_encode(uint8_t *out, size_t capacity, const devsdk_frame_t *frame);

/* Looks at the start of the size bytes at in, and returns how many to drop, or 0 to wait for more.
 * If those are a good frame it fills *frame, and otherwise it sets frame->payload to NULL. A frame
 * that is longer than capacity, the size of your buffer, is noise. Set paused once no byte has come
 * for 100 ms, so that good frames are found behind one that was cut short. After 0, frame->size is
 * the size of the payload that is awaited, or 0 until its header has come. */
size_t devsdk_frame_decode(const uint8_t *in, size_t size, size_t capacity, bool paused,
                           devsdk_frame_t *frame);

#ifdef __cplusplus
}
#endif

#endif
