/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A channel's data path: it lends buffers to pieces, and sends their requests
 * in batches. See device.h for the locks.
 */
#ifndef URBD_CHANNEL_H
#define URBD_CHANNEL_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "area.h"
#include "tracker.h"

struct urbd_device;

struct urbd_channel {
	/* Set once, under urbd_mutex, by mmap() and by CONNECT. */
	void *memory;
	struct sock *socket;
	u32 portid;
	struct pid *owner;
	struct list_head link; /* in urbd_channels while it is connected */
	bool connected;

	spinlock_t lock; /* guards the rest, down to @batch */
	struct urbd_area area;
	struct list_head outbox; /* pieces, in the order of their issue */
	u32 in_flight; /* pieces with a buffer */
	u32 sequence;
	bool holding; /* the daemon owes us a COMPLETE */
	bool sending; /* someone is sending @batch, without the lock */
	u32 batched;
	struct urbd_request batch[URBD_MAX_BATCH];

	struct delayed_work retry;
	struct urbd_device __rcu *devices[URBD_MAX_ATTACHMENTS];
};

struct urbd_channel *urbd_channel_create(void);
void urbd_channel_destroy(struct urbd_channel *channel);
int urbd_channel_alloc_area(struct urbd_channel *channel, size_t bytes);

/*
 * Gives @piece a buffer, for its request or a shorter one, and its place in the
 * outbox. *@held counts the device's blocks. If this fails, the device has
 * other requests in flight.
 */
bool urbd_channel_enqueue(struct urbd_channel *channel,
			  struct urbd_piece *piece, u32 *held);
/* Takes back the buffer of a claimed piece. */
void urbd_channel_release(struct urbd_channel *channel,
			  const struct urbd_piece *piece, u32 *held);

static inline void *urbd_channel_buffer(const struct urbd_channel *channel,
					const struct urbd_piece *piece)
{
	return channel->memory + (size_t)piece->request.block * URBD_AREA_BLOCK;
}

/* Lets an enqueued piece be sent. It may be complete as soon as this is. */
static inline void urbd_channel_filled(struct urbd_piece *piece)
{
	/* Pairs with the acquire in fill_batch(). */
	smp_store_release(&piece->state, URBD_PIECE_READY);
}

/* Sends what is ready, unless it is being held for a batch. */
void urbd_channel_kick(struct urbd_channel *channel);
/* The same, at the end of a COMPLETE. That ends the holding. */
void urbd_channel_answered(struct urbd_channel *channel);

#endif
