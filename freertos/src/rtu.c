/*
 * Finds Modbus RTU frames in a stream that has no markers, by their sizes and CRCs rather than by
 * pauses, which a task cannot time to a character.
 *
 * A function that looks for a frame returns the size of the good one at in[0], or NOISE or WAIT.
 */
#include <string.h>

#include "modbus.h"

enum {
    WAIT = 0,
    NOISE = 1,

    MIN_FRAME = MODBUS_RTU_OVERHEAD + 1,
    IDLE_BYTE = 0xff /* a line that nobody drives is often read as this, or as 0 */
};

#define CRC_START 0xffffu

/* What four steps of the reflected polynomial 0xa001 make of each value of the low four bits. A
 * table for whole bytes would cost 512 bytes of flash. */
static const uint16_t crc_steps[16] = {
    0x0000, 0xcc01, 0xd801, 0x1400, 0xf001, 0x3c00, 0x2800, 0xe401,
    0xa001, 0x6c00, 0x7800, 0xb401, 0x5000, 0x9c01, 0x8801, 0x4400,
};

/* Returns the CRC of what gave crc, followed by the bytes. */
static unsigned extend_crc(unsigned crc, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        crc = crc >> 4 ^ crc_steps[crc & 0xfu];
        crc = crc >> 4 ^ crc_steps[crc & 0xfu];
    }
    return crc;
}

uint16_t devsdk_rtu_crc(const uint8_t *bytes, size_t size)
{
    return (uint16_t)extend_crc(CRC_START, bytes, size);
}

size_t devsdk_rtu_encode(uint8_t *out, uint8_t unit, const uint8_t *pdu, size_t size)
{
    out[0] = unit;
    memcpy(&out[1], pdu, size);
    const uint16_t crc = devsdk_rtu_crc(out, size + 1);
    out[size + 1] = (uint8_t)crc;
    out[size + 2] = (uint8_t)(crc >> 8);
    return size + MODBUS_RTU_OVERHEAD;
}

/* The CRC of a whole frame, its own CRC included, is zero. */
static bool is_good(const uint8_t *frame, size_t size)
{
    return size >= MIN_FRAME && size <= MODBUS_MAX_RTU && devsdk_rtu_crc(frame, size) == 0;
}

/* Returns the least size that a frame at in[0] has by its own account, or 0 if it is no frame. */
static size_t described_size(const uint8_t *in, size_t size)
{
    if (size == 0 || in[0] == MODBUS_BROADCAST) {
        return 0;
    }
    const int pdu = devsdk_modbus_reply_size(&in[1], size - 1);
    return pdu < 0 ? 0 : (size_t)pdu + MODBUS_RTU_OVERHEAD;
}

static size_t wait_for(devsdk_rtu_decoder_t *decoder, size_t needed)
{
    decoder->needed = (uint16_t)needed;
    return WAIT;
}

/* Frames a reply that nobody waits for. Passing it whole keeps its data from being searched. */
static size_t stray_frame(devsdk_rtu_decoder_t *decoder, const uint8_t *in, size_t size,
                          bool paused)
{
    const size_t frame = described_size(in, size);
    if (frame < decoder->damaged) {
        return NOISE; /* it is a damaged reply's data, whatever its CRC */
    }
    if (frame <= size) {
        return is_good(in, frame) ? frame : NOISE;
    }
    size_t needed = frame;
    if (in[0] == IDLE_BYTE) {
        const size_t next = described_size(&in[1], size - 1);
        if (next < size && is_good(&in[1], next)) {
            return NOISE;
        }
        if (next >= size && next < frame) {
            needed = next + 1; /* a frame behind the idle byte would end first */
        }
    }
    return paused ? NOISE : wait_for(decoder, needed);
}

/* Frames an owed reply of unknown size: it ends at a pause before which the CRC is good. */
static size_t frame_before_pause(const uint8_t *in, size_t size, bool paused)
{
    if (size > MODBUS_MAX_RTU) {
        return NOISE;
    }
    if (!paused) {
        return WAIT;
    }
    /* Idle bytes at the end are noise, except those that the CRC needs. */
    size_t frame = size;
    while (frame > 0 && in[frame - 1] == IDLE_BYTE) {
        frame--;
    }
    unsigned crc = devsdk_rtu_crc(in, frame);
    while (crc != 0 || frame < MIN_FRAME) {
        if (frame == size) {
            return WAIT;
        }
        crc = extend_crc(crc, &in[frame], 1);
        frame++;
    }
    return frame;
}

/* Frames an owed reply of known size. No pause ends it: the reply timeout and the hold do. */
static size_t owed_frame(devsdk_rtu_decoder_t *decoder, const uint8_t *in, size_t size,
                         size_t frame)
{
    if (size < frame) {
        return wait_for(decoder, frame);
    }
    if (is_good(in, frame)) {
        return frame;
    }
    if (decoder->damaged < frame) {
        decoder->damaged = (uint16_t)frame;
    }
    return NOISE;
}

size_t devsdk_rtu_decode(devsdk_rtu_decoder_t *decoder, const uint8_t *in, size_t size,
                         const devsdk_shape_t *owed, bool paused, bool *is_reply)
{
    const int pdu =
        owed == NULL ? MODBUS_IMPOSSIBLE : devsdk_modbus_owed_size(owed, &in[1], size - 1);
    size_t used;
    if (pdu == MODBUS_IMPOSSIBLE) {
        used = stray_frame(decoder, in, size, paused);
    } else if (pdu == MODBUS_UNKNOWN) {
        decoder->needed = MODBUS_MAX_RTU + 1;
        used = frame_before_pause(in, size, paused);
    } else {
        used = owed_frame(decoder, in, size, (size_t)pdu + MODBUS_RTU_OVERHEAD);
    }
    *is_reply = used > NOISE && used >= decoder->damaged;
    decoder->damaged = (uint16_t)(used < decoder->damaged ? decoder->damaged - used : 0);
    return used;
}
