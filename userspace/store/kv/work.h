/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Queues for RocksDB's background work. Each runs one item at a time, in order:
 * on a thread of its own or, without one, inside work_wait(). Any thread may
 * call.
 */
#ifndef STORE_KV_WORK_H
#define STORE_KV_WORK_H

#include "base/base.h"

struct work_queue;

struct work {
	void (*run)(void *arg);
	void (*cancel)(void *arg); /* may be NULL */
	void *arg;
	const void *tag;
};

int work_queue_create(bool threaded, struct work_queue **out);
/* Runs what is left first. */
void work_queue_destroy(struct work_queue *queue);

void work_add(struct work_queue *queue, struct work work);
/* Cancels the waiting items that have @tag, and counts them. */
int work_cancel(struct work_queue *queue, const void *tag);
/* Returns once an item has ended, or with false if nothing waits or runs. */
bool work_wait_one(struct work_queue *queue);
/* Returns once nothing waits or runs. */
void work_wait(struct work_queue *queue);

#endif
