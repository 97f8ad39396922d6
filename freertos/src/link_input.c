/* The bytes that have arrived and are not yet decoded. */
#include <string.h>

#include "link.h"

uint8_t *devsdk_link_room(devsdk_link_t *link, size_t *size)
{
    devsdk_input_t *in = &link->input;
    if (in->start > 0) {
        in->end = (uint16_t)devsdk_link_pending(link);
        memmove(link->received, &link->received[in->start], in->end);
        in->start = 0;
    }
    *size = sizeof link->received - in->end;
    return &link->received[in->end];
}

void devsdk_link_received(devsdk_link_t *link, size_t size, devsdk_time_t arrived)
{
    link->input.end = (uint16_t)(link->input.end + size);
    link->input.last_at = arrived;
    link->input.paused = false;
    link->idle_at = devsdk_later(link->idle_at, arrived + link->gap);
}

void devsdk_link_decode(devsdk_link_t *link)
{
    devsdk_input_t *in = &link->input;
    size_t used = 1;
    link->quiet_at = 0;
    while (used > 0 && in->start < in->end && link->turn->unsolicited == NULL) {
        used = link->protocol->decode(link, &link->received[in->start], devsdk_link_pending(link));
        in->start = (uint16_t)(in->start + used);
        in->position += (uint32_t)used;
    }
}

devsdk_time_t devsdk_link_pause_at(const devsdk_link_t *link)
{
    return link->input.paused ? DEVSDK_NEVER : link->input.last_at + link->pause;
}

size_t devsdk_link_wanted(const devsdk_link_t *link)
{
    if (link->input.paused) {
        return 1; /* the first byte after a pause starts the timer for the next one */
    }
    const size_t pending = devsdk_link_pending(link);
    return (pending < link->shortest ? link->shortest : link->input.needed) - pending;
}
