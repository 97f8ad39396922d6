/* Decides which command a Modbus RTU reply belongs to, by what its unit owes. */
#ifndef DEVSDK_DOUBT_H
#define DEVSDK_DOUBT_H

#include "link.h"

/* Returns whether what begins the pending input could answer the unit's latest request. */
bool devsdk_doubt_accepts(const devsdk_link_t *link, const devsdk_account_t *a);

/* Takes a good frame from the start of the pending input. */
void devsdk_doubt_reply(devsdk_link_t *link, uint8_t unit, const uint8_t *pdu, size_t size,
                        devsdk_time_t now);

/* Ends the unit's latest command at its reply timeout, and holds the unit. */
void devsdk_doubt_time_out(devsdk_link_t *link, devsdk_account_t *a, devsdk_time_t now);

/* Follows a wait in which no further reply came. It may use the turn's bytes. */
void devsdk_doubt_end_confirmation(devsdk_link_t *link, devsdk_account_t *a, devsdk_time_t now);

#endif
