/* The owner's decisions on commands, from admission to the ending. */
#include "machine.h"

#include "lock.h"

devsdk_time_t devsdk_earlier(devsdk_time_t a, devsdk_time_t b)
{
    return a < b ? a : b;
}

devsdk_time_t devsdk_later(devsdk_time_t a, devsdk_time_t b)
{
    return a > b ? a : b;
}

uint32_t devsdk_divide(uint32_t a, uint32_t b)
{
    uint32_t quotient = 0;
    for (int bit = 31; bit >= 0; bit--) {
        if (a >> bit >= b) {
            a -= b << bit;
            quotient |= UINT32_C(1) << bit;
        }
    }
    return quotient;
}

static bool is_expired(const devsdk_slot_t *slot, devsdk_time_t now)
{
    return now >= slot->deadline;
}

static bool is_cancelled(const devsdk_slot_t *slot)
{
    devsdk_lock();
    const bool cancelled = slot->cancelled;
    devsdk_unlock();
    return cancelled;
}

static devsdk_event_t *emit(devsdk_machine_t *m, const devsdk_slot_t *slot, devsdk_kind_t kind)
{
    devsdk_delivery_t *delivery = &m->outbox->items[m->outbox->count++];
    delivery->receiver = slot->receiver;
    delivery->context = slot->context;
    delivery->event = (devsdk_event_t){
        .ticket = {m->instance, slot->id, slot->generation},
        .kind = kind,
    };
    return &delivery->event;
}

static uint64_t *count_of(devsdk_books_t *books, devsdk_kind_t last)
{
    switch (last) {
    case DEVSDK_EVENT_COMPLETED:
        return &books->completed;
    case DEVSDK_EVENT_TIMED_OUT:
        return &books->timed_out;
    case DEVSDK_EVENT_CANCELLED:
        return &books->cancelled;
    case DEVSDK_EVENT_FAILED:
        return &books->failed;
    default:
        return &books->rejected;
    }
}

/* Needs the lock. */
static void leave_ingress(devsdk_machine_t *m)
{
    m->oldest = (uint8_t)((m->oldest + 1u) % DEVSDK_INGRESS);
    m->pending--;
}

/* Gives a command its last event. Nothing else counts one, or frees a slot that has a ticket. */
static devsdk_event_t *end(devsdk_machine_t *m, devsdk_slot_t *slot, devsdk_kind_t kind,
                           devsdk_status_t cause)
{
    devsdk_event_t *event = emit(m, slot, kind);
    event->cause = cause;
    event->maybe_sent = slot->sent && kind != DEVSDK_EVENT_COMPLETED;
    if (slot->live) {
        devsdk_machine_remember(m, slot->id, kind == DEVSDK_EVENT_COMPLETED);
    }

    devsdk_lock();
    if (!slot->live) {
        leave_ingress(m);
    }
    ++*count_of(&m->books, kind);
    m->free[m->free_count++] = (uint8_t)devsdk_slot_number(slot->id);
    slot->id = 0;
    slot->live = false;
    slot->sent = false;
    devsdk_unlock();
    return event;
}

/* Ends a live command if it was cancelled or is past its deadline, and returns whether it did. */
static bool end_if_over(devsdk_machine_t *m, devsdk_slot_t *slot, devsdk_time_t now)
{
    if (is_cancelled(slot)) {
        end(m, slot, DEVSDK_EVENT_CANCELLED, DEVSDK_ERR_CANCELLED);
    } else if (is_expired(slot, now)) {
        end(m, slot, DEVSDK_EVENT_TIMED_OUT, slot->sent ? DEVSDK_ERR_NO_REPLY : DEVSDK_ERR_EXPIRED);
    } else {
        return false;
    }
    return true;
}

static devsdk_status_t reason_to_reject(const devsdk_machine_t *m, const devsdk_slot_t *slot)
{
    if (!devsdk_machine_is_open(m)) {
        return DEVSDK_ERR_CLOSED;
    }
    if (m->state != DEVSDK_STATE_READY) {
        return m->cause;
    }
    if (slot->generation != m->generation) {
        return DEVSDK_ERR_LINK_DOWN;
    }
    unsigned live = 0;
    for (size_t i = 0; i < DEVSDK_SLOTS; i++) {
        live += m->slots[i].live;
    }
    return live == m->quota ? DEVSDK_ERR_FULL : DEVSDK_OK;
}

