/* Which command is written next, and when. */
#include "link.h"

static bool goes_before(const devsdk_slot_t *a, const devsdk_slot_t *b)
{
    return a->urgent != b->urgent ? a->urgent : a->id < b->id;
}

/* Returns the oldest command whose unit may be sent to, urgent ones first, or NULL. */
static devsdk_slot_t *next_command(devsdk_link_t *link, devsdk_time_t now)
{
    if (link->in_flight >= link->window || !devsdk_machine_is_open(&link->machine)) {
        return NULL;
    }
    const devsdk_ordering_t *ordering = link->protocol->ordering;
    devsdk_slot_t *next = NULL;
    for (size_t i = 0; i < DEVSDK_SLOTS; i++) {
        devsdk_slot_t *slot = &link->machine.slots[i];
        if (devsdk_machine_wanted(slot, now) && !slot->sent &&
            (next == NULL || goes_before(slot, next)) &&
            (ordering == NULL || ordering->may_send(link, slot->unit))) {
            next = slot;
        }
    }
    return next;
}

static devsdk_time_t not_before(const devsdk_link_t *link)
{
    return devsdk_later(link->idle_at, link->quiet_at);
}

devsdk_time_t devsdk_link_send_at(devsdk_link_t *link)
{
    /* A command that is past its deadline needs a turn anyway. */
    return next_command(link, 0) == NULL ? DEVSDK_NEVER : not_before(link);
}

size_t devsdk_link_encode(devsdk_link_t *link, devsdk_time_t now)
{
    link->now = now;
    link->writing = now < not_before(link) ? NULL : next_command(link, now);
    return link->writing == NULL ? 0 : link->protocol->encode(link, link->writing);
}

/* Returns when the newest flight will have left. Replies prove that earlier bytes have left, on a
 * fast line sooner than the baud rate says, so only the window's can still be waiting. */
static devsdk_time_t leaves_at(const devsdk_link_t *link, size_t size)
{
    uint32_t in_window = 0;
    for (size_t i = 0; i < link->in_flight; i++) {
        in_window += link->flights[i].size;
    }
    const devsdk_duration_t own_time = (uint32_t)size * link->char_time;
    return devsdk_earlier(devsdk_later(link->line_free, link->now) + own_time,
                          link->now + (devsdk_time_t)in_window * link->char_time);
}

/* Puts a written request in the window, and starts its reply timeout. */
static void launch(devsdk_link_t *link, devsdk_slot_t *slot, size_t size, devsdk_time_t ended)
{
    devsdk_flight_t *flight = &link->flights[link->in_flight++];
    flight->id = slot->id;
    flight->timeout = slot->no_reply ? 0 : slot->reply_timeout;
    flight->size = (uint16_t)size;
    flight->no_reply = slot->no_reply;
    flight->size_known = false;
    slot->sent = !link->fencing;
    link->line_free = devsdk_later(leaves_at(link, size), ended);
    if (link->protocol->ordering != NULL && !slot->no_reply) {
        link->protocol->ordering->expect(link, flight);
    }
    flight->due = link->line_free + flight->timeout;
    flight->check_at = flight->due;
}

void devsdk_link_wrote(devsdk_link_t *link, size_t size, size_t taken, devsdk_time_t ended)
{
    /* The device may answer even part of a request, so that takes its place in the window too. */
    if (taken > 0) {
        launch(link, link->writing, size, ended);
    }
    if (taken < size) {
        devsdk_machine_give_up(&link->machine, link->writing->id, DEVSDK_ERR_SHORT_WRITE);
    }
}
