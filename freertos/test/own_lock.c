/* What a port supplies for an unknown kernel whose critical sections take a lock. */
#include "kernel.h"

#ifdef DEVSDK_OWN_LOCK

static portMUX_TYPE lock = portMUX_INITIALIZER_UNLOCKED;

void devsdk_lock(void)
{
    portENTER_CRITICAL(&lock);
}

void devsdk_unlock(void)
{
    portEXIT_CRITICAL(&lock);
}

UBaseType_t devsdk_lock_from_isr(void)
{
    portENTER_CRITICAL_ISR(&lock);
    return 0;
}

void devsdk_unlock_from_isr(UBaseType_t saved)
{
    (void)saved;
    portEXIT_CRITICAL_ISR(&lock);
}

#endif
