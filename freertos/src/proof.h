/*
 * Proves which request a Modbus RTU reply answers. It is a small counterpart of the Go package
 * linux/internal/link/replies, and a test holds the two to the same decisions.
 *
 * A unit is assumed to answer in the order in which it was asked, and to answer a request at most
 * once. Its account lists the requests that may still be answered, and time removes none. A reply
 * strikes out the earliest that it fits, and all before that. A reply that fits nothing in the
 * list, and fits the request on the wire, is therefore proved.
 *
 * A command is blocked while its reply would fit something in the list. A fence goes first: a
 * harmless request whose reply looks different, and so strikes out the command's look-alikes.
 *
 * A unit that ignores fences looks absent, so a blocked command is let through now and then. When
 * the unit replies and no fence is left to try, the rule of time applies: the account rests until
 * the unit has been quiet, and then forgives the list. That is the only step that can be wrong, and
 * it is never taken for a unit that has answered fences of two shapes.
 */
#ifndef DEVSDK_PROOF_H
#define DEVSDK_PROOF_H

#include "link.h"

/* Returns whether what begins the pending input could answer the unit's latest request. */
bool devsdk_proof_accepts(const devsdk_link_t *link, const devsdk_account_t *a);

/* Takes a good frame from the start of the pending input. a is its unit's account. */
void devsdk_proof_reply(devsdk_link_t *link, devsdk_account_t *a, const uint8_t *pdu, size_t size);

/* Ends the wait for the request on the wire, at its reply timeout. */
void devsdk_proof_time_out(devsdk_link_t *link);

/* Starts a rest, or counts its quiet afresh from a->heard_at. */
void devsdk_proof_rest(devsdk_account_t *a);

/* Ends an incident: the unit owes nothing, and may be sent to. */
void devsdk_proof_settle(devsdk_account_t *a);

#endif
