// SPDX-License-Identifier: GPL-2.0
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>
#include <net/sock.h>

#include "compat.h"
#include "control.h"
#include "device.h"
#include "main.h"
#include "netlink.h"

LIST_HEAD(urbd_channels);

static void disconnect(struct urbd_channel *channel)
{
	if (!channel->connected)
		return;
	channel->connected = false;
	list_del_rcu(&channel->link);
	urbd_devices_detach(channel);
}

static bool is_abandoned(const struct urbd_channel *channel)
{
	const struct task_struct *owner;
	bool exiting;

	rcu_read_lock();
	owner = pid_task(channel->owner, PIDTYPE_TGID);
	exiting = !owner || READ_ONCE(owner->signal->flags) & SIGNAL_GROUP_EXIT;
	rcu_read_unlock();
	return exiting || sock_flag(channel->socket, SOCK_DEAD);
}

static void reap_channels(void)
{
	struct urbd_channel *channel, *next;

	list_for_each_entry_safe(channel, next, &urbd_channels, link) {
		if (is_abandoned(channel))
			disconnect(channel);
	}
}

/* A closed socket's address is free for anyone to bind. */
static int socket_released(struct notifier_block *block, unsigned long event,
			   void *data)
{
	const struct netlink_notify *notify = data;
	struct urbd_channel *channel;
	bool ours = false;

	if (event != NETLINK_URELEASE || notify->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;
	rcu_read_lock();
	list_for_each_entry_rcu(channel, &urbd_channels, link)
		ours |= channel->portid == notify->portid;
	rcu_read_unlock();
	if (ours) {
		const unsigned int state = urbd_lock();

		reap_channels();
		urbd_unlock(state);
	}
	return NOTIFY_DONE;
}

static struct notifier_block socket_notifier = {
	.notifier_call = socket_released,
};

struct urbd_channel *urbd_control_find(const struct sock *socket)
{
	struct urbd_channel *channel;

	list_for_each_entry_rcu(channel, &urbd_channels, link) {
		if (channel->socket == socket)
			return channel;
	}
	return NULL;
}

int urbd_control_connect(struct urbd_channel *channel, struct urbd_reply *reply)
{
	bool taken;

	rcu_read_lock();
	taken = channel->socket || urbd_control_find(reply->socket);
	rcu_read_unlock();
	if (taken)
		return urbd_refuse(
			reply->extack, -EISCONN,
			"the channel or the socket was connected before");
	if (!channel->memory)
		return urbd_refuse(reply->extack, -EINVAL,
				   "the data area is not mapped");

	/* A daemon that was killed may let go of its store before its file. */
	reap_channels();

	sock_hold(reply->socket);
	channel->socket = reply->socket;
	channel->portid = reply->portid;
	channel->owner = get_pid(task_tgid(current));
	channel->connected = true;
	list_add_rcu(&channel->link, &urbd_channels);
	urbd_reply_send(reply, 0, 0);
	return 0;
}

static int open_control(struct inode *inode, struct file *file)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	file->private_data = urbd_channel_create();
	return file->private_data ? 0 : -ENOMEM;
}

static int mmap_control(struct file *file, struct vm_area_struct *vma)
{
	const unsigned long bytes = vma->vm_end - vma->vm_start;
	struct urbd_channel *channel = file->private_data;
	unsigned int state;
	int err;

	if (vma->vm_pgoff || !(vma->vm_flags & VM_SHARED) ||
	    bytes < URBD_MIN_AREA || bytes > URBD_MAX_AREA)
		return -EINVAL;
	state = urbd_lock();
	err = channel->memory ? -EBUSY :
				urbd_channel_alloc_area(channel, bytes);
	urbd_unlock(state);
	if (err)
		return err;
	/* A child's copy would keep a dead daemon's channel open. */
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	for (unsigned long at = 0; !err && at < bytes; at += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + at,
				     vmalloc_to_page(channel->memory + at));
	return err;
}

/* A mapping holds the file, so none is left. */
static int release_control(struct inode *inode, struct file *file)
{
	const unsigned int state = urbd_lock();

	disconnect(file->private_data);
	urbd_unlock(state);
	urbd_channel_destroy(file->private_data);
	return 0;
}

static const struct file_operations control_ops = {
	.owner = THIS_MODULE,
	.open = open_control,
	.mmap = mmap_control,
	.release = release_control,
};

struct urbd_channel *urbd_control_channel(const struct file *file)
{
	return file->f_op == &control_ops ? file->private_data : NULL;
}

static struct miscdevice control_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = URBD_CONTROL_NAME,
	.fops = &control_ops,
	.mode = 0600,
};

int urbd_control_init(void)
{
	int err = netlink_register_notifier(&socket_notifier);

	if (err)
		return err;
	err = misc_register(&control_device);
	if (err)
		netlink_unregister_notifier(&socket_notifier);
	return err;
}

void urbd_control_exit(void)
{
	misc_deregister(&control_device);
	netlink_unregister_notifier(&socket_notifier);
}
