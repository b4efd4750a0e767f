/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The back end for images in a Ceph cluster. Only the I/O thread may call.
 *
 * Requests wait for as long as the cluster is away. They give -ENOLCK once it
 * has fenced the client, and -EPERM while another keeps the lock.
 */
#ifndef REMOTE_CEPH_CEPH_H
#define REMOTE_CEPH_CEPH_H

#include "remote/remote.h"

/* Each is a client of its own, with a dozen threads. */
#define CEPH_MAX_REMOTES 256

extern const struct remote_ops ceph_remote;

/* Before the first remote. Loads nothing. */
void ceph_start(const u8 store_uuid[16]);

/*
 * For a daemon that is stopping. librbd cannot be interrupted, so in a few
 * seconds everything that still waits for it, or comes later, gets -ESHUTDOWN.
 */
void ceph_stop(struct sched *sched);

/* What to set aside for librbd: an estimate, and 0 until it is first used. */
u64 ceph_memory(void);

/*
 * Before anyone takes a snapshot, remote->settle() is called. The snapshot
 * waits for this, so that writes which were held back can be sent first.
 */
void ceph_settled(struct remote *remote);

/* Gives -EBUSY, for an image that a cache on @host has marked. */
int ceph_refuse_marked(const char *address, const char *host,
		       struct error *error);

/* What the identity in a struct remote_info says. */
struct ceph_identity {
	char fsid[37];
	u64 pool;
	char image[64];
	u64 snap; /* 0 for the image itself */
};

/* Any thread may call. */
bool ceph_identity_parse(const char *text, struct ceph_identity *identity);

#endif
