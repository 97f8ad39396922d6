/* The ring through which input reaches the owner, from a task or an interrupt. */
#include "device.h"

/* The most bytes that are copied in one critical section. */
#define BATCH 16u

/* The owner is woken at this size at the latest, so that there is room for what comes meanwhile. */
#define HALF_FULL ((DEVSDK_INPUT_SIZE) / 2u)

static size_t wrapped(size_t index)
{
    return index < DEVSDK_INPUT_SIZE ? index : index - DEVSDK_INPUT_SIZE;
}

static size_t batch_of(size_t size)
{
    return size < BATCH ? size : BATCH;
}

/* Needs the lock. Adds a batch of the bytes, and returns how many, or 0 if it drops them all. */
static size_t put(devsdk_ring_t *ring, const uint8_t *bytes, size_t size, TickType_t tick)
{
    if (!ring->open) {
        return 0;
    }
    const size_t room = (size_t)DEVSDK_INPUT_SIZE - ring->size;
    const size_t count = batch_of(size < room ? size : room);
    for (size_t i = 0; i < count; i++) {
        ring->bytes[wrapped((size_t)ring->oldest + ring->size)] = bytes[i];
        ring->size++;
    }
    if (count == 0) {
        ring->overruns += (uint32_t)size;
        ring->overrun = true;
    }
    ring->fed_at = tick;
    return count;
}

/* Needs the lock. Returns whether to wake the owner, which it says once for each of its sleeps. */
static bool take_wake(devsdk_ring_t *ring)
{
    if (ring->wake_size == 0 || ring->size < ring->wake_size) {
        return false;
    }
    ring->wake_size = 0;
    return true;
}

/* Feeds one batch from a task, and returns its size. */
static size_t put_from_task(devsdk_device_t *device, const uint8_t *bytes, size_t size)
{
    const TickType_t tick = xTaskGetTickCount();
    devsdk_lock();
    const size_t count = put(&device->ring, bytes, size, tick);
    const bool wake = take_wake(&device->ring);
    devsdk_unlock();

    if (wake) {
        devsdk_wake(device); /* an owner of higher priority makes room at once */
    }
    return count;
}

/* Feeds one batch from an interrupt, and returns its size. */
static size_t put_from_isr(devsdk_device_t *device, const uint8_t *bytes, size_t size, bool *woken)
{
    const TickType_t tick = xTaskGetTickCountFromISR();
    const UBaseType_t saved = devsdk_lock_from_isr();
    const size_t count = put(&device->ring, bytes, size, tick);
    const bool wake = take_wake(&device->ring);
    devsdk_unlock_from_isr(saved);

    if (wake) {
        BaseType_t higher = pdFALSE;
        xSemaphoreGiveFromISR(device->wake.handle, &higher);
        *woken = *woken || higher != pdFALSE;
    }
    return count;
}

/* woken is NULL in a task. */
static size_t feed(devsdk_device_t *device, const uint8_t *bytes, size_t size, bool *woken)
{
    size_t taken = 0;
    for (size_t count = 1; count > 0 && taken < size; taken += count) {
        count = woken == NULL ? put_from_task(device, &bytes[taken], size - taken)
                              : put_from_isr(device, &bytes[taken], size - taken, woken);
    }
    return taken;
}

size_t devsdk_feed(devsdk_device_t *device, const uint8_t *bytes, size_t size)
{
    return feed(device, bytes, size, NULL);
}

size_t devsdk_feed_from_isr(devsdk_device_t *device, const uint8_t *bytes, size_t size, bool *woken)
{
    return feed(device, bytes, size, woken);
}

size_t devsdk_ring_take(devsdk_ring_t *ring, uint8_t *out, size_t room)
{
    size_t taken = 0;
    for (size_t count = 1; count > 0; taken += count) {
        devsdk_lock();
        count = batch_of(ring->size < room - taken ? ring->size : room - taken);
        for (size_t i = 0; i < count; i++) {
            out[taken + i] = ring->bytes[ring->oldest];
            ring->oldest = (uint16_t)wrapped(ring->oldest + 1u);
        }
        ring->size = (uint16_t)(ring->size - count);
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

devsdk_time_t devsdk_ring_fed_at(const devsdk_ring_t *ring)
{
    devsdk_lock();
    const TickType_t tick = ring->fed_at;
    devsdk_unlock();
    return devsdk_time_of(tick);
}

bool devsdk_ring_wake_at(devsdk_ring_t *ring, size_t size)
{
    devsdk_lock();
    ring->wake_size = (uint16_t)(size < HALF_FULL ? size : HALF_FULL);
    const bool reached = take_wake(ring);
    devsdk_unlock();
    return !reached;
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
