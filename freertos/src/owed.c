#include "owed.h"

enum {
    LENGTHS = 6, /* bits for each read function */
    OTHER_BITS = 6,
    READ_HEAD = 2 /* of a reply: a function and a byte count */
};

devsdk_shapes_t devsdk_shapes_of_function(unsigned function)
{
    if (function - 1 < MODBUS_READ_INPUT) {
        return ((UINT32_C(1) << LENGTHS) - 1) << (function - 1) * LENGTHS;
    }
    /* This keeps the four common writes apart: functions 5, 6, 15 and 16. */
    unsigned bit = function % 8;
    if (bit >= OTHER_BITS) {
        bit -= 4;
    }
    return UINT32_C(1) << MODBUS_READ_INPUT * LENGTHS << bit;
}

devsdk_shapes_t devsdk_shape_of_reply(unsigned function, size_t size)
{
    if (function > MODBUS_READ_INPUT) {
        return devsdk_shapes_of_function(function);
    }
    /* The length is in registers, or in bytes of bits. Fences mostly have a length of 1 or 2, so
     * those have a bit to themselves. Longer replies take the other four in turn. */
    size_t length = size - READ_HEAD;
    if (function >= MODBUS_READ_HOLDING) {
        length /= 2;
    }
    const size_t bit = length <= 2 ? length - 1 : 2 + (length - 3) % 4;
    return UINT32_C(1) << ((function - 1) * LENGTHS + bit);
}

static void drop_oldest(devsdk_owed_t *owed)
{
    owed->runs--;
    for (size_t i = 0; i < owed->runs; i++) {
        owed->counts[i] = owed->counts[i + 1];
        owed->shapes[i] = owed->shapes[i + 1];
    }
}

void devsdk_owed_merge(devsdk_owed_t *owed)
{
    const uint32_t count = (uint32_t)owed->counts[0] + owed->counts[1];
    owed->counts[1] = count < OWED_COUNTLESS ? (uint16_t)count : OWED_COUNTLESS;
    owed->shapes[1] |= owed->shapes[0];
    drop_oldest(owed);
}

void devsdk_owed_add(devsdk_owed_t *owed, devsdk_shapes_t shapes)
{
    if (owed->runs == 0 || owed->shapes[owed->runs - 1] != shapes) {
        if (owed->runs == OWED_RUNS) {
            devsdk_owed_merge(owed);
        }
        owed->counts[owed->runs] = 0;
        owed->shapes[owed->runs] = shapes;
        owed->runs++;
    }
    uint16_t *count = &owed->counts[owed->runs - 1];
    if (*count != OWED_COUNTLESS) {
        ++*count;
    }
}

size_t devsdk_owed_find(const devsdk_owed_t *owed, size_t from, devsdk_shapes_t shapes)
{
    size_t run = from;
    while (run < owed->runs && (owed->shapes[run] & shapes) == 0) {
        run++;
    }
    return run;
}

void devsdk_owed_strike(devsdk_owed_t *owed, size_t run)
{
    if (owed->counts[run] != OWED_COUNTLESS) {
        owed->counts[run]--;
    }
    for (size_t over = run + (owed->counts[run] == 0); over > 0; over--) {
        drop_oldest(owed);
    }
}

void devsdk_owed_end_trial(devsdk_owed_t *owed, devsdk_shapes_t shapes)
{
    for (size_t i = 0; i < owed->runs; i++) {
        if ((owed->shapes[i] & OWED_ON_TRIAL) != 0) {
            owed->shapes[i] = (owed->shapes[i] & ~OWED_ON_TRIAL) | shapes;
        }
    }
}
