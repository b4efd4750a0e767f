/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds where a range of an image has data, by asking about its objects one at
 * a time. It does no I/O itself: the caller answers each question.
 */
#ifndef FRONT_NBD_EXTENTS_H
#define FRONT_NBD_EXTENTS_H

#include <urbd/stripe.h>

#include "front/nbd/protocol.h"

/* Past either limit the extents end early, and the client asks again. */
#define EXTENTS_MAX_BYTES (16 * KiB) /* of a reply, with all its contexts */
#define EXTENTS_MAX_QUESTIONS 4096

/*
 * Each round finds how far the kind at @start goes on within its object set:
 * up to the first place where any of the set's objects has the other kind.
 */
struct extent_search {
	struct nbd_wire_extent *extents;
	u32 count;

	/* Private. */
	const struct urbd_layout *layout;
	struct urbd_span_walk walk;
	u64 start;
	u64 limit; /* the round's extent ends here or before */
	u32 capacity;
	u32 questions;
	bool hole;
};

/* Gives false if that takes one extent more than there is room for. */
bool extents_append(struct nbd_wire_extent *extents, u32 *count, u32 capacity,
		    u32 length, u32 state);

/* @layout and @extents must last. The range is not empty. */
void extents_start(struct extent_search *search,
		   const struct urbd_layout *layout, u64 offset, u32 length,
		   struct nbd_wire_extent *extents, u32 capacity);

/* Gives the next span to ask about, or false once the extents are ready. */
bool extents_ask(struct extent_search *search, struct urbd_extent *span);

/* The first @run bytes of @span are a @hole, or are data. */
void extents_answer(struct extent_search *search,
		    const struct urbd_extent *span, u64 run, bool hole);

#endif
