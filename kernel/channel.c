// SPDX-License-Identifier: GPL-2.0
#include <linux/vmalloc.h>
#include <net/sock.h>

#include "channel.h"
#include "main.h"
#include "netlink.h"

#define RETRY_DELAY msecs_to_jiffies(4)

static void retry_send(struct work_struct *work)
{
	urbd_channel_kick(container_of(to_delayed_work(work),
				       struct urbd_channel, retry));
}

struct urbd_channel *urbd_channel_create(void)
{
	struct urbd_channel *channel = kvzalloc(sizeof(*channel), GFP_KERNEL);

	if (!channel)
		return NULL;
	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->outbox);
	INIT_DELAYED_WORK(&channel->retry, retry_send);
	return channel;
}

/* Pages that a dead daemon's direct I/O still uses have their own count. */
void urbd_channel_destroy(struct urbd_channel *channel)
{
	if (channel->socket)
		sock_put(channel->socket);
	put_pid(channel->owner);
	urbd_area_destroy(&channel->area);
	vfree(channel->memory);
	kvfree(channel);
}

int urbd_channel_alloc_area(struct urbd_channel *channel, size_t bytes)
{
	void *memory = __vmalloc(bytes, GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN);

	if (!memory ||
	    urbd_area_init(&channel->area, bytes / URBD_AREA_BLOCK)) {
		vfree(memory);
		return -ENOMEM;
	}
	channel->memory = memory;
	return 0;
}

static u32 blocks_for(const struct urbd_request *request)
{
	if (!urbd_op_has_data(request->op))
		return 1;
	return DIV_ROUND_UP(request->length, URBD_AREA_BLOCK);
}

bool urbd_channel_enqueue(struct urbd_channel *channel,
			  struct urbd_piece *piece, u32 *held)
{
	struct urbd_request *request = &piece->request;
	const u32 wanted = blocks_for(request);
	u32 count, first;

	spin_lock(&channel->lock);
	count = urbd_area_take(&channel->area, *held, wanted, &first);
	if (count) {
		/* End on a block of the object, so that none is torn. */
		if (count < wanted)
			request->length = count * URBD_AREA_BLOCK -
					  request->offset % URBD_AREA_BLOCK;
		request->block = first;
		request->ticket.sequence = ++channel->sequence;
		piece->state = request->op == URBD_OP_WRITE ?
				       URBD_PIECE_FILLING :
				       URBD_PIECE_READY;
		list_add_tail(&piece->outbox, &channel->outbox);
		channel->in_flight++;
		*held += count;
	}
	spin_unlock(&channel->lock);
	return count;
}

void urbd_channel_release(struct urbd_channel *channel,
			  const struct urbd_piece *piece, u32 *held)
{
	const u32 count = blocks_for(&piece->request);

	spin_lock(&channel->lock);
	urbd_area_give(&channel->area, piece->request.block, count);
	channel->in_flight--;
	spin_unlock(&channel->lock);
	*held -= count;
}

/* Stops at a piece that is still being filled, to keep the order (R1). */
static bool fill_batch(struct urbd_channel *channel)
{
	struct urbd_piece *piece, *next;

	list_for_each_entry_safe(piece, next, &channel->outbox, outbox) {
		/* Pairs with the release in urbd_channel_filled(). */
		if (smp_load_acquire(&piece->state) != URBD_PIECE_READY ||
		    channel->batched == URBD_MAX_BATCH)
			break;
		channel->batch[channel->batched++] = piece->request;
		list_del(&piece->outbox);
		/* Pairs with the acquire in urbd_tracker_claim(). */
		smp_store_release(&piece->state, URBD_PIECE_SENT);
	}
	return channel->batched;
}

/*
 * A message costs more than all that it carries, so requests are held while the
 * daemon deals with the last message. A lone request has nothing to wait for,
 * and spares the daemon the answer that holding asks of it.
 */
static bool should_hold(const struct urbd_channel *channel)
{
	return channel->in_flight > 1 && channel->batched < URBD_MAX_BATCH;
}

static void send_batches(struct urbd_channel *channel, bool answered)
{
	spin_lock(&channel->lock);
	if (answered)
		channel->holding = false;
	while (!channel->holding && !channel->sending && fill_batch(channel)) {
		const bool hold = should_hold(channel);
		int err;

		channel->holding = hold;
		channel->sending = true;
		spin_unlock(&channel->lock);
		err = urbd_netlink_send_requests(channel, hold);
		spin_lock(&channel->lock);
		channel->sending = false;
		if (err) {
			channel->holding = false;
			queue_delayed_work(urbd_retry_queue, &channel->retry,
					   RETRY_DELAY);
			break;
		}
		channel->batched = 0;
	}
	spin_unlock(&channel->lock);
}

void urbd_channel_kick(struct urbd_channel *channel)
{
	send_batches(channel, false);
}

void urbd_channel_answered(struct urbd_channel *channel)
{
	send_batches(channel, true);
}
