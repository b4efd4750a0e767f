/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A simulated Ceph cluster with room for one image, whatever its address. A
 * test makes its two functions those of ceph_remote. What it has answered is
 * durable, and it answers nothing more once the daemon's device is frozen.
 */
#ifndef TESTS_SUPPORT_CLUSTER_H
#define TESTS_SUPPORT_CLUSTER_H

#include "remote/remote.h"
#include "tests/sim/sim.h"

/* Starts anew, with no image. None may be larger than @room. */
void cluster_start(struct sim *sim, struct dev *daemon, u64 room);
void cluster_stop(void);
/* Freezes that device at the @count'th message from now; 0 calls that off. */
void cluster_freeze_after(u64 count);

/* Replaces the image by one of the full size, with no snapshots. */
void cluster_fill(const u8 *data);
void cluster_snapshot(const char *name);
/* Those of the head for NULL. Gives NULL if there are none. */
u8 *cluster_bytes(const char *snap);
u32 cluster_snapshots(void);

int cluster_call(struct remote *remote, struct remote_call *call);
void cluster_submit(struct remote *remote, struct remote_io *io);

#endif
