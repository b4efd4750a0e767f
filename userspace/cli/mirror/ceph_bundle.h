/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Several short writes to one object of an image in Ceph, as one request of
 * librados. librbd would make a request of each, and the OSD a transaction.
 *
 * This goes past librbd. So a bundle may start only while the image's handle
 * has the lock, and once a write to that object through the handle has
 * succeeded: that one has marked the object map, and copied a parent's data.
 */
#ifndef CLI_MIRROR_CEPH_BUNDLE_H
#define CLI_MIRROR_CEPH_BUNDLE_H

#include "remote/ceph/session.h"

struct bundler {
	rados_ioctx_t pool; /* NULL if the image cannot have bundles */
	struct urbd_layout layout;
	char prefix[128]; /* of its objects' names */
};

struct bundle {
	u64 object;
	u32 count;
	rados_write_op_t op; /* or NULL while it is empty */
};

/* It blocks, and holds good until the image's snapshots next change. */
void bundler_open(struct bundler *bundler, const struct session *session);
void bundler_close(struct bundler *bundler);

/* An empty one, for the object that has the image's byte at @offset. */
struct bundle bundle_at(const struct bundler *bundler, u64 offset);
/* Copies @data, or gives false if that write does not belong in @bundle. */
bool bundle_add(const struct bundler *bundler, struct bundle *bundle,
		u64 offset, u64 length, const void *data);
/* Each of these empties it. Pass *@out, after success, to bundle_wait(). */
int bundle_start(const struct bundler *bundler, struct bundle *bundle,
		 rados_completion_t *out);
void bundle_drop(struct bundle *bundle);
int bundle_wait(rados_completion_t completion);

#endif
