// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/checksum.h"
#include "store/batch.h"

#define SLOT_BYTES \
	(sizeof(struct log_record) + RECORD_MAX_WORDS * sizeof(__le64))

/* Splitting a record between two log blocks wastes less than two slots. */
static_assert((BATCH_SLOTS + 2 * BATCH_LOG_BLOCKS) * SLOT_BYTES <=
		      BATCH_LOG_BLOCKS *
			      (BLOCK_BYTES - sizeof(struct log_header)),
	      "a full batch must fit its log blocks");

struct batch *batch_new(struct store *store, void (*done)(struct batch *))
{
	struct batch *batch = xzalloc(sizeof(*batch));

	batch->store = store;
	batch->done = done;
	batch->log_blocks = xalloc_blocks(BATCH_LOG_BLOCKS);
	memset(batch->log_blocks, 0, BATCH_LOG_BLOCKS * BLOCK_BYTES);
	list_init(&batch->waiters);
	return batch;
}

void batch_free(struct batch *batch)
{
	free(batch->log_blocks);
	free(batch);
}

void batch_reset(struct batch *batch)
{
	batch->slots = 0;
	batch->pages = 0;
	batch->cost = 0;
	batch->borrowed = 0;
	batch->data_err = 0;
	batch->log_err = 0;
	batch->nr_records = 0;
	batch->nr_checksums = 0;
	batch->nr_ios = 0;
	batch->nr_iov = 0;
}

static void io_done(struct dev_io *dev_io, int err)
{
	struct batch_io *io = container_of(dev_io, struct batch_io, io);

	if (err)
		*io->err = err;
	if (!--io->batch->in_flight)
		io->batch->done(io->batch);
}

/*
 * The I/O that goes on at @addr: the last one if it ends there, or a new one.
 */
static struct batch_io *io_at(struct batch *batch, u64 addr, int *err)
{
	struct batch_io *io = &batch->ios[batch->nr_ios];

	if (batch->nr_ios && io[-1].end == addr && io[-1].err == err)
		return io - 1;
	batch->nr_ios++;
	io->io.op = DEV_WRITE;
	io->io.offset = addr * BLOCK_BYTES;
	io->io.iov = &batch->iov[batch->nr_iov];
	io->io.nr_iov = 0;
	io->io.done = io_done;
	io->batch = batch;
	io->err = err;
	return io;
}

static void add_io(struct batch *batch, struct run run, void *data, int *err)
{
	struct batch_io *io = io_at(batch, run.addr, err);
	struct iovec *iov = &batch->iov[batch->nr_iov];
	const size_t len = run.count * BLOCK_BYTES;

	io->end = run.addr + run.count;
	if (io->io.nr_iov && (u8 *)iov[-1].iov_base + iov[-1].iov_len == data) {
		iov[-1].iov_len += len;
		return;
	}
	*iov = (struct iovec){ data, len };
	io->io.nr_iov++;
	batch->nr_iov++;
}

void batch_add(struct batch *batch, const struct view *view,
	       struct record record)
{
	record.layer = view->layers[0];
	record.order = view->order;
	batch->views[batch->nr_records] = view;
	batch->records[batch->nr_records++] = record;
	assert(batch->nr_records <= batch->slots);
}

static __le64 checksum(enum csum_type type, const void *block,
		       const struct block_sum *known)
{
	return cpu_to_le64(known && known->type == type ?
				   known->value :
				   block_checksum(type, block));
}

void batch_add_data(struct batch *batch, const struct view *view,
		    struct record record, void *data,
		    const struct block_sum *known)
{
	const bool is_short = record_words(&record) > 1;
	__le64 *word = &batch->checksums[(size_t)batch->nr_checksums *
					 RECORD_MAX_WORDS];

	record.checksums = word;
	for (u32 i = 0; i < record.count; i++) {
		const u8 *block = (u8 *)data + i * BLOCK_BYTES;
		const struct block_sum *sum = known ? &known[i] : NULL;

		*word++ = checksum(record.csum_type, block, sum);
		if (is_short)
			*word++ = checksum(CSUM_XXH3, block, sum);
	}
	batch->nr_checksums += record.count;
	add_io(batch, (struct run){ record.addr, record.count }, data,
	       &batch->data_err);
	batch_add(batch, view, record);
}

void batch_submit(struct batch *batch, struct dev *dev,
		  const struct super *super, u32 seed, struct log_stamp stamp)
{
	const u32 blocks = log_encode(batch->log_blocks, seed, stamp,
				      batch->records, batch->nr_records);

	batch->seq = stamp.seq;
	batch->end_seq = stamp.seq + blocks;
	for (u32 i = 0; i < blocks; i++) {
		const u64 offset = log_offset(super, stamp.seq + i);

		add_io(batch, (struct run){ offset / BLOCK_BYTES, 1 },
		       batch->log_blocks + i * BLOCK_BYTES, &batch->log_err);
	}
	batch->in_flight = batch->nr_ios;
	for (u32 i = 0; i < batch->nr_ios; i++)
		dev_submit(batch->ios[i].err == &batch->log_err ?
				   super_home_dev(super, dev) :
				   dev,
			   &batch->ios[i].io);
}
