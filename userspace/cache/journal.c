// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "cache/format.h"

static void submit_next(struct journal_io *io)
{
	struct medium *medium = io->journal->medium;
	const u64 capacity = journal_capacity(io->journal);
	const u64 at = io->position % capacity;

	io->io.length = MIN(
		io->left, MIN(capacity - at, IO_MAX_BYTES - at % IO_MAX_BYTES));
	io->position += io->io.length;
	io->left -= io->io.length;
	medium->submit(medium, &io->io, at);
}

static void part_done(struct io *part, int err)
{
	struct journal_io *io = container_of(part, struct journal_io, io);

	if (!err && io->left) {
		part->buf = (u8 *)part->buf + part->length;
		submit_next(io);
		return;
	}
	io->journal->busy--;
	free(io->own);
	io->done(io, err);
}

static void begin(struct journal *journal, struct journal_io *io,
		  struct io request)
{
	*io = (struct journal_io){ .done = io->done,
				   .journal = journal,
				   .io = request };
	io->io.done = part_done;
	if (request.op == IO_WRITE)
		io->own = request.buf;
	journal->busy++;
}

void journal_transfer(struct journal *journal, struct journal_io *io,
		      struct io request, u64 position)
{
	begin(journal, io, request);
	io->position = position;
	io->left = request.length;
	submit_next(io);
}

/* One block stays free, for journal_load() to end the ring with. */
bool journal_has_room(const struct journal *journal, const struct io *write,
		      u64 floor)
{
	return journal->head.position + write_span(write) <
	       floor + journal_capacity(journal);
}

struct journal_entry *journal_entry_new(const struct journal_header *header)
{
	struct journal_entry *entry = xzalloc(sizeof(*entry));

	entry->at = le64_to_cpu(header->at);
	entry->length = le64_to_cpu(header->length);
	entry->zero = header->zero;
	entry->barrier = header->barrier;
	entry->end.position = le64_to_cpu(header->position) +
			      journal_span(entry_data_bytes(entry));
	entry->end.seal = XXH3_64bits(header, sizeof(*header));
	return entry;
}

/*
 * A power cut may keep entries behind a lost one. The salt gives whatever takes
 * that one's place another seal, so that they never count again.
 */
struct journal_entry *journal_append(struct journal *journal,
				     struct journal_io *io,
				     const struct io *write, u64 at,
				     bool barrier)
{
	const u64 bytes = write->op == IO_WRITE ? write->length : 0;
	const u64 span = write_span(write);
	const u64 position = journal->head.position;
	u8 *blocks = xalloc_blocks(span / BLOCK_BYTES);
	struct journal_header *header = memset(blocks, 0, BLOCK_BYTES);
	u8 *data = blocks + BLOCK_BYTES;
	struct journal_entry *entry;

	if (bytes)
		memset(mempcpy(data, write->buf, bytes), 0,
		       span - BLOCK_BYTES - bytes);
	*header = (struct journal_header){
		.magic = cpu_to_le32(JOURNAL_ENTRY_MAGIC),
		.zero = write->op == IO_ZERO,
		.barrier = barrier,
		.position = cpu_to_le64(position),
		.previous_seal = cpu_to_le64(journal->head.seal),
		.salt = cpu_to_le64(journal->salt),
		.at = cpu_to_le64(at),
		.length = cpu_to_le64(write->length),
		.data_hash = cpu_to_le64(XXH3_64bits(data, bytes)),
	};
	entry = journal_entry_new(header);
	journal->head = entry->end;
	journal_transfer(
		journal, io,
		(struct io){ .op = IO_WRITE, .length = span, .buf = blocks },
		position);
	return entry;
}

void journal_read(struct journal *journal, struct journal_io *io,
		  const struct journal_entry *entry, u64 at, u64 length,
		  void *buf)
{
	const u64 data =
		entry->end.position - ROUND_UP(entry->length, BLOCK_BYTES);

	journal_transfer(
		journal, io,
		(struct io){ .op = IO_READ, .length = length, .buf = buf },
		data + at - entry->at);
}

void journal_flush(struct journal *journal, struct journal_io *io)
{
	begin(journal, io, (struct io){ .op = IO_FLUSH });
	journal->medium->submit(journal->medium, &io->io, 0);
}

static void move_anchor(struct journal *journal, struct journal_io *io,
			enum io_op op, void *block)
{
	begin(journal, io,
	      (struct io){ .op = op,
			   .fua = op == IO_WRITE,
			   .length = BLOCK_BYTES,
			   .buf = block });
	journal->medium->submit(journal->medium, &io->io,
				journal_capacity(journal));
}

void journal_read_anchor(struct journal *journal, struct journal_io *io,
			 void *block)
{
	move_anchor(journal, io, IO_READ, block);
}

void journal_save(struct journal *journal, struct journal_io *io,
		  struct journal_point tail, bool marked, u64 limit)
{
	struct journal_anchor *anchor =
		memset(xalloc_blocks(1), 0, BLOCK_BYTES);

	anchor->position = cpu_to_le64(tail.position);
	anchor->seal = cpu_to_le64(tail.seal);
	anchor->marked = marked;
	anchor->limit_plus_one = cpu_to_le64(limit + 1);
	move_anchor(journal, io, IO_WRITE, anchor);
}
