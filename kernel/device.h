/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A device's life: added, attached to one channel after another, and removed.
 *
 * The lock order is urbd_lock(), a device's lock, a channel's lock. None is
 * taken in an interrupt. A device's disk_mutex is taken only by its work items,
 * and never together with urbd_lock().
 *
 * Data is copied with no lock held. The I/O path instead runs under RCU, and
 * whoever takes a channel or the commands away from it first turns it back
 * (with @channel or @mode) and then waits for a grace period.
 */
#ifndef URBD_DEVICE_H
#define URBD_DEVICE_H

#include <linux/blk-mq.h>
#include <linux/kref.h>

#include "channel.h"
#include "message.h"

struct urbd_reply;

enum urbd_mode {
	URBD_SERVING, /* with no channel, commands wait for one */
	URBD_FAILING, /* commands fail, and none may be touched unlocked */
	URBD_CLOSING, /* commands fail, and only @close is left to send */
};

struct urbd_device {
	struct rcu_head rcu;
	struct kref ref; /* until removal; the disk's; the channel's; work's */
	u32 index;
	struct urbd_identity identity;
	u32 timeout;
	u32 queue_depth; /* 0 for the usual */
	bool no_trim;

	/* Under urbd_lock(). */
	u64 size;
	unsigned long deadline;
	struct delayed_work expiry;

	struct mutex disk_mutex; /* guards the next two */
	struct gendisk *disk;
	struct blk_mq_tag_set tag_set;

	spinlock_t lock; /* guards the rest */
	bool removed; /* changes under urbd_lock() too */
	u32 openers;
	enum urbd_mode mode;
	struct urbd_channel __rcu *channel;
	u16 attachment;
	u32 held; /* blocks of the channel's area */
	struct urbd_command close;
	struct urbd_tracker tracker;
	char pool[URBD_MAX_NAME + 1];
	char namespace[URBD_MAX_NAME + 1];
	char name[URBD_MAX_NAME + 1];
	char snap[URBD_MAX_NAME + 1];
};

static inline struct urbd_channel *urbd_device_channel(struct urbd_device *dev)
{
	return rcu_dereference_protected(dev->channel,
					 lockdep_is_held(&dev->lock));
}

/* Does not sleep. */
void urbd_device_put(struct urbd_device *dev);

/* All of these need urbd_lock(). If one succeeds, it takes over @reply. */
int urbd_device_add(struct urbd_channel *channel,
		    const struct urbd_message *message,
		    struct urbd_reply *reply);
int urbd_device_attach(struct urbd_channel *channel,
		       const struct urbd_message *message,
		       struct urbd_reply *reply);
int urbd_device_update(struct urbd_channel *channel,
		       const struct urbd_message *message,
		       struct urbd_reply *reply);
int urbd_device_remove(const struct urbd_message *message,
		       struct urbd_reply *reply);

/* Makes the devices of @channel, which is no longer listed, wait for another.
 */
void urbd_devices_detach(struct urbd_channel *channel);

#endif
