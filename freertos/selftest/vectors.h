#ifndef DEVSDK_VECTORS_H
#define DEVSDK_VECTORS_H

/* Runs vectors_data.h on the core, and returns the line of the first step that fails, or 0. */
unsigned devsdk_run_vectors(void);

#endif
