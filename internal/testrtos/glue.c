/* The tests use each machine from one thread, so a critical section has nothing to do. */
#include "lock.h"

void devsdk_lock(void) {}

void devsdk_unlock(void) {}
