/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Cuts one device's commands into pieces, and follows each piece until it is
 * complete. It knows nothing of the block layer or of netlink, and the caller
 * does the locking.
 *
 * A command is one block request. A piece is the part of it that lies in one
 * object. A piece goes to the daemon as one request or, when buffers are short,
 * as several in turn.
 */
#ifndef URBD_TRACKER_H
#define URBD_TRACKER_H

#include <linux/blk_types.h>
#include <linux/list.h>
#include <urbd/protocol.h>
#include <urbd/stripe.h>

#define URBD_PIECES 256

/* The caller fills the first part. */
struct urbd_command {
	u64 offset;
	u32 length;
	u16 op;
	u16 flags;

	struct list_head link;
	struct urbd_span_walk walk; /* what is not yet cut */
	u32 pieces; /* cut and not complete */
	blk_status_t status; /* the first failure */
};

enum urbd_piece_state {
	URBD_PIECE_IDLE, /* free, or waiting for a buffer */
	URBD_PIECE_FILLING, /* its data is being copied to its buffer */
	URBD_PIECE_READY, /* in the channel's outbox */
	URBD_PIECE_SENT,
	URBD_PIECE_CLAIMED, /* its completion is being handled */
};

struct urbd_piece {
	struct list_head link;
	struct list_head outbox; /* the channel's */
	struct urbd_command *command; /* NULL once that was aborted */
	struct urbd_request request; /* for the start of what is left */
	u32 position; /* of what is left, in the command's data */
	u32 left;
	enum urbd_piece_state state; /* the channel sets the middle three */
	bool bio_by_bio; /* it failed, and is being narrowed down */
};

struct urbd_tracker {
	struct urbd_layout layout;
	struct list_head uncut; /* commands, oldest first */
	struct list_head cut; /* commands with only pieces left */
	struct list_head free;
	struct list_head waiting; /* pieces with no buffer, oldest first */
	struct list_head issued; /* pieces with a buffer, oldest first */
	struct urbd_piece pieces[URBD_PIECES];
};

static inline bool urbd_op_has_data(u16 op)
{
	return op == URBD_OP_READ || op == URBD_OP_WRITE;
}

void urbd_tracker_init(struct urbd_tracker *tracker,
		       const struct urbd_layout *layout);

void urbd_tracker_add(struct urbd_tracker *tracker,
		      struct urbd_command *command);

/* The piece whose turn it is, or NULL. The same one until it is issued. */
struct urbd_piece *urbd_tracker_next(struct urbd_tracker *tracker);
void urbd_tracker_issue(struct urbd_tracker *tracker, struct urbd_piece *piece);

/* The sent piece that @ticket names, or NULL. Each is given only once (R6). */
struct urbd_piece *urbd_tracker_claim(struct urbd_tracker *tracker,
				      const struct urbd_ticket *ticket);

/*
 * Takes @bytes off the start of a claimed piece; any rest waits to go again.
 * Returns the piece's command if this was the end of that.
 */
struct urbd_command *urbd_tracker_advance(struct urbd_tracker *tracker,
					  struct urbd_piece *piece, u32 bytes,
					  blk_status_t status);

/* For when the channel has gone: all issued pieces wait again (R1). */
void urbd_tracker_rewind(struct urbd_tracker *tracker);

/* Moves every command to @commands. Issued pieces stay until complete (R3). */
void urbd_tracker_abort(struct urbd_tracker *tracker,
			struct list_head *commands);

#endif
