/* SPDX-License-Identifier: GPL-2.0 */
/* NBD connections, from first byte to close. Only the I/O thread may call. */
#ifndef FRONT_NBD_CONNECTION_H
#define FRONT_NBD_CONNECTION_H

#include "front/front.h"
#include "front/nbd/buffers.h"
#include "front/nbd/command.h"

#define NBD_MAX_CONNECTIONS 512
/* For each step of a handshake, and for reading the last replies. */
#define NBD_CLIENT_TIME (10 * SEC)

struct connection;

/* What requests borrow. */
struct supplies {
	struct buffers buffers;
	struct spare_pieces spares;
};

/* What all connections share. */
struct connections {
	/* Private. */
	struct loop *loop;
	struct catalog *catalog;
	u64 memory_target;
	/* By image_is_remote(): a lost cluster keeps only its own. Or NULL. */
	struct supplies *supplies[2];
	struct dirty_queue dirty;
	struct list all; /* oldest first */
	u32 nr_clients; /* accepted, and not dropped */
	u32 nr_wide;
	bool warned_full;
	bool stopping;
};

void connections_init(struct connections *set, const struct front_env *env);

/*
 * Finishes the requests that clients have sent, and closes. Call after each
 * turn of the loop until it gives true, which means that @set is destroyed.
 */
bool connections_stop(struct connections *set);

/* Takes over @fd, a new client of nbd.sock. */
void connection_accept(struct connections *set, int fd);

/* A connection without a handshake, to an image that its owner has open. */
struct attachment {
	struct opener *opener;
	/* @disconnected tells whether the client asked for it. */
	void (*closed)(struct attachment *attachment, bool disconnected);
	struct connection *connection; /* NULL before and after */
};

/* Takes over @fd. */
void connection_attach(struct connections *set, int fd,
		       struct attachment *attachment);

#endif
