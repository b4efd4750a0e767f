/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A connection after its handshake: it takes requests from the channel, runs
 * them and sends their replies. Only the I/O thread may call.
 */
#ifndef FRONT_NBD_TRANSMISSION_H
#define FRONT_NBD_TRANSMISSION_H

#include "front/nbd/buffers.h"
#include "front/nbd/channel.h"
#include "front/nbd/command.h"

/* For each connection, from header to reply. More wait in the socket. */
#define NBD_MAX_REQUESTS 64

enum intake {
	INTAKE_HEADER,
	INTAKE_LOCK, /* waiting for its last holder to leave */
	INTAKE_BUFFER, /* waiting for one */
	INTAKE_DATA,
	INTAKE_SKIP, /* the data of a refused write */
	INTAKE_CLOSED,
};

/* The connection owns it and what it points to, and fills the first part. */
struct transmission {
	struct channel *channel;
	struct account *account;
	struct spare_pieces *spares;
	struct opener *opener;
	struct sched *sched;
	/* Is deferred when transmission_advance() has work. */
	struct task *advance;
	struct nbd_session session;
	struct dirty_origins origins;

	enum intake intake;
	bool disconnected; /* by the client's request */
	/* A request must go unanswered, so that it is sent again. */
	bool cut_off;
	u32 nr_requests;

	/* Private. */
	struct exchange *incoming;
	bool after_write; /* the last request was one */
	struct task lock_retry;
	struct iovec missing; /* of the incoming write's data */
	struct list replies;
	size_t sent; /* of the first reply */
	struct list idle;
};

void transmission_start(struct transmission *transmission);
/* The intake is closed, and no request is left. */
void transmission_end(struct transmission *transmission);

/* Does all that can be done without waiting. */
void transmission_advance(struct transmission *transmission);

/* Whether a buffer is in use only because the client is slow. */
bool transmission_waits_for_client(const struct transmission *transmission);

/* Starts no further request. The channel is not receiving. */
void transmission_close_intake(struct transmission *transmission);

#endif
