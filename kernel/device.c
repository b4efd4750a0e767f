// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/xarray.h>

#include "device.h"
#include "disk.h"
#include "io.h"
#include "main.h"
#include "netlink.h"

/* A device keeps its index until it is freed, so a name is never shared. */
static DEFINE_XARRAY_ALLOC(devices);

static void free_device(struct kref *ref)
{
	struct urbd_device *dev = container_of(ref, struct urbd_device, ref);

	xa_erase(&devices, dev->index);
	kvfree_rcu(dev, rcu);
	module_put(THIS_MODULE);
}

void urbd_device_put(struct urbd_device *dev)
{
	kref_put(&dev->ref, free_device);
}

/* Under RCU. What it lets through lives for as long as urbd_lock() is held. */
static struct urbd_device *unless_removed(struct urbd_device *dev)
{
	return dev && !dev->removed ? dev : NULL;
}

static struct urbd_device *find_by_index(u32 index)
{
	struct urbd_device *dev;

	rcu_read_lock();
	dev = unless_removed(xa_load(&devices, index));
	rcu_read_unlock();
	return dev;
}

static struct urbd_device *find_by_attachment(struct urbd_channel *channel,
					      u32 attachment)
{
	struct urbd_device *dev;

	rcu_read_lock();
	dev = unless_removed(rcu_dereference(channel->devices[attachment]));
	rcu_read_unlock();
	return dev;
}

static bool is_waiting(const struct urbd_device *dev)
{
	return !dev->removed && !rcu_access_pointer(dev->channel);
}

static void expire(struct work_struct *work)
{
	struct urbd_device *dev =
		container_of(to_delayed_work(work), struct urbd_device, expiry);
	const unsigned int state = urbd_lock();

	if (is_waiting(dev) && time_after_eq(jiffies, dev->deadline)) {
		pr_warn("urbd%u: no daemon for %u s, so I/O fails until there is one\n",
			dev->index, dev->timeout);
		urbd_io_abort(dev);
	}
	urbd_unlock(state);
}

static bool set_name(char *name, const char *text)
{
	const bool changes = strcmp(name, text);

	strscpy(name, text, URBD_MAX_NAME + 1);
	return changes;
}

/* Gives true if any has changed. */
static bool set_names(struct urbd_device *dev,
		      const struct urbd_message *message)
{
	bool changed;

	spin_lock(&dev->lock);
	changed = set_name(dev->pool, message->pool);
	changed |= set_name(dev->namespace, message->namespace);
	changed |= set_name(dev->name, message->name);
	changed |= set_name(dev->snap, message->snap);
	spin_unlock(&dev->lock);
	return changed;
}

static struct urbd_device *create_device(const struct urbd_message *message)
{
	struct urbd_device *dev = kvzalloc(sizeof(*dev), GFP_KERNEL);
	int err;

	if (!dev)
		return ERR_PTR(-ENOMEM);
	kref_init(&dev->ref);
	dev->identity = message->identity;
	dev->timeout = message->timeout;
	dev->queue_depth = message->queue_depth;
	dev->no_trim = message->no_trim;
	dev->size = message->size;
	INIT_DELAYED_WORK(&dev->expiry, expire);
	mutex_init(&dev->disk_mutex);
	spin_lock_init(&dev->lock);
	set_names(dev, message);
	urbd_tracker_init(&dev->tracker, &dev->identity.layout);

	err = xa_alloc(&devices, &dev->index, dev, XA_LIMIT(0, MINORMASK),
		       GFP_KERNEL);
	if (err) {
		kvfree(dev);
		return ERR_PTR(err);
	}
	__module_get(THIS_MODULE);
	return dev;
}

static void join_channel(struct urbd_device *dev, struct urbd_channel *channel,
			 u16 attachment)
{
	kref_get(&dev->ref);
	spin_lock(&dev->lock);
	dev->mode = URBD_SERVING;
	dev->attachment = attachment;
	rcu_assign_pointer(channel->devices[attachment], dev);
	rcu_assign_pointer(dev->channel, channel);
	spin_unlock(&dev->lock);
	urbd_io_resume(dev);
}

static int check_attachment(struct urbd_channel *channel,
			    const struct urbd_message *message,
			    struct urbd_reply *reply)
{
	if (rcu_access_pointer(channel->devices[message->attachment]))
		return urbd_refuse(reply->extack, -EEXIST,
				   "the attachment number is in use");
	return 0;
}

/* Gives false for an open device, unless @force. The caller ends the disk. */
static bool begin_removal(struct urbd_device *dev, bool force)
{
	spin_lock(&dev->lock);
	dev->removed = force || !dev->openers;
	spin_unlock(&dev->lock);
	if (!dev->removed)
		return false;
	urbd_io_abort(dev);
	urbd_io_close(dev);
	return true;
}

static void end_removal(struct urbd_device *dev)
{
	cancel_delayed_work_sync(&dev->expiry);
	urbd_disk_remove(dev);
	urbd_device_put(dev);
}

/* The rest of a command, which may wait for I/O and so runs as a work item. */
static void defer(struct urbd_device *dev, struct urbd_reply *reply,
		  work_func_t run)
{
	kref_get(&dev->ref);
	reply->device = dev;
	INIT_WORK(&reply->work, run);
	queue_work(urbd_disk_queue, &reply->work);
}

