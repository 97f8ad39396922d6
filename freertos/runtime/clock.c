/* A clock that does not wrap, made of the tick counter and the kernel's count of its overflows. */
#include "device.h"

#define SECOND (1000 * DEVSDK_MS)

/* The longest single wait. It keeps the arithmetic in range, and fits a tick counter of 16 bits. */
#define MAX_WAIT_TICKS 0xfff0u

/* The counter's value when the scheduler starts, which is the clock's zero. */
#define FIRST_TICK ((TickType_t)configINITIAL_TICK_COUNT)

/* The kernel counts overflows even while every task sleeps, so none has to wake to see one. */
static uint64_t ticks_since_start(void)
{
    TimeOut_t state;
    vTaskSetTimeOutState(&state);
    const uint64_t period = (uint64_t)portMAX_DELAY + 1; /* 0 for a counter of 64 bits */
    return (UBaseType_t)state.xOverflowCount * period + state.xTimeOnEntering - FIRST_TICK;
}

static devsdk_time_t to_time(uint64_t ticks)
{
    if (SECOND % configTICK_RATE_HZ == 0) { /* a constant: the usual rates need no division */
        return ticks * DEVSDK_TICK;
    }
    return ticks / configTICK_RATE_HZ * SECOND +
           ticks % configTICK_RATE_HZ * SECOND / configTICK_RATE_HZ;
}

devsdk_time_t devsdk_now(void)
{
    return to_time(ticks_since_start());
}

devsdk_time_t devsdk_time_of(TickType_t tick)
{
    const uint64_t ticks = ticks_since_start();
    const TickType_t age = (TickType_t)(ticks + FIRST_TICK - tick);
    return to_time(ticks - age);
}

/* Rounds up to a whole tick. A wait that comes out short is followed by another. */
static TickType_t ticks_in(devsdk_time_t wait)
{
    const uint32_t micros = (uint32_t)devsdk_earlier(wait, UINT32_MAX);
    const uint32_t ticks = devsdk_divide(micros - 1, DEVSDK_TICK) + 1;
    return (TickType_t)(ticks < MAX_WAIT_TICKS ? ticks : MAX_WAIT_TICKS);
}

bool devsdk_take_by(SemaphoreHandle_t semaphore, devsdk_time_t limit)
{
    for (devsdk_time_t now = devsdk_now(); now < limit; now = devsdk_now()) {
        const TickType_t ticks = limit == DEVSDK_NEVER ? portMAX_DELAY : ticks_in(limit - now);
        if (xSemaphoreTake(semaphore, ticks) == pdTRUE) {
            return true;
        }
    }
    return xSemaphoreTake(semaphore, 0) == pdTRUE;
}
