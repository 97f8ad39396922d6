/*
 * The bytes of Modbus: what each function's request and reply look like, and RTU's frames. It
 * follows the Modbus Application Protocol Specification, V1.1b3, as the Go package modbus does.
 */
#ifndef DEVSDK_MODBUS_H
#define DEVSDK_MODBUS_H

#include "devsdk.h"

enum {
    MODBUS_BROADCAST = 0, /* a unit */
    MODBUS_EXCEPTION_BIT = 0x80,
    MODBUS_EXCEPTION_SIZE = 2,
    MODBUS_MAX_PDU = 253,
    MODBUS_RTU_OVERHEAD = 3, /* the unit before the PDU, and the CRC after it */
    MODBUS_MIN_REPLY = MODBUS_EXCEPTION_SIZE + MODBUS_RTU_OVERHEAD, /* of the standard's frames */
    MODBUS_MAX_RTU = MODBUS_MAX_PDU + MODBUS_RTU_OVERHEAD,

    /* In place of a PDU's size. */
    MODBUS_IMPOSSIBLE = -1, /* no such PDU begins this way */
    MODBUS_UNKNOWN = -2     /* only its frame can tell where it ends */
};

/* The functions that the link must tell apart, to choose a fence. */
enum {
    MODBUS_READ_HOLDING = 3, /* 1 and 2 read bits */
    MODBUS_READ_INPUT = 4,
    MODBUS_WRITE_COIL = 5,
    MODBUS_WRITE_REGISTER = 6,
    MODBUS_EVENT_COUNTER = 11,
    MODBUS_SERVER_ID = 17,
    MODBUS_MASK_WRITE = 22
};

/* What a request says of its reply, unless that is an exception. It stands in for the request,
 * which is too large to keep for as long as its reply is owed. */
typedef struct {
    uint8_t head[7];   /* the request's first bytes */
    uint8_t size;      /* of the reply's PDU; 0 if the request does not tell */
    uint8_t echo;      /* bytes at the request's start that the reply repeats */
    bool counted : 1;  /* the reply's second byte counts the bytes after it */
    bool known : 1;    /* the reply has a standard layout */
    uint16_t echo_crc; /* of all that is repeated, which may be more than head */
} devsdk_shape_t;

/* ---- PDUs: modbus_pdu.c ---- */

/* Returns whether a request keeps the rules of its function. */
bool devsdk_modbus_is_valid(const uint8_t *request, size_t size);

/* Returns whether a function returns data, which makes it useless as a broadcast. */
bool devsdk_modbus_returns_data(uint8_t function);

/* Takes a valid request. */
void devsdk_modbus_shape(const uint8_t *request, size_t size, devsdk_shape_t *shape);

/* Returns the least size that a reply which begins with these bytes has by its own account. The
 * size is exact once there are that many. It may be MODBUS_IMPOSSIBLE or MODBUS_UNKNOWN. */
int devsdk_modbus_reply_size(const uint8_t *start, size_t have);

/* ---- Replies against their requests: modbus_reply.c ---- */

/* Like devsdk_modbus_reply_size, for the reply to a given request. */
int devsdk_modbus_owed_size(const devsdk_shape_t *shape, const uint8_t *start, size_t have);

/* Returns whether a whole PDU, which is not empty, can be the reply to a request. */
bool devsdk_modbus_fits(const devsdk_shape_t *shape, const uint8_t *reply, size_t size);

/* ---- Frames: rtu.c ---- */

typedef struct {
    /* Bytes still to be passed of an owed reply that failed its CRC. A frame that reaches their end
     * may be the true reply, after a false start. One inside them is that reply's data. */
    uint16_t damaged;

    /* After a wait: the size that the input must reach before it can hold a good frame. */
    uint16_t needed;
} devsdk_rtu_decoder_t;

uint16_t devsdk_rtu_crc(const uint8_t *bytes, size_t size);

/* Writes a frame to out, which has room for it, and returns its size. */
size_t devsdk_rtu_encode(uint8_t *out, uint8_t unit, const uint8_t *pdu, size_t size);

/* Looks at the start of input that is not empty, and returns how many bytes to drop, or 0 to wait.
 * *is_reply says whether they are a good frame. owed describes the request that unit in[0] could
 * be answering, or is NULL. paused says that the line has gone quiet. */
size_t devsdk_rtu_decode(devsdk_rtu_decoder_t *decoder, const uint8_t *in, size_t size,
                         const devsdk_shape_t *owed, bool paused, bool *is_reply);

#endif
