// SPDX-License-Identifier: GPL-2.0
#include <linux/bottom_half.h>
#include <linux/highmem.h>
#include <linux/nospec.h>
#include <linux/sizes.h>

#include "io.h"

/* The daemon may as well start on this much while more is being copied. */
#define EAGER_BYTES SZ_128K

/* The bio that holds the start of @piece, and in *@iter the rest of that. */
static struct bio *seek(struct urbd_command *command,
			const struct urbd_piece *piece, struct bvec_iter *iter)
{
	struct bio *bio = blk_mq_rq_from_pdu(command)->bio;
	u32 skip = piece->position;

	for (; skip >= bio->bi_iter.bi_size; bio = bio->bi_next)
		skip -= bio->bi_iter.bi_size;
	*iter = bio->bi_iter;
	bio_advance_iter(bio, iter, skip);
	return bio;
}

static void copy_data(struct urbd_command *command,
		      const struct urbd_piece *piece, char *buffer)
{
	u32 left = piece->request.length;
	struct bvec_iter iter;
	struct bio *bio = seek(command, piece, &iter);

	while (left) {
		struct bio_vec page;

		if (!iter.bi_size) {
			bio = bio->bi_next;
			iter = bio->bi_iter;
		}
		page = bio_iter_iovec(bio, iter);
		page.bv_len = min(page.bv_len, left);
		if (command->op == URBD_OP_WRITE)
			memcpy_from_bvec(buffer, &page);
		else
			memcpy_to_bvec(&page, buffer);
		bio_advance_iter_single(bio, &iter, page.bv_len);
		buffer += page.bv_len;
		left -= page.bv_len;
	}
}

static struct urbd_piece *issue_next(struct urbd_device *dev,
				     struct urbd_channel *channel)
{
	struct urbd_piece *piece = urbd_tracker_next(&dev->tracker);
	struct bvec_iter iter;

	if (!piece)
		return NULL;
	piece->request.ticket.attachment = dev->attachment;
	piece->request.length = piece->left;
	if (unlikely(piece->bio_by_bio)) {
		seek(piece->command, piece, &iter);
		piece->request.length = min(piece->left, iter.bi_size);
	}
	if (!urbd_channel_enqueue(channel, piece, &dev->held))
		return NULL;
	urbd_tracker_issue(&dev->tracker, piece);
	return piece;
}

/*
 * Under RCU, and with the device's lock, which it drops to copy. Whatever it
 * leaves, the completion of a piece in flight will come back for.
 */
static void issue_pieces(struct urbd_device *dev)
{
	for (u32 i = 0; i < URBD_PIECES && dev->mode != URBD_FAILING; i++) {
		struct urbd_channel *channel = urbd_device_channel(dev);
		struct urbd_piece *piece =
			channel ? issue_next(dev, channel) : NULL;

		if (!piece)
			return;
		if (piece->request.op != URBD_OP_WRITE)
			continue;
		spin_unlock(&dev->lock);
		copy_data(piece->command, piece,
			  urbd_channel_buffer(channel, piece));
		urbd_channel_filled(piece);
		spin_lock(&dev->lock);
	}
}

static void kick(struct urbd_device *dev)
{
	struct urbd_channel *channel;

	rcu_read_lock();
	channel = rcu_dereference(dev->channel);
	if (channel)
		urbd_channel_kick(channel);
	rcu_read_unlock();
}

/*
 * Ending a request may drop the last reference to a file, as libaio does. In a
 * task, fput() leaves the closing to that task, and the daemon would then wait
 * for I/O that only it can serve. With bottom halves off it uses a work item.
 */
static void end_command(struct urbd_command *command, blk_status_t status)
{
	local_bh_disable();
	blk_mq_end_request(blk_mq_rq_from_pdu(command), status);
	local_bh_enable();
}

static blk_status_t prepare(struct urbd_command *command, struct request *rq)
{
	command->offset = blk_rq_pos(rq) << SECTOR_SHIFT;
	command->length = blk_rq_bytes(rq);
	command->flags = rq->cmd_flags & REQ_FUA ? URBD_REQUEST_FUA : 0;

	switch (req_op(rq)) {
	case REQ_OP_READ:
		command->op = URBD_OP_READ;
		return BLK_STS_OK;
	case REQ_OP_WRITE:
		command->op = URBD_OP_WRITE;
		return BLK_STS_OK;
	case REQ_OP_DISCARD:
	case REQ_OP_WRITE_ZEROES:
		command->op = URBD_OP_ZERO;
		return BLK_STS_OK;
	case REQ_OP_FLUSH:
		*command = (struct urbd_command){ .op = URBD_OP_FLUSH };
		return BLK_STS_OK;
	default:
		return BLK_STS_NOTSUPP;
	}
}

static blk_status_t submit(struct urbd_device *dev,
			   struct urbd_command *command)
{
	blk_status_t status = BLK_STS_IOERR;

	rcu_read_lock();
	spin_lock(&dev->lock);
	if (dev->mode == URBD_SERVING) {
		blk_mq_start_request(blk_mq_rq_from_pdu(command));
		urbd_tracker_add(&dev->tracker, command);
		issue_pieces(dev);
		status = BLK_STS_OK;
	}
	spin_unlock(&dev->lock);
	rcu_read_unlock();
	return status;
}

