/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between the kernels that the module builds for. */
#ifndef URBD_COMPAT_H
#define URBD_COMPAT_H

#include <linux/blk-mq.h>
#include <linux/mm.h>
#include <linux/version.h>

#define URBD_LINUX_SINCE(major, minor) \
	((LINUX_VERSION_CODE >> 8) >= (major)*256 + (minor))

#if !URBD_LINUX_SINCE(6, 3)
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#if !URBD_LINUX_SINCE(6, 5)
#define URBD_OPEN_PARAMS struct block_device *bdev, fmode_t mode
#define URBD_OPEN_DISK (bdev->bd_disk)
#define URBD_RELEASE_PARAMS struct gendisk *disk, fmode_t mode
#else
#define URBD_OPEN_PARAMS struct gendisk *disk, blk_mode_t mode
#define URBD_OPEN_DISK disk
#define URBD_RELEASE_PARAMS struct gendisk *disk
#endif

#if !URBD_LINUX_SINCE(6, 14)
#define URBD_TAG_SET_FLAGS \
	(BLK_MQ_F_NO_SCHED_BY_DEFAULT | BLK_MQ_F_SHOULD_MERGE)
#else
#define URBD_TAG_SET_FLAGS BLK_MQ_F_NO_SCHED_BY_DEFAULT
#endif

struct urbd_limits {
	unsigned int physical_block;
	unsigned int max_sectors;
	unsigned int max_zero_sectors;
	bool write_cache;
};

#if !URBD_LINUX_SINCE(6, 11)
static inline struct gendisk *urbd_alloc_disk(struct blk_mq_tag_set *set,
					      const struct urbd_limits *limits,
					      void *data)
{
#if !URBD_LINUX_SINCE(6, 9)
	struct gendisk *disk = blk_mq_alloc_disk(set, data);
#else
	struct gendisk *disk = blk_mq_alloc_disk(set, NULL, data);
#endif
	struct request_queue *queue;

	if (IS_ERR(disk))
		return disk;
	queue = disk->queue;
	blk_queue_flag_set(QUEUE_FLAG_NONROT, queue);
	blk_queue_flag_clear(QUEUE_FLAG_ADD_RANDOM, queue);
	blk_queue_write_cache(queue, limits->write_cache, limits->write_cache);
	blk_queue_physical_block_size(queue, limits->physical_block);
	blk_queue_max_hw_sectors(queue, limits->max_sectors);
	blk_queue_max_discard_sectors(queue, limits->max_zero_sectors);
	blk_queue_max_write_zeroes_sectors(queue, limits->max_zero_sectors);
	queue->limits.max_segments = USHRT_MAX;
	queue->limits.max_segment_size = UINT_MAX;
	queue->limits.discard_granularity = limits->physical_block;
	return disk;
}
#else
static inline struct gendisk *urbd_alloc_disk(struct blk_mq_tag_set *set,
					      const struct urbd_limits *limits,
					      void *data)
{
	struct queue_limits queue = {
		.physical_block_size = limits->physical_block,
		.max_hw_sectors = limits->max_sectors,
		.max_hw_discard_sectors = limits->max_zero_sectors,
		.max_write_zeroes_sectors = limits->max_zero_sectors,
		.max_segments = USHRT_MAX,
		.max_segment_size = UINT_MAX,
		.discard_granularity = limits->physical_block,
	};

	if (limits->write_cache)
		queue.features = BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA;
	return blk_mq_alloc_disk(set, &queue, data);
}
#endif

#endif
