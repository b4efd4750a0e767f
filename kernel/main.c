// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/sched/mm.h>

#include "control.h"
#include "main.h"
#include "netlink.h"
#include "power.h"

struct workqueue_struct *urbd_disk_queue;
struct workqueue_struct *urbd_retry_queue;

static DEFINE_MUTEX(urbd_mutex);

unsigned int urbd_lock(void)
{
	mutex_lock(&urbd_mutex);
	return memalloc_noio_save();
}

void urbd_unlock(unsigned int state)
{
	memalloc_noio_restore(state);
	mutex_unlock(&urbd_mutex);
}

static int __init urbd_init(void)
{
	int err = -ENOMEM;

	urbd_disk_queue = alloc_workqueue("urbd_disk", WQ_UNBOUND, 0);
	if (!urbd_disk_queue)
		return err;
	urbd_retry_queue =
		alloc_workqueue("urbd_retry", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!urbd_retry_queue)
		goto destroy_disk_queue;
	err = urbd_netlink_init();
	if (err)
		goto destroy_retry_queue;
	err = urbd_control_init();
	if (err)
		goto exit_netlink;
	urbd_power_init();
	return 0;

exit_netlink:
	urbd_netlink_exit();
destroy_retry_queue:
	destroy_workqueue(urbd_retry_queue);
destroy_disk_queue:
	destroy_workqueue(urbd_disk_queue);
	return err;
}

/* Each device and each channel holds the module, so there are none. */
static void __exit urbd_exit(void)
{
	urbd_power_exit();
	urbd_control_exit();
	urbd_netlink_exit();
	destroy_workqueue(urbd_retry_queue);
	destroy_workqueue(urbd_disk_queue);
}

module_init(urbd_init);
module_exit(urbd_exit);

MODULE_DESCRIPTION("Block devices for the images of a urbd daemon");
/* In /sys/module, this tells an upgrade whether its daemon will be understood.
 */
MODULE_VERSION(__stringify(URBD_PROTOCOL_VERSION));
MODULE_LICENSE("GPL");
