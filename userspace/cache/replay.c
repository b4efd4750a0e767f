// SPDX-License-Identifier: GPL-2.0
/* Reading a journal, from its tail up to the first entry that is not whole. */
#include <stdlib.h>
#include <urbd/stripe.h>
#include <xxhash.h>

#include "cache/format.h"

#define WINDOW_BYTES (2 * IO_MAX_BYTES)
/* No journal gets so far, and sums of positions cannot overflow. */
#define MAX_POSITION (1ULL << 62)

struct replay {
	struct journal *journal;
	struct journal_io io;
	u8 *window;
	u64 start, end; /* the positions that it holds */
	bool exact; /* damage lies ahead, maybe beyond the last entry */
	void (*found)(void *arg, struct journal_entry *entry);
	void (*done)(void *arg, int err);
	void *arg;
};

static void scan(struct replay *replay);

static void finish(struct journal_io *io, int err)
{
	struct replay *replay = container_of(io, struct replay, io);

	replay->done(replay->arg, err);
	free(replay->window);
	free(replay);
}

static void filled(struct journal_io *io, int err)
{
	struct replay *replay = container_of(io, struct replay, io);

	if (err && replay->exact) {
		finish(io, err);
		return;
	}
	if (err) {
		replay->exact = true;
		replay->end = replay->start;
	}
	scan(replay);
}

/* Whether the window has @bytes from the head on. If not, it is being read. */
static bool holds(struct replay *replay, u64 bytes)
{
	const u64 head = replay->journal->head.position;
	const struct io read = { .op = IO_READ,
				 .length = replay->exact ? bytes : WINDOW_BYTES,
				 .buf = replay->window };

	if (head + bytes <= replay->end)
		return true;
	replay->start = head;
	replay->end = head + read.length;
	replay->io.done = filled;
	journal_transfer(replay->journal, &replay->io, read, head);
	return false;
}

static bool comes_next(const struct journal *journal,
		       const struct journal_header *header)
{
	const struct io write = { .op = header->zero ? IO_ZERO : IO_WRITE,
				  .length = le64_to_cpu(header->length) };

	return le32_to_cpu(header->magic) == JOURNAL_ENTRY_MAGIC &&
	       le64_to_cpu(header->position) == journal->head.position &&
	       le64_to_cpu(header->previous_seal) == journal->head.seal &&
	       write.length &&
	       write.length <=
		       (header->zero ? URBD_MAX_IMAGE_SIZE : IO_MAX_BYTES) &&
	       le64_to_cpu(header->at) <= URBD_MAX_IMAGE_SIZE - write.length &&
	       journal_has_room(journal, &write, journal->tail.position);
}

/* Or the data of a later entry could make a torn one whole. */
static void cut_off(struct replay *replay)
{
	const struct io zero = { .op = IO_ZERO,
				 .fua = true,
				 .length = BLOCK_BYTES };

	replay->io.done = finish;
	journal_transfer(replay->journal, &replay->io, zero,
			 replay->journal->head.position);
}

static void scan(struct replay *replay)
{
	struct journal *journal = replay->journal;

	while (holds(replay, BLOCK_BYTES)) {
		const u8 *block = replay->window +
				  (journal->head.position - replay->start);
		const struct journal_header *header = (const void *)block;
		const u64 bytes =
			header->zero ? 0 : le64_to_cpu(header->length);
		const bool follows = comes_next(journal, header);
		struct journal_entry *entry;

		if (follows && !holds(replay, journal_span(bytes)))
			return;
		if (!follows || XXH3_64bits(block + BLOCK_BYTES, bytes) !=
					le64_to_cpu(header->data_hash)) {
			cut_off(replay);
			return;
		}
		entry = journal_entry_new(header);
		journal->head = entry->end;
		replay->found(replay->arg, entry);
	}
}

static void anchor_read(struct journal_io *io, int err)
{
	struct replay *replay = container_of(io, struct replay, io);
	const struct journal_anchor *anchor = (const void *)replay->window;
	struct journal *journal = replay->journal;
	const u64 position = err ? 0 : le64_to_cpu(anchor->position);

	if (err || position % BLOCK_BYTES || position > MAX_POSITION) {
		finish(io, err ?: -EUCLEAN);
		return;
	}
	journal->tail =
		(struct journal_point){ position, le64_to_cpu(anchor->seal) };
	journal->head = journal->tail;
	journal->marked = anchor->marked;
	journal->limit = le64_to_cpu(anchor->limit_plus_one) - 1;
	scan(replay);
}

void journal_load(struct journal *journal,
		  void (*found)(void *arg, struct journal_entry *entry),
		  void (*done)(void *arg, int err), void *arg)
{
	struct replay *replay = xzalloc(sizeof(*replay));

	*replay = (struct replay){
		.journal = journal,
		.io.done = anchor_read,
		.window = xalloc_blocks(WINDOW_BYTES / BLOCK_BYTES),
		.found = found,
		.done = done,
		.arg = arg,
	};
	arc4random_buf(&journal->salt, sizeof(journal->salt));
	journal_read_anchor(journal, &replay->io, replay->window);
}
