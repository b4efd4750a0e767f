/* SPDX-License-Identifier: GPL-2.0 */
/* Requests and replies of the transmission phase, as pure functions. */
#ifndef FRONT_NBD_REQUEST_H
#define FRONT_NBD_REQUEST_H

#include "front/nbd/protocol.h"

/* A refused write up to this long is skipped; a longer one ends the session. */
#define NBD_MAX_SKIP (2 * NBD_MAX_PAYLOAD)

struct nbd_request {
	__be64 cookie;
	u64 offset;
	u32 length;
	u16 type;
	u16 flags;
};

/* Why a request failed: a negative errno, or 0, and a static text. */
struct nbd_failure {
	int err;
	const char *reason;
};

struct nbd_reply {
	union {
		struct nbd_wire_simple_reply simple;
		struct nbd_wire_chunk chunk;
	} head;
	u32 head_len;
	struct slice body;
};

/*
 * Reads a struct nbd_wire_request at @bytes. Gives false if nothing after it
 * can be trusted to be a request.
 */
bool nbd_request_parse(const void *bytes, struct nbd_request *request);

/* Whether @request may run on an export of @size bytes. */
struct nbd_failure nbd_request_check(const struct nbd_request *request,
				     const struct nbd_session *session,
				     u64 size);

/* Whether @request is a write, a trim or a zero. */
bool nbd_request_writes(const struct nbd_request *request);

/* Explains an error of the image. */
struct nbd_failure nbd_failure_of(int err);

/* A block status has a chunk for each context: this much, then its extents. */
#define NBD_STATUS_HEAD \
	(offsetof(struct nbd_wire_chunk, context) + sizeof(__be32))

/* Heads the chunk at @at, whose extents are in place, and gives its length. */
u32 nbd_status_chunk(u8 *at, const struct nbd_request *request, u32 context,
		     u32 nr_extents, bool last);

/* @body is a read's data or a block status's chunks, and is not copied. */
void nbd_reply_success(struct nbd_reply *reply,
		       const struct nbd_request *request,
		       const struct nbd_session *session, struct slice body);
void nbd_reply_failure(struct nbd_reply *reply,
		       const struct nbd_request *request,
		       const struct nbd_session *session,
		       struct nbd_failure failure);

#endif
