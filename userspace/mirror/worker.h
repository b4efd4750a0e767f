/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A worker is a process that makes one visit to a peer for one image: see
 * cli/mirror/visit.c. So whatever a peer or librbd does, the daemon never waits
 * for it, and can end it. Only the I/O thread may call.
 *
 * It is the urbd next to this program, with WORKER_FLAG, the image's spec, the
 * peer's UUID and perhaps WORKER_SNAPSHOT. Its standard output is a socket for
 * packets of JSON. Those with "percent" are progress; the last has "errno" and
 * "message". Any may have "bytes", which counts up.
 */
#ifndef MIRROR_WORKER_H
#define MIRROR_WORKER_H

#include "base/json.h"
#include "base/loop.h"

#define WORKER_FLAG "--mirror-visit"
#define WORKER_SNAPSHOT "snapshot" /* it has a primary peer take one first */

struct worker;

struct worker_job {
	const char *run_dir, *spec, *peer;
	bool snapshot;
	/* Lends each packet. */
	void (*heard)(void *arg, json_object *packet);
	/*
	 * The worker and all that it started are gone, and it is freed. @err is
	 * -ETIME if it gave up on the peer by SIGALRM.
	 */
	void (*ended)(void *arg, int err, const char *why);
	void *arg;
};

/* Copies @job and its texts. */
struct worker *worker_start(struct loop *loop, const struct worker_job *job);
/* Hastens ended(). */
void worker_kill(struct worker *worker);

#endif
