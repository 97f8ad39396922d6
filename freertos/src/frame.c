/* The bytes of the frame protocol, for both ends of a link. docs/frame.md is the specification. */
#include <string.h>

#include "devsdk.h"

/* Where the fields begin. */
enum {
    AT_FLAGS = 5,
    AT_LENGTH = 6,
    AT_INSTANCE = 8,
    AT_GENERATION = 16,
    AT_ID = 20,
    AT_HEADER_CRC = 28,
    AT_PAYLOAD = 32
};

#define KNOWN_FLAGS (DEVSDK_FRAME_NO_REPLY | DEVSDK_FRAME_UNSOLICITED)

/* The marker and the version. */
static const uint8_t lead[] = {0xf5, 'D', 'E', 'V', 1};

/* What four steps of the reflected polynomial 0x82f63b78 make of each value of the low four bits.
 * A table for whole bytes would cost 1 KiB of flash. */
static const uint32_t crc_steps[16] = {
    0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3, 0x61c69362, 0x7198540d,
    0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9, 0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75,
};

/* Returns the CRC of what gave crc, followed by the bytes. */
static uint32_t crc32c(uint32_t crc, const uint8_t *bytes, size_t size)
{
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        crc = crc >> 4 ^ crc_steps[crc & 0xfu];
        crc = crc >> 4 ^ crc_steps[crc & 0xfu];
    }
    return ~crc;
}

static void put_little_endian(uint8_t *out, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8) {
        out[i] = (uint8_t)value;
    }
}

static uint64_t little_endian(const uint8_t *in, size_t size)
{
    uint64_t value = 0;
    while (size > 0) {
        value = value << 8 | in[--size];
    }
    return value;
}

size_t devsdk_frame_encode(uint8_t *out, size_t capacity, const devsdk_frame_t *frame)
{
    const size_t size = frame->size;
    if (size > DEVSDK_FRAME_MAX_PAYLOAD || size + DEVSDK_FRAME_OVERHEAD > capacity) {
        return 0;
    }
    if (size > 0) {
        memmove(&out[AT_PAYLOAD], frame->payload, size);
    }
    memcpy(out, lead, sizeof lead);
    out[AT_FLAGS] = frame->flags;
    put_little_endian(&out[AT_LENGTH], 2, size);
    put_little_endian(&out[AT_INSTANCE], 8, frame->ticket.instance);
    put_little_endian(&out[AT_GENERATION], 4, frame->ticket.generation);
    put_little_endian(&out[AT_ID], 8, frame->ticket.id);

    const uint32_t header_crc = crc32c(0, out, AT_HEADER_CRC);
    put_little_endian(&out[AT_HEADER_CRC], 4, header_crc);
    put_little_endian(&out[AT_PAYLOAD + size], 4, crc32c(header_crc, &out[AT_PAYLOAD], size));
    return size + DEVSDK_FRAME_OVERHEAD;
}

static bool may_begin(const uint8_t *in, size_t size)
{
    return memcmp(in, lead, size < sizeof lead ? size : sizeof lead) == 0;
}

/* Returns the first place after in[0] where a frame may begin, or size. */
static size_t noise(const uint8_t *in, size_t size)
{
    size_t at = 1;
    while (at < size && !may_begin(&in[at], size - at)) {
        at++;
    }
    return at;
}

/* Returns the size of the frame or the noise at in[0], or 0 if only more bytes can tell. */
static size_t measure(const uint8_t *in, size_t size, size_t capacity, bool *good)
{
    *good = false;
    if (!may_begin(in, size)) {
        return noise(in, size);
    }
    if (size < AT_PAYLOAD) {
        return 0;
    }
    const size_t length = (size_t)little_endian(&in[AT_LENGTH], 2);
    const uint32_t header_crc = (uint32_t)little_endian(&in[AT_HEADER_CRC], 4);
    if (length > DEVSDK_FRAME_MAX_PAYLOAD || length + DEVSDK_FRAME_OVERHEAD > capacity ||
        header_crc != crc32c(0, in, AT_HEADER_CRC)) {
        return noise(in, size);
    }
    if (size < length + DEVSDK_FRAME_OVERHEAD) {
        return 0;
    }
    if (little_endian(&in[AT_PAYLOAD + length], 4) != crc32c(header_crc, &in[AT_PAYLOAD], length)) {
        /* The length cannot be skipped: if the frame was cut short, good frames lie within it. */
        return noise(in, size);
    }
    *good = (in[AT_FLAGS] & ~KNOWN_FLAGS) == 0;
    return length + DEVSDK_FRAME_OVERHEAD;
}

/* Returns whether the input ends exactly with a good frame that begins after in[0]. */
static bool ends_with_frame(const uint8_t *in, size_t size, size_t capacity)
{
    for (size_t at = noise(in, size); at < size; at += noise(&in[at], size - at)) {
        bool good = false;
        if (measure(&in[at], size - at, capacity, &good) == size - at && good) {
            return true;
        }
    }
    return false;
}

size_t devsdk_frame_decode(const uint8_t *in, size_t size, size_t capacity, bool paused,
                           devsdk_frame_t *frame)
{
    frame->payload = NULL;
    frame->size = 0;
    if (size == 0) {
        return 0;
    }
    bool good = false;
    const size_t used = measure(in, size, capacity, &good);
    if (used == 0 && paused && ends_with_frame(in, size, capacity)) {
        return noise(in, size); /* the sender has moved on from the frame at in[0] */
    }
    if (used == 0 && size >= AT_PAYLOAD) {
        frame->size = (size_t)little_endian(&in[AT_LENGTH], 2);
    }
    if (good) {
        frame->ticket.instance = little_endian(&in[AT_INSTANCE], 8);
        frame->ticket.generation = (uint32_t)little_endian(&in[AT_GENERATION], 4);
        frame->ticket.id = little_endian(&in[AT_ID], 8);
        frame->flags = in[AT_FLAGS];
        frame->payload = &in[AT_PAYLOAD];
        frame->size = used - DEVSDK_FRAME_OVERHEAD;
    }
    return used;
}
