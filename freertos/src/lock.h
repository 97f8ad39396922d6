/*
 * All that the core asks of its surroundings: a short critical section. The runtime supplies it.
 * Sections do not nest, and none copies a payload or calls out.
 */
#ifndef DEVSDK_LOCK_H
#define DEVSDK_LOCK_H

void devsdk_lock(void);
void devsdk_unlock(void);

#endif
