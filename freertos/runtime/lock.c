/*
 * A Cortex-M has no 64-bit compare-and-swap, so what tasks share is under a critical section.
 * A port with other critical sections defines DEVSDK_OWN_LOCK, and these four functions.
 */
#include "kernel.h"

#if defined(ESP_PLATFORM) && !defined(DEVSDK_OWN_LOCK)

/* Interrupts must take it too: taskENTER_CRITICAL_FROM_ISR would not keep the other core out. */
static portMUX_TYPE spinlock = portMUX_INITIALIZER_UNLOCKED;

void devsdk_lock(void)
{
    portENTER_CRITICAL(&spinlock);
}

void devsdk_unlock(void)
{
    portEXIT_CRITICAL(&spinlock);
}

UBaseType_t devsdk_lock_from_isr(void)
{
    portENTER_CRITICAL_ISR(&spinlock);
    return 0;
}

void devsdk_unlock_from_isr(UBaseType_t saved)
{
    (void)saved;
    portEXIT_CRITICAL_ISR(&spinlock);
}

#elif !defined(DEVSDK_OWN_LOCK)

void devsdk_lock(void)
{
    taskENTER_CRITICAL();
}

void devsdk_unlock(void)
{
    taskEXIT_CRITICAL();
}

UBaseType_t devsdk_lock_from_isr(void)
{
    return taskENTER_CRITICAL_FROM_ISR();
}

void devsdk_unlock_from_isr(UBaseType_t saved)
{
    taskEXIT_CRITICAL_FROM_ISR(saved);
}

#endif
