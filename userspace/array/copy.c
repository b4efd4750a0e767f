// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <urbd/stripe.h>

#include "array/copy.h"
#include "array/words.h"

#define PIECE_BLOCKS (IO_MAX_BYTES / BLOCK_BYTES)
/* A step stays within one of these, which hold whole objects. */
#define WINDOW_BLOCKS (1ULL << (URBD_MAX_ORDER - BLOCK_SHIFT))
/* A copy leaves one part in so many of a store to the images that are there. */
#define SPARED_PART 100

enum copy_state {
	COPY_SCAN_MAP,
	COPY_SCAN_BLOCKS,
	COPY_AIM,
	COPY_WALK,
	COPY_WRITE,
	COPY_DISCARD,
	COPY_END,
};

struct copier {
	struct member *from, *to;
	u32 shift; /* log2 of the blocks in an object */
	u64 *bytes;
	struct stretch *stretch;
	enum copy_state state;
	u64 window_end;
	u64 object; /* whose map entry the copy has, plus 1 */
	store_done_fn *done;
	void *arg;

	struct trip trip;
	struct io io;
	/* On an empty layer zeros become holes, and alone they are nothing. */
	bool alone;
	struct volume *volume;
	void *buffer;
	struct block_sum sums[PIECE_BLOCKS];
	struct layer_scan map, blocks;
};

struct copier *copier_new(struct member *from, struct member *to, u32 order,
			  u64 *bytes)
{
	struct copier *copier = xzalloc(sizeof(*copier));

	copier->from = from;
	copier->to = to;
	copier->shift = order - BLOCK_SHIFT;
	copier->bytes = bytes;
	copier->buffer = xalloc_blocks(PIECE_BLOCKS);
	copier->map.objects = true;
	return copier;
}

void copier_free(struct copier *copier)
{
	free(copier->buffer);
	free(copier);
}

static void advance(struct trip *trip);

static void io_done(struct io *io, int err)
{
	struct copier *copier = container_of(io, struct copier, io);

	volume_close(copier->volume);
	trip_end(&copier->trip, err);
}

/* A volume's cache misses others' writes, so each request gets a new one. */
static void submit(struct trip *trip)
{
	struct copier *copier = container_of(trip, struct copier, trip);
	const u64 layers[] = { copier->stretch->layer, NO_LAYER };

	copier->volume =
		volume_open(trip->member->store, copier->shift + BLOCK_SHIFT,
			    layers, copier->alone ? 1 : 2);
	volume_submit(copier->volume, &copier->io);
}

static void aim_io(struct copier *copier, enum io_op op, u64 block, u64 count)
{
	copier->io = (struct io){
		.op = op,
		.object = block >> copier->shift,
		.offset = block % (1ULL << copier->shift) * BLOCK_BYTES,
		.length = count * BLOCK_BYTES,
		.buf = copier->buffer,
		.done = io_done,
	};
}

static void send_io(struct copier *copier, bool alone, enum copy_state then)
{
	copier->alone = alone;
	copier->state = then;
	trip_send(&copier->trip,
		  copier->io.op == IO_READ ? copier->from : copier->to, submit,
		  advance);
}

static void read_piece(struct copier *copier, u64 count)
{
	aim_io(copier, IO_READ, copier->stretch->next, count);
	copier->io.sums = copier->sums;
	copier->stretch->next += count;
	send_io(copier, true, COPY_WRITE);
}

/* The blocks keep their checksums. */
static void write_piece(struct copier *copier)
{
	struct io *io = &copier->io;
	u64 i = 0;

	while (i < io->length / BLOCK_BYTES - 1 &&
	       block_is_zero((u8 *)copier->buffer + i * BLOCK_BYTES))
		i++;
	io->op = IO_WRITE;
	io->csum_type = copier->sums[i].type;
	*copier->bytes += io->length;
	send_io(copier, copier->stretch->kind == STRETCH_WRITTEN_AT_ROOT,
		COPY_WALK);
}

static void write_zeros(struct copier *copier, u64 count, bool alone,
			enum copy_state then)
{
	memset(copier->buffer, 0, count * BLOCK_BYTES);
	aim_io(copier, IO_WRITE, copier->stretch->next, count);
	send_io(copier, alone, then);
}

static void send_scan(struct copier *copier, struct layer_scan *scan,
		      enum copy_state then)
{
	const struct stretch *stretch = copier->stretch;
	const u32 shift = scan->objects ? copier->shift : 0;

	scan->layers = &stretch->layer;
	scan->count = scan->depth = 1;
	scan->next = stretch->next >> shift;
	scan->end = ((stretch->end - 1) >> shift) + 1;
	copier->state = then;
	copier->trip.data = scan;
	trip_send(&copier->trip, copier->from, trip_scan, advance);
}

/* The first entry from @n on that the layer holds, or where the scan ended. */
static u64 next_held(const struct layer_scan *scan, u64 n)
{
	for (const struct scan_word *word = scan->words + word_for(scan, n);
	     word < scan->words + scan->nr_words; word++) {
		const u64 skipped = MAX(n, word->first) - word->first;

		if (word->changed >> skipped)
			return word->first + skipped +
			       __builtin_ctzll(word->changed >> skipped);
	}
	return MAX(n, scan->next);
}

