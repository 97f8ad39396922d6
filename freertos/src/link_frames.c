/* The frame protocol on a link. A reply names its ticket, so nothing needs to be counted. */
#include "link.h"

#define PAUSE (100 * DEVSDK_MS)
#define PAUSE_CHARS 4

static bool configure(devsdk_link_t *link, const devsdk_config_t *config)
{
    link->shortest = DEVSDK_FRAME_OVERHEAD;
    link->pause = PAUSE + PAUSE_CHARS * link->char_time;
    link->window = config->window != 0 && config->window < DEVSDK_QUOTA ? config->window
                                                                        : DEVSDK_QUOTA;
    return true;
}

/* cppcheck-suppress constParameterCallback ; the other protocol's check changes the command */
static bool check(devsdk_command_t *command)
{
    return command->unit == 0;
}

static size_t encode(devsdk_link_t *link, const devsdk_slot_t *slot)
{
    const devsdk_frame_t frame = {
        .ticket = {link->machine.instance, slot->id, slot->generation},
        .payload = slot->payload,
        .size = slot->size,
        .flags = slot->no_reply ? DEVSDK_FRAME_NO_REPLY : 0,
    };
    return devsdk_frame_encode(link->turn->bytes, sizeof link->turn->bytes, &frame);
}

static devsdk_flight_t *flight_of(devsdk_link_t *link, const devsdk_ticket_t *ticket)
{
    const devsdk_machine_t *m = &link->machine;
    if (ticket->instance != m->instance || ticket->generation != m->generation) {
        return NULL;
    }
    for (size_t i = 0; i < link->in_flight; i++) {
        if (link->flights[i].id == ticket->id && !link->flights[i].no_reply) {
            return &link->flights[i];
        }
    }
    return NULL;
}

static void take_reply(devsdk_link_t *link, const devsdk_frame_t *frame)
{
    devsdk_flight_t *flight = flight_of(link, &frame->ticket);
    if (flight == NULL) {
        devsdk_machine_stray_ticket(&link->machine, &frame->ticket);
        return;
    }
    devsdk_link_retire(link, flight);
    devsdk_machine_reply(&link->machine, &frame->ticket, frame->payload, frame->size, link->now);
}

static size_t decode(devsdk_link_t *link, const uint8_t *in, size_t size)
{
    devsdk_frame_t frame;
    const size_t used =
        devsdk_frame_decode(in, size, sizeof link->received, link->input.paused, &frame);
    link->input.needed = (uint16_t)(frame.size + DEVSDK_FRAME_OVERHEAD);
    if (frame.payload == NULL) {
        link->noise += (uint32_t)used;
    } else if (frame.flags == 0) {
        take_reply(link, &frame);
    } else if (frame.flags != DEVSDK_FRAME_NO_REPLY) { /* which is only our own echo */
        link->turn->unsolicited = frame.payload;
        link->turn->unsolicited_size = frame.size;
    }
    return used;
}

const devsdk_protocol_t devsdk_frames = {
    .configure = configure,
    .check = check,
    .encode = encode,
    .decode = decode,
};
