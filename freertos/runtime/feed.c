/* The ring through which input reaches the owner, from a task or an interrupt. */
#include "device.h"

/* The most bytes that are copied in one critical section. */
#define BATCH 16u

static size_t wrapped(size_t index)
{
    return index < DEVSDK_INPUT_SIZE ? index : index - DEVSDK_INPUT_SIZE;
}

static size_t batch_of(size_t size)
{
    return size < BATCH ? size : BATCH;
}

/* Needs the lock. Adds a batch of the bytes, and returns how many, or 0 if it drops them all. */
static size_t put(devsdk_ring_t *ring, const uint8_t *bytes, size_t size)
{
    if (!ring->open) {
        return 0;
    }
    const size_t room = DEVSDK_INPUT_SIZE - ring->size;
    const size_t count = batch_of(size < room ? size : room);
    for (size_t i = 0; i < count; i++) {
        ring->bytes[wrapped(ring->oldest + ring->size++)] = bytes[i];
    }
    if (count == 0) {
        ring->overruns += (uint32_t)size;
        ring->overrun = true;
    }
    return count;
}

size_t devsdk_feed(devsdk_device_t *device, const uint8_t *bytes, size_t size)
{
    size_t taken = 0;
    for (size_t count = 1; count > 0 && taken < size; taken += count) {
        devsdk_lock();
        count = put(&device->ring, &bytes[taken], size - taken);
        devsdk_unlock();
        if (count > 0) {
            devsdk_wake(device); /* an owner of higher priority makes room at once */
        }
    }
    return taken;
}

size_t devsdk_feed_from_isr(devsdk_device_t *device, const uint8_t *bytes, size_t size, bool *woken)
{
    size_t taken = 0;
    for (size_t count = 1; count > 0 && taken < size; taken += count) {
        const UBaseType_t mask = taskENTER_CRITICAL_FROM_ISR();
        count = put(&device->ring, &bytes[taken], size - taken);
        taskEXIT_CRITICAL_FROM_ISR(mask);
    }
    if (taken > 0) {
        BaseType_t higher = pdFALSE;
        xSemaphoreGiveFromISR(device->wake.handle, &higher);
        *woken = *woken || higher != pdFALSE;
    }
    return taken;
}

size_t devsdk_ring_take(devsdk_ring_t *ring, uint8_t *out, size_t room)
{
    size_t taken = 0;
    for (size_t count = 1; count > 0; taken += count) {
        devsdk_lock();
        count = batch_of(ring->size < room - taken ? ring->size : room - taken);
        for (size_t i = 0; i < count; i++) {
            out[taken + i] = ring->bytes[ring->oldest];
            ring->oldest = wrapped(ring->oldest + 1);
        }
        ring->size -= count;
        devsdk_unlock();
    }
    return taken;
}

bool devsdk_ring_take_overrun(devsdk_ring_t *ring)
{
    devsdk_lock();
    const bool overrun = ring->overrun;
    ring->overrun = overrun && ring->size > 0;
    devsdk_unlock();
    return overrun;
}

bool devsdk_ring_is_empty(const devsdk_ring_t *ring)
{
    devsdk_lock();
    const bool empty = ring->size == 0;
    devsdk_unlock();
    return empty;
}

void devsdk_ring_set_open(devsdk_ring_t *ring, bool open)
{
    devsdk_lock();
    ring->size = 0;
    ring->open = open;
    if (open) {
        ring->overruns = 0;
    }
    devsdk_unlock();
}
