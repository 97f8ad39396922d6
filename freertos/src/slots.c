/* The half of the machine that any task may use. */
#include <string.h>

#include "lock.h"
#include "machine.h"

/* Needs the lock. */
static devsdk_status_t reason_to_refuse(const devsdk_machine_t *m)
{
    if (!m->open) {
        return DEVSDK_ERR_CLOSED;
    }
    if (m->books.queued == DEVSDK_LAST_SERIAL) {
        return DEVSDK_ERR_EXHAUSTED;
    }
    return m->pending + m->filling == DEVSDK_INGRESS ? DEVSDK_ERR_FULL : DEVSDK_OK;
}

/* Takes a free slot, and with it a place in the ingress. */
static devsdk_status_t claim(devsdk_machine_t *m, uint8_t *number)
{
    devsdk_lock();
    const devsdk_status_t status = reason_to_refuse(m);
    if (status == DEVSDK_OK) {
        m->filling++;
        *number = m->free[--m->free_count];
    }
    devsdk_unlock();
    return status;
}

static void fill(devsdk_slot_t *slot, const devsdk_command_t *command, devsdk_time_t deadline)
{
    slot->deadline = deadline;
    slot->receiver = command->receiver;
    slot->context = command->context;
    slot->reply_timeout = command->reply_timeout_ms * DEVSDK_MS;
    slot->size = (uint16_t)command->size;
    slot->unit = command->unit;
    slot->no_reply = command->no_reply;
    slot->urgent = command->urgent;
    if (command->size > 0) {
        memcpy(slot->payload, command->payload, command->size);
    }
}

/* Gives a filled slot its ticket, or frees it if the ingress has closed meanwhile. The ticket comes
 * last so that a submitter that is preempted while it copies holds up no other. */
static devsdk_status_t publish(devsdk_machine_t *m, uint8_t number, devsdk_ticket_t *ticket)
{
    devsdk_slot_t *slot = &m->slots[number];

    devsdk_lock();
    m->filling--;
    const devsdk_status_t status = reason_to_refuse(m);
    if (status == DEVSDK_OK) {
        slot->id = ++m->books.queued << DEVSDK_SLOT_BITS | number;
        slot->generation = m->generation;
        slot->cancelled = false;
        m->ingress[((unsigned)m->oldest + m->pending++) % DEVSDK_INGRESS] = number;
        *ticket = (devsdk_ticket_t){m->instance, slot->id, slot->generation};
    } else {
        m->free[m->free_count++] = number;
    }
    devsdk_unlock();
    return status;
}

devsdk_status_t devsdk_machine_submit(devsdk_machine_t *m, const devsdk_command_t *command,
                                      devsdk_time_t deadline, devsdk_ticket_t *ticket)
{
    if (command->size > DEVSDK_MAX_PAYLOAD) {
        return DEVSDK_ERR_TOO_LONG;
    }
    uint8_t number = 0;
    const devsdk_status_t status = claim(m, &number);
    if (status != DEVSDK_OK) {
        return status;
    }
    fill(&m->slots[number], command, deadline);
    return publish(m, number, ticket);
}

bool devsdk_machine_cancel(devsdk_machine_t *m, const devsdk_ticket_t *ticket)
{
    const size_t number = devsdk_slot_number(ticket->id);
    if (ticket->instance != m->instance || ticket->id == 0 || number >= DEVSDK_SLOTS) {
        return false;
    }
    devsdk_slot_t *slot = &m->slots[number];

    /* No id is used twice, so an old ticket cannot match a newer command. */
    devsdk_lock();
    const bool marked = slot->id == ticket->id && !slot->cancelled;
    if (marked) {
        slot->cancelled = true;
    }
    devsdk_unlock();
    return marked;
}

void devsdk_machine_close_ingress(devsdk_machine_t *m)
{
    devsdk_lock();
    m->open = false;
    devsdk_unlock();
}

bool devsdk_machine_is_open(const devsdk_machine_t *m)
{
    devsdk_lock();
    const bool open = m->open;
    devsdk_unlock();
    return open;
}

void devsdk_machine_snapshot(const devsdk_machine_t *m, devsdk_snapshot_t *snapshot)
{
    unsigned live = 0;

    devsdk_lock();
    for (size_t i = 0; i < DEVSDK_SLOTS; i++) {
        live += m->slots[i].live;
    }
    snapshot->books = m->books;
    snapshot->books.pending = m->pending;
    snapshot->books.live = live;
    snapshot->strays = m->strays;
    snapshot->generation = m->generation;
    snapshot->state = m->state;
    devsdk_unlock();
}

bool devsdk_books_balance(const devsdk_books_t *books)
{
    const uint64_t ended = books->completed + books->timed_out + books->cancelled + books->failed;
    return books->queued == books->accepted + books->rejected + books->pending &&
           books->accepted == ended + books->live;
}
