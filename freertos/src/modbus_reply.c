/* Whether a Modbus reply, or the start of one, can answer a given request. */
#include <string.h>

#include "modbus.h"

/* Returns whether a reply of known size, with the right function, may begin with these bytes. */
static bool agrees(const devsdk_shape_t *shape, const uint8_t *start, size_t have)
{
    if (shape->counted) {
        return have < 2 || start[1] == shape->size - 2;
    }
    const size_t repeated = have < shape->echo ? have : shape->echo;
    const size_t kept = repeated < sizeof shape->head ? repeated : sizeof shape->head;
    return memcmp(start, shape->head, kept) == 0 &&
           (have < shape->echo || devsdk_rtu_crc(start, shape->echo) == shape->echo_crc);
}

int devsdk_modbus_owed_size(const devsdk_shape_t *shape, const uint8_t *start, size_t have)
{
    if (have == 0) {
        return 1;
    }
    if ((start[0] & ~MODBUS_EXCEPTION_BIT) != shape->head[0]) {
        return MODBUS_IMPOSSIBLE;
    }
    if (start[0] > MODBUS_EXCEPTION_BIT) {
        return MODBUS_EXCEPTION_SIZE;
    }
    if (!shape->known) {
        return MODBUS_UNKNOWN;
    }
    if (shape->size == 0) {
        const int size = devsdk_modbus_reply_size(start, have);
        return size < 0 ? MODBUS_IMPOSSIBLE : size;
    }
    return agrees(shape, start, have) ? shape->size : MODBUS_IMPOSSIBLE;
}

bool devsdk_modbus_fits(const devsdk_shape_t *shape, const uint8_t *reply, size_t size)
{
    const int owed = devsdk_modbus_owed_size(shape, reply, size);
    return owed == MODBUS_UNKNOWN || owed == (int)size;
}
