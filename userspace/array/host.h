/* SPDX-License-Identifier: GPL-2.0 */
/* What an array needs from its program: threads and devices. */
#ifndef ARRAY_HOST_H
#define ARRAY_HOST_H

#include "store/store.h"

/* A thread for one store. Tasks arrive in the order in which they were sent. */
struct berth {
	struct sched *sched;
	/* From the I/O thread to this one, and back. */
	void (*send)(struct berth *berth, struct task *task);
	void (*reply)(struct berth *berth, struct task *task);
};

struct array_host {
	struct sched *sched; /* the I/O thread's */
	struct store_config config; /* the stores share its memory */

	/* Waits for the I/O thread's next events, and handles them. */
	void (*turn)(struct array_host *host);
	int (*hire)(struct array_host *host, struct berth **out,
		    struct error *error);
	void (*dismiss)(struct berth *berth);
	/* On the store's thread, which without a @berth is the I/O thread. */
	int (*open)(struct array_host *host, struct berth *berth,
		    const char *path, struct dev **out, struct error *error);
	void (*close)(struct dev *dev);
};

#endif