static blk_status_t queue_rq(struct blk_mq_hw_ctx *hctx,
			     const struct blk_mq_queue_data *data)
{
	struct urbd_device *dev = hctx->queue->queuedata;
	struct urbd_command *command = blk_mq_rq_to_pdu(data->rq);
	blk_status_t status = prepare(command, data->rq);
	bool eager;

	if (status)
		return status;
	/* The block layer only warns of writes to a read-only disk. */
	if (dev->identity.read_only && command->op != URBD_OP_READ)
		return BLK_STS_IOERR;
	/* With no data there would be no piece to end the command. */
	if (!command->length && command->op != URBD_OP_FLUSH) {
		blk_mq_start_request(data->rq);
		end_command(command, BLK_STS_OK);
		kick(dev);
		return BLK_STS_OK;
	}

	eager = data->last || command->length >= EAGER_BYTES;
	status = submit(dev, command);
	if (eager)
		kick(dev);
	return status;
}

static void commit_rqs(struct blk_mq_hw_ctx *hctx)
{
	kick(hctx->queue->queuedata);
}

/* Slowness alone fails nothing. */
static enum blk_eh_timer_return keep_waiting(struct request *rq)
{
	return BLK_EH_RESET_TIMER;
}

const struct blk_mq_ops urbd_mq_ops = {
	.queue_rq = queue_rq,
	.commit_rqs = commit_rqs,
	.timeout = keep_waiting,
};

/* Never a status that would make the block layer do more than report it. */
static blk_status_t block_status(u32 status)
{
	if (status == URBD_STATUS_OK)
		return BLK_STS_OK;
	return status == URBD_STATUS_NO_SPACE ? BLK_STS_NOSPC : BLK_STS_IOERR;
}

/*
 * A request may be several callers' bios, merged, and a failure belongs only to
 * those that asked for the bad bytes. Returns how much of @piece is settled.
 */
static u32 blame_bio(struct urbd_device *dev, struct urbd_piece *piece,
		     blk_status_t status)
{
	struct bvec_iter iter;
	struct bio *bio = seek(piece->command, piece, &iter);

	if (piece->request.length > iter.bi_size) {
		piece->bio_by_bio = true;
		return 0;
	}
	pr_err_ratelimited("urbd%u: error %d at sector %llu\n", dev->index,
			   blk_status_to_errno(status), (u64)iter.bi_sector);
	bio->bi_status = status;
	return piece->request.length;
}

static bool is_merged(struct urbd_command *command)
{
	return urbd_op_has_data(command->op) &&
	       blk_mq_rq_from_pdu(command)->bio->bi_next;
}

/* With the device's lock, which it drops to copy. Gives a finished command. */
static struct urbd_command *settle(struct urbd_device *dev,
				   struct urbd_channel *channel,
				   struct urbd_piece *piece,
				   blk_status_t status)
{
	struct urbd_command *command = piece->command;
	u32 bytes = piece->request.length;

	if (!command || dev->mode == URBD_FAILING) {
		status = BLK_STS_IOERR;
	} else if (status && is_merged(command)) {
		bytes = blame_bio(dev, piece, status);
		status = BLK_STS_OK;
	} else if (!status && command->op == URBD_OP_READ) {
		spin_unlock(&dev->lock);
		copy_data(command, piece, urbd_channel_buffer(channel, piece));
		spin_lock(&dev->lock);
	}
	urbd_channel_release(channel, piece, &dev->held);
	return urbd_tracker_advance(&dev->tracker, piece, bytes, status);
}

/* Ends the attachment of a removed device once the daemon is done with it. */
static bool leave_if_closed(struct urbd_device *dev)
{
	struct urbd_channel *channel = urbd_device_channel(dev);

	if (dev->mode != URBD_CLOSING || dev->held || !channel)
		return false;
	RCU_INIT_POINTER(channel->devices[dev->attachment], NULL);
	RCU_INIT_POINTER(dev->channel, NULL);
	return true;
}

bool urbd_io_complete(struct urbd_channel *channel,
		      const struct urbd_completion *completion)
{
	const u16 attachment = completion->ticket.attachment;
	struct urbd_command *command;
	struct urbd_piece *piece;
	struct urbd_device *dev;
	bool left;

	if (attachment >= URBD_MAX_ATTACHMENTS)
		return false;
	dev = rcu_dereference(channel->devices[array_index_nospec(
		attachment, URBD_MAX_ATTACHMENTS)]);
	if (!dev)
		return false;

	spin_lock(&dev->lock);
	piece = urbd_tracker_claim(&dev->tracker, &completion->ticket);
	if (!piece) {
		spin_unlock(&dev->lock);
		return false;
	}
	command = settle(dev, channel, piece, block_status(completion->status));
	issue_pieces(dev);
	left = leave_if_closed(dev);
	spin_unlock(&dev->lock);

	if (command && command != &dev->close)
		end_command(command, command->status);
	if (left)
		urbd_device_put(dev);
	return true;
}

void urbd_io_resume(struct urbd_device *dev)
{
	rcu_read_lock();
	spin_lock(&dev->lock);
	issue_pieces(dev);
	spin_unlock(&dev->lock);
	rcu_read_unlock();
	kick(dev);
}

void urbd_io_abort(struct urbd_device *dev)
{
	struct urbd_command *command, *next;
	LIST_HEAD(commands);

	spin_lock(&dev->lock);
	dev->mode = URBD_FAILING;
	spin_unlock(&dev->lock);
	synchronize_rcu_expedited();

	spin_lock(&dev->lock);
	urbd_tracker_abort(&dev->tracker, &commands);
	spin_unlock(&dev->lock);
	list_for_each_entry_safe(command, next, &commands, link)
		end_command(command, BLK_STS_IOERR);
}

void urbd_io_close(struct urbd_device *dev)
{
	/* In one go, or a completion could take the device for closed. */
	rcu_read_lock();
	spin_lock(&dev->lock);
	dev->mode = URBD_CLOSING;
	dev->close.op = URBD_OP_CLOSE;
	urbd_tracker_add(&dev->tracker, &dev->close);
	issue_pieces(dev);
	spin_unlock(&dev->lock);
	rcu_read_unlock();
	kick(dev);
}
