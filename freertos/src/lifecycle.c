/* A device's states, from starting to closed. */
#include <string.h>

#include "lock.h"
#include "machine.h"

static void enter(devsdk_machine_t *m, devsdk_state_t state)
{
    devsdk_lock();
    m->state = state;
    devsdk_unlock();
}

void devsdk_machine_init(devsdk_machine_t *m, uint64_t instance, uint8_t quota)
{
    memset(m, 0, sizeof *m);
    m->instance = instance;
    m->quota = quota;
    m->generation = 1;
    m->state = DEVSDK_STATE_STARTING;
    m->cause = DEVSDK_ERR_LINK_DOWN;
    for (size_t i = DEVSDK_SLOTS; i > 0; i--) {
        m->free[m->free_count++] = (uint8_t)(i - 1);
    }
    m->open = true;
}

void devsdk_machine_up(devsdk_machine_t *m)
{
    if (m->state == DEVSDK_STATE_STARTING) {
        enter(m, DEVSDK_STATE_READY);
    }
}

void devsdk_machine_down(devsdk_machine_t *m)
{
    if (m->state == DEVSDK_STATE_STARTING || m->state == DEVSDK_STATE_READY) {
        enter(m, DEVSDK_STATE_FAILED);
        devsdk_machine_end_all(m, DEVSDK_EVENT_FAILED, DEVSDK_ERR_LINK_DOWN);
    }
}

devsdk_status_t devsdk_machine_restart(devsdk_machine_t *m)
{
    if (m->state != DEVSDK_STATE_FAILED) {
        return DEVSDK_OK;
    }
    if (m->generation == UINT32_MAX) {
        m->cause = DEVSDK_ERR_EXHAUSTED;
        return DEVSDK_ERR_EXHAUSTED;
    }
    devsdk_lock();
    m->old_serials = m->books.queued;
    m->generation++;
    m->state = DEVSDK_STATE_STARTING;
    devsdk_unlock();
    return DEVSDK_OK;
}

void devsdk_machine_stop(devsdk_machine_t *m)
{
    devsdk_machine_close_ingress(m);
    if (m->state != DEVSDK_STATE_CLOSED) {
        enter(m, DEVSDK_STATE_STOPPING);
        devsdk_machine_end_all(m, DEVSDK_EVENT_CANCELLED, DEVSDK_ERR_CLOSED);
    }
}

void devsdk_machine_finish(devsdk_machine_t *m)
{
    devsdk_lock();
    if (m->state == DEVSDK_STATE_STOPPING && m->pending == 0 && m->filling == 0) {
        m->state = DEVSDK_STATE_CLOSED;
    }
    devsdk_unlock();
}