enum entry_kind {
	ENTRY_NONE,
	ENTRY_HOLE, /* in the map, a discarded object */
	ENTRY_PRESENT,
};

static enum entry_kind entry_at(const struct layer_scan *scan, u64 n)
{
	const struct scan_word *word = scan->words + word_for(scan, n);

	if (word == scan->words + scan->nr_words || word->first > n)
		return ENTRY_NONE;
	return (word->changed >> n % 64 & 1) + (word->present >> n % 64 & 1);
}

/* The first block from here on of which either scan has something to say. */
static u64 next_of_note(const struct copier *copier)
{
	const u64 next = copier->stretch->next;
	const u64 object = MAX(next >> copier->shift, copier->object);

	return MAX(next, MIN(next_held(&copier->blocks, next),
			     next_held(&copier->map, object) << copier->shift));
}

static void aim_window(struct copier *copier)
{
	struct stretch *stretch = copier->stretch;

	copier->object = 0;
	stretch->next = MIN(next_of_note(copier), stretch->end);
	copier->window_end = MIN(
		ROUND_DOWN(stretch->next, WINDOW_BLOCKS) + WINDOW_BLOCKS,
		MIN(copier->blocks.next, copier->map.next << copier->shift));
}

/* Gives the copy's map an entry that no block would give it, if one is due. */
static bool copy_map_entry(struct copier *copier, u64 object, u64 end)
{
	const enum entry_kind kind = entry_at(&copier->map, object);
	const u64 next = copier->stretch->next;

	copier->object = object + 1;
	/* A discard skips objects that do not exist. */
	if (kind == ENTRY_HOLE)
		write_zeros(copier, 1, false, COPY_DISCARD);
	else if (kind == ENTRY_PRESENT &&
		 next_held(&copier->blocks, next) >= end)
		write_zeros(copier, 1, true, COPY_WALK);
	else
		return false;
	return true;
}

static void discard_object(struct copier *copier)
{
	const u64 count = 1ULL << copier->shift;
	const u64 first = ROUND_DOWN(copier->stretch->next, count);

	aim_io(copier, IO_ZERO, first, count);
	copier->stretch->next = MIN(first + count, copier->window_end);
	send_io(copier, false, COPY_WALK);
}

static void copy_run(struct copier *copier, u64 end)
{
	struct stretch *stretch = copier->stretch;
	const enum entry_kind kind = entry_at(&copier->blocks, stretch->next);
	u64 count = 1;

	while (count < MIN(PIECE_BLOCKS, end - stretch->next) &&
	       entry_at(&copier->blocks, stretch->next + count) == kind)
		count++;
	if (kind == ENTRY_PRESENT) {
		read_piece(copier, count);
	} else {
		write_zeros(copier, count, false, COPY_WALK);
		stretch->next += count;
	}
}

/* Gives whether it has sent a request. */
static bool walk(struct copier *copier)
{
	struct stretch *stretch = copier->stretch;

	while (stretch->next < copier->window_end) {
		const u64 object = stretch->next >> copier->shift;
		const u64 end =
			MIN((object + 1) << copier->shift, copier->window_end);

		if (stretch->kind >= STRETCH_WRITTEN) {
			read_piece(copier,
				   MIN(PIECE_BLOCKS, end - stretch->next));
			return true;
		}
		if (object >= copier->object &&
		    copy_map_entry(copier, object, end))
			return true;
		if (entry_at(&copier->blocks, stretch->next) != ENTRY_NONE) {
			copy_run(copier, end);
			return true;
		}
		stretch->next = MIN(next_of_note(copier), copier->window_end);
	}
	return false;
}

static int check_room(const struct copier *copier)
{
	const struct store_stats *stats = member_stats(copier->to);

	if (copier->state == COPY_WRITE &&
	    stats->avail < stats->total / SPARED_PART + copier->io.length)
		return -ENOSPC;
	return 0;
}

static void advance(struct trip *trip)
{
	struct copier *copier = container_of(trip, struct copier, trip);
	const int err = trip->err ?: check_room(copier);

	switch (err ? COPY_END : copier->state) {
	case COPY_SCAN_MAP:
		send_scan(copier, &copier->map, COPY_SCAN_BLOCKS);
		return;
	case COPY_SCAN_BLOCKS:
		send_scan(copier, &copier->blocks, COPY_AIM);
		return;
	case COPY_WRITE:
		write_piece(copier);
		return;
	case COPY_DISCARD:
		discard_object(copier);
		return;
	case COPY_AIM:
		aim_window(copier);
		fallthrough;
	case COPY_WALK:
		if (walk(copier))
			return;
		fallthrough;
	case COPY_END:
		copier->done(copier->arg, err);
	}
}

void copier_step(struct copier *copier, struct stretch *stretch,
		 store_done_fn *done, void *arg)
{
	copier->stretch = stretch;
	copier->done = done;
	copier->arg = arg;
	if (stretch->kind == STRETCH_NEW) {
		send_scan(copier, &copier->map, COPY_SCAN_BLOCKS);
	} else if (stretch->kind == STRETCH_CHANGED) {
		stretch->kind = STRETCH_NEW;
		aim_io(copier, IO_ZERO, stretch->next,
		       stretch->end - stretch->next);
		send_io(copier, true, COPY_SCAN_MAP);
	} else {
		copier->window_end = stretch->end;
		walk(copier);
	}
}