static void admit_oldest(devsdk_machine_t *m, devsdk_time_t now)
{
    devsdk_slot_t *slot = &m->slots[m->ingress[m->oldest]];
    const devsdk_status_t rejection = reason_to_reject(m, slot);
    if (rejection != DEVSDK_OK) {
        end(m, slot, DEVSDK_EVENT_REJECTED, rejection);
        return;
    }
    devsdk_lock();
    leave_ingress(m);
    m->books.accepted++;
    slot->live = true;
    devsdk_unlock();

    emit(m, slot, DEVSDK_EVENT_ACCEPTED);
    end_if_over(m, slot, now);
}

void devsdk_machine_admit(devsdk_machine_t *m, devsdk_time_t now)
{
    /* What is queued from here on waits for the next call, which bounds the outbox. */
    devsdk_lock();
    const unsigned pending = m->pending;
    devsdk_unlock();

    for (unsigned i = 0; i < pending; i++) {
        admit_oldest(m, now);
    }
}

/* Returns the live command with the earliest deadline, or NULL. */
static devsdk_slot_t *earliest(devsdk_machine_t *m)
{
    devsdk_slot_t *first = NULL;
    for (size_t i = 0; i < DEVSDK_SLOTS; i++) {
        devsdk_slot_t *slot = &m->slots[i];
        if (slot->live && (first == NULL || slot->deadline < first->deadline)) {
            first = slot;
        }
    }
    return first;
}

void devsdk_machine_sweep(devsdk_machine_t *m, devsdk_time_t now)
{
    for (size_t i = 0; i < DEVSDK_SLOTS; i++) {
        if (m->slots[i].live && is_cancelled(&m->slots[i])) {
            end_if_over(m, &m->slots[i], now);
        }
    }
    devsdk_slot_t *slot = earliest(m);
    while (slot != NULL && end_if_over(m, slot, now)) {
        slot = earliest(m);
    }
}

devsdk_time_t devsdk_machine_next(devsdk_machine_t *m)
{
    const devsdk_slot_t *slot = earliest(m);
    return slot == NULL ? DEVSDK_NEVER : slot->deadline;
}

devsdk_slot_t *devsdk_machine_find(devsdk_machine_t *m, uint64_t id)
{
    const size_t number = devsdk_slot_number(id);
    if (number >= DEVSDK_SLOTS) {
        return NULL;
    }
    devsdk_slot_t *slot = &m->slots[number];
    return slot->live && slot->id == id ? slot : NULL;
}

bool devsdk_machine_wanted(const devsdk_slot_t *slot, devsdk_time_t now)
{
    return slot->live && !is_cancelled(slot) && !is_expired(slot, now);
}

devsdk_event_t *devsdk_machine_complete(devsdk_machine_t *m, uint64_t id, const uint8_t *reply,
                                        size_t size, devsdk_time_t now)
{
    devsdk_slot_t *slot = devsdk_machine_find(m, id);
    if (slot == NULL || end_if_over(m, slot, now)) {
        return NULL;
    }
    devsdk_event_t *event = end(m, slot, DEVSDK_EVENT_COMPLETED, DEVSDK_OK);
    event->payload = reply;
    event->size = size;
    return event;
}

void devsdk_machine_give_up(devsdk_machine_t *m, uint64_t id, devsdk_status_t cause)
{
    devsdk_slot_t *slot = devsdk_machine_find(m, id);
    if (slot != NULL) {
        end(m, slot, cause == DEVSDK_ERR_NO_REPLY ? DEVSDK_EVENT_TIMED_OUT : DEVSDK_EVENT_FAILED,
            cause);
    }
}

void devsdk_machine_end_all(devsdk_machine_t *m, devsdk_kind_t kind, devsdk_status_t cause)
{
    for (devsdk_slot_t *slot = earliest(m); slot != NULL; slot = earliest(m)) {
        end(m, slot, kind, cause);
    }
}
