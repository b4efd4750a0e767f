/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs one checked NBD request on an image, as object requests. Only the I/O
 * thread may call.
 */
#ifndef FRONT_NBD_COMMAND_H
#define FRONT_NBD_COMMAND_H

#include "front/nbd/dirty.h"
#include "front/nbd/extents.h"
#include "front/nbd/request.h"
#include "image/image.h"

#define SPARE_PIECES 1024

struct piece {
	struct image_io io;
	union {
		struct nbd_command *command;
		struct piece *next_spare;
	};
};

/*
 * A command has one piece of its own, so it never waits for another command.
 * To run several at once, it takes from these.
 */
struct spare_pieces {
	struct piece *first;
	struct piece all[SPARE_PIECES];
};

/* The caller owns it and fills the first part. */
struct nbd_command {
	struct opener *opener;
	struct spare_pieces *spares;
	u32 contexts; /* as in struct nbd_session */
	struct dirty_origins *origins;
	/* Never called from within command_start(). */
	void (*done)(struct nbd_command *command, int err);
	struct nbd_request request;
	u8 *buffer; /* of command_buffer_bytes(), with a write's data */

	/* Private. */
	struct piece piece;
	u32 nr_pieces; /* in flight */
	int err;
	bool needs_flush;
	/* Of a block status: the contexts that have no chunk yet. */
	u32 unanswered;
	u32 answer_bytes;
	union {
		struct urbd_span_walk walk;
		struct extent_search search;
		struct dirty_search dirty;
	};
};

void spare_pieces_init(struct spare_pieces *spares);

u32 command_buffer_bytes(const struct nbd_request *request);
void command_start(struct nbd_command *command);
/* What the reply to a command that succeeded carries. It is in the buffer. */
struct slice command_result(const struct nbd_command *command);

#endif
