/* SPDX-License-Identifier: GPL-2.0 */
/* One open store of an array, and the way to have its thread do something. */
#ifndef ARRAY_MEMBER_H
#define ARRAY_MEMBER_H

#include "array/record.h"

struct trip;

typedef void trip_fn(struct trip *trip);

/* A call to a member. Those from the I/O thread start in order. */
struct trip {
	struct member *member;
	void *data;
	int err;

	/* Private. */
	trip_fn *work, *done;
	struct task task;
	bool sending;
	struct store_stats stats;
};

struct member {
	struct array_host *host;
	struct berth *berth; /* NULL on the I/O thread */
	struct sched *sched;
	char *path;
	u32 busy; /* trips and requests that are out */
	bool behind; /* its catalog missed a commit */
	u64 writes, flushed; /* how many have completed, and are durable */
	struct store_stats stats;
	struct trip refresh;

	/* What it held when it was opened. */
	struct roll roll; /* lists nobody if there was none */
	u32 nr_records; /* of the images, counted up to 2 */
	u64 last_layer;

	/* Only for its own thread. */
	struct dev *dev;
	struct store *store;
	struct trip *merge;
};

/* Runs @work on the member's thread and, after trip_end(), @done here. */
void trip_send(struct trip *trip, struct member *member, trip_fn *work,
	       trip_fn *done);
/* @arg is the trip, so this can be a store_done_fn. */
void trip_end(void *arg, int err);
/* As @done, for a trip that starts an allocation. */
void trip_free(struct trip *trip);

/* Trips that need no data. */
void trip_nothing(struct trip *trip);
void trip_settle(struct trip *trip);
/* The data of these is a struct layer_scan, and a transaction to copy. */
void trip_scan(struct trip *trip);
void trip_commit(struct trip *trip);

typedef void member_opened_fn(void *arg, int err, struct member *member);

/* @error must last until @opened, which gets NULL on failure. */
void member_open(struct array_host *host, const char *path, bool own_thread,
		 struct error *error, member_opened_fn *opened, void *arg);
/* Waits until it is not busy, then closes and frees it. */
void member_close(struct member *member, store_done_fn *done, void *arg);

const struct store_stats *member_stats(struct member *member);
/* Has the figures of one on another thread brought up to date soon. */
void member_refresh(struct member *member);

#endif
