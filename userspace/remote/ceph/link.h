/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What joins a remote, on the I/O thread, to the threads that run its session.
 * Those touch only what the link owns and never a caller's memory, so the I/O
 * thread can let go of them at any time.
 */
#ifndef REMOTE_CEPH_LINK_H
#define REMOTE_CEPH_LINK_H

#include <pthread.h>

#include "remote/ceph/session.h"

struct link {
	/* The I/O thread's. */
	struct remote *remote;
	struct list member;
	struct remote_call *call; /* under way */
	struct list requests;
	bool complained;

	/* These never change. */
	struct sched *sched;
	pthread_t thread;
	bool settles;

	/* Under the gate, which all links share. */
	pthread_cond_t wake;
	u32 chores; /* for its thread */
	u32 news; /* for @tell */
	struct task tell;
	struct remote_info info;
	u64 least; /* size since the last was told */
	/* librbd waits for an answer, and cannot close without. */
	bool settling;
	bool closing;

	/*
	 * Its thread's, but for the image's handle and while it has no order.
	 */
	struct session session;
	struct remote_call order;
	struct error error;
	int err;
	uint64_t update_watch, quiesce_watch;
};

/* Whether the daemon has given up waiting for librbd. */
bool links_let_go(void);
/* Any thread may call. After the letting go it does nothing. */
void link_post(const struct link *link, struct task *task);

/* io.c */

void ceph_submit(struct remote *remote, struct remote_io *io);
/* The most data that requests have had in flight, and so copied, at once. */
u64 link_peak_bytes(void);
/* Ends those in flight with -ESHUTDOWN. */
void link_abandon_requests(struct link *link);

#endif
