/* SPDX-License-Identifier: GPL-2.0 */
/* Threads that only do what blocks. Any thread may call. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

/* It has a small stack, and takes no signals. Gives 0 or a negative errno. */
int thread_start(pthread_t *id, const char *name, void *(*run)(void *arg),
		 void *arg);

/*
 * For a thread that computes at length: it keeps its share of the CPU, but does
 * not take that from an I/O thread or a client the moment it wakes.
 */
void thread_stand_back(void);

#endif