static void end_deferred(struct urbd_reply *reply, int err)
{
	const u32 index = reply->device->index;

	/* First, so that whoever removed the device finds its index free. */
	urbd_device_put(reply->device);
	urbd_reply_send(reply, index, err);
}

static void add_work(struct work_struct *work)
{
	struct urbd_reply *reply = container_of(work, struct urbd_reply, work);
	struct urbd_device *dev = reply->device;
	const int err = urbd_disk_add(dev);

	if (err) {
		const unsigned int state = urbd_lock();
		const bool ours = !dev->removed && begin_removal(dev, true);

		urbd_unlock(state);
		if (ours)
			end_removal(dev);
	}
	end_deferred(reply, err);
}

int urbd_device_add(struct urbd_channel *channel,
		    const struct urbd_message *message,
		    struct urbd_reply *reply)
{
	const int err = check_attachment(channel, message, reply);
	struct urbd_device *dev;

	if (err)
		return err;
	dev = create_device(message);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	join_channel(dev, channel, message->attachment);
	defer(dev, reply, add_work);
	return 0;
}

static bool same_identity(const struct urbd_identity *a,
			  const struct urbd_identity *b)
{
	return uuid_equal(&a->store, &b->store) &&
	       uuid_equal(&a->image, &b->image) &&
	       !memcmp(&a->layout, &b->layout, sizeof(a->layout)) &&
	       a->read_only == b->read_only;
}

int urbd_device_attach(struct urbd_channel *channel,
		       const struct urbd_message *message,
		       struct urbd_reply *reply)
{
	struct urbd_device *dev = find_by_index(message->index);
	const int err = check_attachment(channel, message, reply);

	if (err)
		return err;
	if (!dev)
		return urbd_refuse(reply->extack, -ENODEV, "no such device");
	if (!same_identity(&dev->identity, &message->identity))
		return urbd_refuse(
			reply->extack, -EXDEV,
			"the device is bound to another store, image, layout or mode");
	if (!is_waiting(dev))
		return urbd_refuse(reply->extack, -EBUSY,
				   "another daemon serves the device");
	cancel_delayed_work(&dev->expiry);
	join_channel(dev, channel, message->attachment);
	pr_info("urbd%u: a daemon is back\n", dev->index);
	urbd_reply_send(reply, dev->index, 0);
	return 0;
}

static void resize_work(struct work_struct *work)
{
	struct urbd_reply *reply = container_of(work, struct urbd_reply, work);

	urbd_disk_resize(reply->device);
	end_deferred(reply, 0);
}

static void rename_work(struct work_struct *work)
{
	urbd_disk_announce(container_of(work, struct urbd_reply, work)->device);
	resize_work(work);
}

int urbd_device_update(struct urbd_channel *channel,
		       const struct urbd_message *message,
		       struct urbd_reply *reply)
{
	struct urbd_device *dev =
		find_by_attachment(channel, message->attachment);

	if (!dev)
		return urbd_refuse(reply->extack, -ENODEV, "no such device");
	/* Work items may run in any order, so each applies the latest size. */
	WRITE_ONCE(dev->size, message->size);
	defer(dev, reply, set_names(dev, message) ? rename_work : resize_work);
	return 0;
}

static void remove_work(struct work_struct *work)
{
	struct urbd_reply *reply = container_of(work, struct urbd_reply, work);

	end_removal(reply->device);
	end_deferred(reply, 0);
}

int urbd_device_remove(const struct urbd_message *message,
		       struct urbd_reply *reply)
{
	struct urbd_device *dev = find_by_index(message->index);

	if (!dev)
		return urbd_refuse(reply->extack, -ENODEV, "no such device");
	if (!begin_removal(dev, message->force))
		return urbd_refuse(reply->extack, -EBUSY, "the device is open");
	defer(dev, reply, remove_work);
	return 0;
}

static void start_waiting(struct urbd_device *dev)
{
	const unsigned long delay = (unsigned long)dev->timeout * HZ;

	spin_lock(&dev->lock);
	urbd_tracker_rewind(&dev->tracker);
	dev->held = 0;
	spin_unlock(&dev->lock);
	if (dev->removed)
		return;
	pr_info("urbd%u: its daemon has gone, so I/O waits\n", dev->index);
	dev->deadline = jiffies + delay;
	if (delay)
		mod_delayed_work(urbd_retry_queue, &dev->expiry, delay);
}

void urbd_devices_detach(struct urbd_channel *channel)
{
	struct urbd_device *dev;

	rcu_read_lock();
	for (u32 i = 0; i < URBD_MAX_ATTACHMENTS; i++) {
		dev = rcu_dereference(channel->devices[i]);
		if (!dev)
			continue;
		spin_lock(&dev->lock);
		RCU_INIT_POINTER(dev->channel, NULL);
		spin_unlock(&dev->lock);
	}
	rcu_read_unlock();

	synchronize_rcu_expedited();
	cancel_delayed_work_sync(&channel->retry);

	for (u32 i = 0; i < URBD_MAX_ATTACHMENTS; i++) {
		dev = rcu_replace_pointer(channel->devices[i], NULL, true);
		if (!dev)
			continue;
		start_waiting(dev);
		urbd_device_put(dev);
	}
}
