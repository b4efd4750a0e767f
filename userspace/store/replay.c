// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "store/replay.h"

#define WINDOW_BLOCKS 512ULL

struct reader {
	struct replay *replay;
	struct dev *log_dev;
	u32 seed;
	u8 *ring;
	u64 ring_blocks;
	u64 end; /* the first gap */
	u64 watermark;

	/* Records past the watermark whose data lies within one window. */
	struct record pending[WINDOW_BLOCKS];
	size_t nr_pending;
	u8 *window;
};

static u8 *ring_block(const struct reader *reader, u64 seq)
{
	return reader->ring + seq % reader->ring_blocks * BLOCK_BYTES;
}

static bool check_block(struct reader *reader, u64 seq)
{
	const struct log_header *header = (void *)ring_block(reader, seq);
	struct log_stamp stamp;

	if (le64_to_cpu(header->seq) != seq ||
	    !log_block_valid(header, reader->seed, &stamp) ||
	    stamp.epoch != reader->replay->position.epoch)
		return false;
	reader->watermark = MAX(reader->watermark, stamp.watermark);
	return true;
}

/* A gap ends the log, so make sure of it. Gives 1 if the block is there. */
static int reread_block(struct reader *reader, u64 seq)
{
	const struct replay *replay = reader->replay;
	int result = -EIO;

	for (u32 try = 0; try < READ_TRIES; try++) {
		if (dev_read(reader->log_dev, ring_block(reader, seq),
			     BLOCK_BYTES, log_offset(replay->super, seq)))
			continue;
		if (check_block(reader, seq))
			return 1;
		result = 0;
	}
	return result;
}

static void read_ring(struct reader *reader)
{
	const struct super *super = reader->replay->super;

	for (u64 done = 0; done < super->log_size; done += MiB) {
		const size_t len = MIN(MiB, super->log_size - done);

		/* What matters is read again, block by block. */
		if (dev_read(reader->log_dev, reader->ring + done, len,
			     super->log_offset + done))
			memset(reader->ring + done, 0, len);
	}
}

static int find_end(struct reader *reader)
{
	const u64 start = reader->replay->position.seq;
	const u64 limit = start + reader->ring_blocks;
	int found = 1;

	assert(reader->ring_blocks);
	read_ring(reader);
	for (reader->end = start; reader->end < limit; reader->end++) {
		if (!check_block(reader, reader->end))
			found = reread_block(reader, reader->end);
		if (found <= 0)
			break;
	}
	for (u64 seq = reader->end + 1; seq < limit; seq++)
		check_block(reader, seq);
	if (found < 0)
		return found;
	return reader->watermark > reader->end ? -EUCLEAN : 0;
}

/* An unreadable block counts as written: EIO is better than older data. */
static bool was_written(const struct reader *reader, u8 *data, u64 addr,
			struct block_sum sum)
{
	bool readable = false;

	if (block_matches(data, sum))
		return true;
	for (u32 try = 0; try < READ_TRIES; try++) {
		if (dev_read(reader->replay->dev, data, BLOCK_BYTES,
			     addr * BLOCK_BYTES))
			continue;
		if (block_matches(data, sum))
			return true;
		readable = true;
	}
	return !readable;
}

static int apply_written(const struct reader *reader,
			 const struct record *record, u8 *data)
{
	const struct replay *replay = reader->replay;
	u32 first = 0;
	int err = 0;

	for (u32 i = 0; i <= record->count && !err; i++) {
		if (i < record->count &&
		    was_written(reader, data + i * BLOCK_BYTES,
				record->addr + i, record_strong_sum(record, i)))
			continue;
		if (i > first) {
			const struct record part =
				record_part(record, first, i - first);

			err = replay->apply(replay->arg, &part);
		}
		first = i + 1;
	}
	return err;
}

static u64 record_end(const struct record *record)
{
	return record->addr + record->count;
}

static int verify_pending(struct reader *reader)
{
	const size_t count = reader->nr_pending;
	const u64 start = reader->pending[0].addr;
	size_t len;
	int err = 0;

	if (!count)
		return 0;
	reader->nr_pending = 0;
	len = (record_end(&reader->pending[count - 1]) - start) * BLOCK_BYTES;
	if (dev_read(reader->replay->dev, reader->window, len,
		     start * BLOCK_BYTES))
		memset(reader->window, 0, len);
	for (size_t i = 0; i < count && !err; i++) {
		const struct record *record = &reader->pending[i];

		err = apply_written(reader, record,
				    reader->window + (record->addr - start) *
							     BLOCK_BYTES);
	}
	return err;
}

static bool joins_pending(const struct reader *reader,
			  const struct record *record)
{
	const struct record *first = reader->pending;

	return reader->nr_pending && addr_is_data(record->addr) &&
	       record->addr >= record_end(&first[reader->nr_pending - 1]) &&
	       record_end(record) <= first->addr + WINDOW_BLOCKS;
}

static int visit_unsure(void *arg, const struct record *record)
{
	struct reader *reader = arg;
	const struct replay *replay = reader->replay;
	const int err =
		joins_pending(reader, record) ? 0 : verify_pending(reader);

	if (err)
		return err;
	if (!addr_is_data(record->addr))
		return replay->apply(replay->arg, record);
	if (record_end(record) > replay->super->size / BLOCK_BYTES)
		return -EUCLEAN;
	reader->pending[reader->nr_pending++] = *record;
	return 0;
}

static int apply_blocks(struct reader *reader)
{
	struct replay *replay = reader->replay;
	int err = 0;

	for (u64 seq = replay->position.seq; seq < reader->end && !err; seq++) {
		const u8 *block = ring_block(reader, seq);

		if (seq < reader->watermark)
			err = log_block_parse(block, replay->apply,
					      replay->arg);
		else
			err = log_block_parse(block, visit_unsure, reader);
	}
	return err ?: verify_pending(reader);
}

int log_replay(struct replay *replay, struct error *error)
{
	struct reader *reader = xzalloc(sizeof(*reader));
	int err;

	static_assert(WINDOW_BLOCKS >= BLOCK_BYTES / sizeof(__le64),
		      "any record must fit the window");
	reader->replay = replay;
	reader->log_dev = super_home_dev(replay->super, replay->dev);
	reader->seed = log_seed(replay->super);
	reader->ring_blocks = replay->super->log_size / BLOCK_BYTES;
	reader->ring = xalloc_blocks(reader->ring_blocks);
	reader->window = xalloc_blocks(WINDOW_BLOCKS);

	err = find_end(reader);
	if (err && !replay->salvage) {
		fail(error, err,
		     "%s: the log is %s at byte %llu, and completed writes follow; `urbd store check` shows the choices",
		     reader->log_dev->name,
		     err == -EIO ? "unreadable" : "damaged",
		     log_offset(replay->super, reader->end));
	} else {
		err = apply_blocks(reader);
		if (err)
			fail(error, err,
			     "%s: the log contradicts the store's metadata; run `urbd store check`",
			     replay->dev->name);
	}
	replay->position.seq = reader->end;
	free(reader->window);
	free(reader->ring);
	free(reader);
	return err;
}
