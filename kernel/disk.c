// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/sizes.h>

#include "compat.h"
#include "disk.h"
#include "io.h"
#include "sysfs.h"

#define QUEUE_DEPTH 128
/* The largest power of two that a request's 32-bit length holds. */
#define MAX_ZERO_BYTES SZ_2G

static int open_disk(URBD_OPEN_PARAMS)
{
	struct urbd_device *dev = URBD_OPEN_DISK->private_data;
	int err = -ENXIO;

	spin_lock(&dev->lock);
	if (!dev->removed) {
		dev->openers++;
		err = 0;
	}
	spin_unlock(&dev->lock);
	return err;
}

static void release_disk(URBD_RELEASE_PARAMS)
{
	struct urbd_device *dev = disk->private_data;

	spin_lock(&dev->lock);
	dev->openers--;
	spin_unlock(&dev->lock);
}

static int set_read_only(struct block_device *bdev, bool read_only)
{
	const struct urbd_device *dev = bdev->bd_disk->private_data;

	return dev->identity.read_only && !read_only ? -EROFS : 0;
}

static void free_disk(struct gendisk *disk)
{
	urbd_device_put(disk->private_data);
}

static const struct block_device_operations disk_ops = {
	.owner = THIS_MODULE,
	.open = open_disk,
	.release = release_disk,
	.set_read_only = set_read_only,
	.free_disk = free_disk,
};

static sector_t capacity(const struct urbd_device *dev)
{
	return READ_ONCE(dev->size) >> SECTOR_SHIFT;
}

static struct gendisk *make_disk(struct urbd_device *dev)
{
	const struct urbd_identity *identity = &dev->identity;
	const struct urbd_limits limits = {
		/* A smaller unit spreads a block over several objects. */
		.physical_block =
			min_t(u32, urbd_stripe_unit(&identity->layout), SZ_4K),
		.max_sectors = URBD_MAX_TRANSFER >> SECTOR_SHIFT,
		.max_zero_sectors = identity->read_only || dev->no_trim ?
					    0 :
					    MAX_ZERO_BYTES >> SECTOR_SHIFT,
		.write_cache = !identity->read_only,
	};
	struct gendisk *disk = urbd_alloc_disk(&dev->tag_set, &limits, dev);

	if (IS_ERR(disk))
		return disk;
	/*
	 * With no major of its own it gets one of the block layer's numbers.
	 * LVM refuses the disks of any driver that it has not heard of.
	 */
	disk->fops = &disk_ops;
	disk->private_data = dev;
	snprintf(disk->disk_name, sizeof(disk->disk_name), "urbd%u",
		 dev->index);
	set_capacity(disk, capacity(dev));
	set_disk_ro(disk, identity->read_only);
	return disk;
}

static int add_locked(struct urbd_device *dev)
{
	struct gendisk *disk;
	int err;

	if (READ_ONCE(dev->removed))
		return -ENODEV;
	dev->tag_set = (struct blk_mq_tag_set){
		.ops = &urbd_mq_ops,
		.nr_hw_queues = 1,
		.queue_depth = dev->queue_depth ?: QUEUE_DEPTH,
		.numa_node = NUMA_NO_NODE,
		.cmd_size = sizeof(struct urbd_command),
		.flags = URBD_TAG_SET_FLAGS,
	};
	err = blk_mq_alloc_tag_set(&dev->tag_set);
	if (err)
		return err;
	disk = make_disk(dev);
	if (IS_ERR(disk)) {
		err = PTR_ERR(disk);
		goto free_tag_set;
	}
	err = device_add_disk(NULL, disk, urbd_sysfs_groups);
	if (err)
		goto drop_disk;
	/* For free_disk(), which is called only for a disk that was added. */
	kref_get(&dev->ref);
	dev->disk = disk;
	return 0;

drop_disk:
	put_disk(disk);
free_tag_set:
	blk_mq_free_tag_set(&dev->tag_set);
	return err;
}

int urbd_disk_add(struct urbd_device *dev)
{
	int err;

	mutex_lock(&dev->disk_mutex);
	err = add_locked(dev);
	mutex_unlock(&dev->disk_mutex);
	return err;
}

static void announce_capacity(struct gendisk *disk, sector_t sectors)
{
	char *environment[2] = { "RESIZE=1", NULL };

	/* The block layer keeps quiet about a change to or from nothing. */
	if (sectors != get_capacity(disk) &&
	    !set_capacity_and_notify(disk, sectors))
		kobject_uevent_env(&disk_to_dev(disk)->kobj, KOBJ_CHANGE,
				   environment);
}

void urbd_disk_resize(struct urbd_device *dev)
{
	mutex_lock(&dev->disk_mutex);
	if (dev->disk)
		announce_capacity(dev->disk, capacity(dev));
	mutex_unlock(&dev->disk_mutex);
}

void urbd_disk_announce(struct urbd_device *dev)
{
	mutex_lock(&dev->disk_mutex);
	if (dev->disk)
		disk_uevent(dev->disk, KOBJ_CHANGE);
	mutex_unlock(&dev->disk_mutex);
}

void urbd_disk_remove(struct urbd_device *dev)
{
	mutex_lock(&dev->disk_mutex);
	if (dev->disk) {
		del_gendisk(dev->disk);
		blk_mq_free_tag_set(&dev->tag_set);
		put_disk(dev->disk);
		dev->disk = NULL;
	}
	mutex_unlock(&dev->disk_mutex);
}
