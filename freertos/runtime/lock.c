/* A Cortex-M has no 64-bit compare-and-swap, so what tasks share is under a critical section. */
#include "device.h"

void devsdk_lock(void)
{
    taskENTER_CRITICAL();
}

void devsdk_unlock(void)
{
    taskEXIT_CRITICAL();
}
