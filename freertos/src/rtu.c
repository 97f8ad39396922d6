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

#define CRC_POLYNOMIAL 0xa001u /* reflected */

uint16_t devsdk_rtu_crc(const uint8_t *bytes, size_t size)
{
    unsigned crc = 0xffff;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ ((crc & 1u) != 0 ? CRC_POLYNOMIAL : 0u);
        }
    }
    return (uint16_t)crc;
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

/* Frames a reply that nobody waits for. Passing it whole keeps its data from being searched. */
static size_t stray_frame(const uint8_t *in, size_t size, bool paused)
{
    const size_t frame = described_size(in, size);
    if (frame <= size) {
        return is_good(in, frame) ? frame : NOISE;
    }
    if (in[0] == IDLE_BYTE) {
        const size_t next = described_size(&in[1], size - 1);
        if (next < size && is_good(&in[1], next)) {
            return NOISE;
        }
    }
    return paused ? NOISE : WAIT;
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
    while (frame <= size && !is_good(in, frame)) {
        frame++;
    }
    return frame <= size ? frame : WAIT;
}

/* Frames an owed reply of known size. No pause ends it: the reply timeout and the hold do. */
static size_t owed_frame(devsdk_rtu_decoder_t *decoder, const uint8_t *in, size_t size,
                         size_t frame)
{
    if (size < frame) {
        return WAIT;
    }
    if (is_good(in, frame)) {
        return frame;
    }
    if (decoder->damaged < frame) {
        decoder->damaged = frame;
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
        used = stray_frame(in, size, paused);
    } else if (pdu == MODBUS_UNKNOWN) {
        used = frame_before_pause(in, size, paused);
    } else {
        used = owed_frame(decoder, in, size, (size_t)pdu + MODBUS_RTU_OVERHEAD);
    }
    *is_reply = used > NOISE && used >= decoder->damaged;
    decoder->damaged = used < decoder->damaged ? decoder->damaged - used : 0;
    return used;
}
