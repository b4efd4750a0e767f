/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Requests to an image, through nbd.sock. One thread calls at a time.
 *
 * It speaks only what the daemon needs. libnbd takes longer to load than a
 * small image takes to copy, and makes several system calls for each request.
 */
#ifndef CLI_NBD_CLIENT_H
#define CLI_NBD_CLIENT_H

#include "base/list.h"
#include "base/report.h"
#include "cli/nbd_greet.h"
#include "front/nbd/protocol.h"

struct nbd_client;

/* The caller fills the first part, and keeps it and its data until done(). */
struct nbd_call {
	u16 type; /* NBD_CMD_* */
	u32 length;
	u64 offset;
	u8 *data; /* of a read or a write */
	/* Gets -ENOTCONN once the connection has ended. */
	void (*done)(struct nbd_call *call, int err);

	/* Private. */
	struct list link;
	struct nbd_wire_request wire;
};

int nbd_client_open(const char *spec, struct nbd_client **out,
		    struct error *error);
/* Takes over @fd, whose handshake is done. */
struct nbd_client *nbd_client_new(int fd, struct nbd_offer offer);
/* Forgets the calls that are not done. @client may be NULL. */
void nbd_client_close(struct nbd_client *client);

/* The image's, when it was opened. */
u64 nbd_client_size(const struct nbd_client *client);

void nbd_client_queue(struct nbd_client *client, struct nbd_call *call);
/*
 * Sends what is queued and takes replies; done() is called only from here. With
 * nothing to do it waits: for @timeout as poll() has it, a signal, or input on
 * @other_fd, which may be -1. Gives whether there is such input.
 */
bool nbd_client_tend(struct nbd_client *client, int other_fd, int timeout);

/* Makes one request, while there is no other, and waits for it. */
int nbd_client_ask(struct nbd_client *client, struct nbd_call call,
		   struct error *error);

/* Describes @err, the result of a request, and returns it. */
int nbd_client_explain(int err, struct error *error);

#endif
