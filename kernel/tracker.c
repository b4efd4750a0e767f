// SPDX-License-Identifier: GPL-2.0
#include <linux/nospec.h>

#include "tracker.h"

void urbd_tracker_init(struct urbd_tracker *tracker,
		       const struct urbd_layout *layout)
{
	tracker->layout = *layout;
	INIT_LIST_HEAD(&tracker->uncut);
	INIT_LIST_HEAD(&tracker->cut);
	INIT_LIST_HEAD(&tracker->free);
	INIT_LIST_HEAD(&tracker->waiting);
	INIT_LIST_HEAD(&tracker->issued);
	for (u16 tag = 0; tag < URBD_PIECES; tag++) {
		struct urbd_piece *piece = &tracker->pieces[tag];

		*piece = (struct urbd_piece){ .request.ticket.tag = tag };
		list_add_tail(&piece->link, &tracker->free);
	}
}

void urbd_tracker_add(struct urbd_tracker *tracker,
		      struct urbd_command *command)
{
	command->walk = (struct urbd_span_walk){
		.offset = command->offset,
		.end = command->offset + command->length,
	};
	command->pieces = 0;
	command->status = BLK_STS_OK;
	list_add_tail(&command->link, &tracker->uncut);
}

static bool is_cut(const struct urbd_command *command)
{
	return command->walk.offset == command->walk.end;
}

static struct urbd_extent cut_extent(const struct urbd_layout *layout,
				     struct urbd_command *command)
{
	struct urbd_span_walk *walk = &command->walk;
	struct urbd_extent extent = {};

	if (urbd_op_has_data(command->op)) {
		extent = urbd_stripe_piece(layout, walk->offset,
					   walk->end - walk->offset);
		walk->offset += extent.length;
	} else {
		urbd_stripe_span(layout, walk, &extent);
	}
	return extent;
}

static void cut_piece(struct urbd_tracker *tracker,
		      struct urbd_command *command, struct urbd_piece *piece)
{
	const u32 position = command->walk.offset - command->offset;
	const bool first = !position && !command->walk.done;
	const struct urbd_extent extent = cut_extent(&tracker->layout, command);

	piece->command = command;
	piece->request.object = extent.object;
	piece->request.offset = extent.offset;
	piece->request.op = command->op;
	piece->request.flags =
		command->flags | (first ? 0 : URBD_REQUEST_FOLLOWS);
	piece->position = position;
	piece->left = extent.length;
	piece->bio_by_bio = false;
	list_move_tail(&piece->link, &tracker->waiting);

	command->pieces++;
	if (is_cut(command))
		list_move_tail(&command->link, &tracker->cut);
}

struct urbd_piece *urbd_tracker_next(struct urbd_tracker *tracker)
{
	if (list_empty(&tracker->waiting)) {
		if (list_empty(&tracker->uncut) || list_empty(&tracker->free))
			return NULL;
		cut_piece(tracker,
			  list_first_entry(&tracker->uncut, struct urbd_command,
					   link),
			  list_first_entry(&tracker->free, struct urbd_piece,
					   link));
	}
	return list_first_entry(&tracker->waiting, struct urbd_piece, link);
}

void urbd_tracker_issue(struct urbd_tracker *tracker, struct urbd_piece *piece)
{
	list_move_tail(&piece->link, &tracker->issued);
}

struct urbd_piece *urbd_tracker_claim(struct urbd_tracker *tracker,
				      const struct urbd_ticket *ticket)
{
	struct urbd_piece *piece;

	if (ticket->tag >= URBD_PIECES)
		return NULL;
	piece = &tracker->pieces[array_index_nospec(ticket->tag, URBD_PIECES)];
	/* Pairs with the release by which the channel lets go of the piece. */
	if (smp_load_acquire(&piece->state) != URBD_PIECE_SENT ||
	    piece->request.ticket.sequence != ticket->sequence)
		return NULL;
	piece->state = URBD_PIECE_CLAIMED;
	return piece;
}

struct urbd_command *urbd_tracker_advance(struct urbd_tracker *tracker,
					  struct urbd_piece *piece, u32 bytes,
					  blk_status_t status)
{
	struct urbd_command *command = piece->command;

	piece->state = URBD_PIECE_IDLE;
	if (command && !command->status)
		command->status = status;
	if (command && bytes < piece->left) {
		piece->request.offset += bytes;
		piece->request.flags |= URBD_REQUEST_FOLLOWS;
		piece->position += bytes;
		piece->left -= bytes;
		list_move(&piece->link, &tracker->waiting);
		return NULL;
	}
	list_move(&piece->link, &tracker->free);
	if (!command || --command->pieces || !is_cut(command))
		return NULL;
	list_del(&command->link);
	return command;
}

void urbd_tracker_rewind(struct urbd_tracker *tracker)
{
	struct urbd_piece *piece, *next;

	list_for_each_entry_safe(piece, next, &tracker->issued, link) {
		piece->state = URBD_PIECE_IDLE;
		if (!piece->command)
			list_move(&piece->link, &tracker->free);
	}
	list_splice_init(&tracker->issued, &tracker->waiting);
}

void urbd_tracker_abort(struct urbd_tracker *tracker,
			struct list_head *commands)
{
	struct urbd_piece *piece;

	list_for_each_entry(piece, &tracker->issued, link)
		piece->command = NULL;
	list_splice_init(&tracker->waiting, &tracker->free);
	list_splice_tail_init(&tracker->cut, commands);
	list_splice_tail_init(&tracker->uncut, commands);
}
