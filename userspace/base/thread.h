/* SPDX-License-Identifier: GPL-2.0 */
/* Starting a thread that only does what blocks. Any thread may call. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

/* It has a small stack, and takes no signals. Gives 0 or a negative errno. */
int thread_start(pthread_t *id, const char *name, void *(*run)(void *arg),
		 void *arg);

#endif
