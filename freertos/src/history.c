/* The latest endings, and the names that they give to replies that end nothing. */
#include "lock.h"
#include "machine.h"

/* An entry of the history is an id, with this bit if its command completed. */
#define COMPLETED_BIT (UINT64_C(1) << 63)

void devsdk_machine_remember(devsdk_machine_t *m, uint64_t id, bool completed)
{
    m->history[m->history_next] = completed ? id | COMPLETED_BIT : id;
    m->history_next = (uint16_t)((m->history_next + 1u) % DEVSDK_HISTORY);
}

/* Returns the count to which a stray reply of this generation belongs. */
static uint32_t *recall(devsdk_machine_t *m, uint64_t id)
{
    for (size_t i = 0; i < DEVSDK_HISTORY && id != 0; i++) {
        if ((m->history[i] & ~COMPLETED_BIT) == id) {
            return (m->history[i] & COMPLETED_BIT) != 0 ? &m->strays.duplicate : &m->strays.late;
        }
    }
    return &m->strays.unknown;
}

static void count(uint32_t *strays)
{
    devsdk_lock();
    ++*strays;
    devsdk_unlock();
}

void devsdk_machine_stray(devsdk_machine_t *m, uint64_t id)
{
    const bool stale = id != 0 && id >> DEVSDK_SLOT_BITS <= m->old_serials;
    count(stale ? &m->strays.stale : recall(m, id));
}

static bool is_current(const devsdk_machine_t *m, const devsdk_ticket_t *ticket)
{
    return ticket->instance == m->instance && ticket->generation == m->generation;
}

void devsdk_machine_stray_ticket(devsdk_machine_t *m, const devsdk_ticket_t *ticket)
{
    const bool names_none = ticket->instance == 0 && ticket->generation == 0 && ticket->id == 0;
    count(names_none || is_current(m, ticket) ? recall(m, ticket->id) : &m->strays.stale);
}

void devsdk_machine_reply(devsdk_machine_t *m, const devsdk_ticket_t *ticket, const uint8_t *reply,
                          size_t size, devsdk_time_t now)
{
    /* Every live command is of the present generation. */
    if (!is_current(m, ticket) ||
        devsdk_machine_complete(m, ticket->id, reply, size, now) == NULL) {
        devsdk_machine_stray_ticket(m, ticket);
    }
}
