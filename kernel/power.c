// SPDX-License-Identifier: GPL-2.0
/*
 * Suspend freezes tasks in no set order, and one that waits for I/O cannot be
 * frozen. So daemons are left running, as the kernel's own I/O threads are.
 * Not so for hibernation: they could write after the image has been taken.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/stop_machine.h>
#include <linux/suspend.h>

#include "control.h"
#include "main.h"
#include "power.h"

/* The processes that are left running, then NULL. Their channels may end. */
static struct pid **exempt;

static void mark_threads(struct task_struct *leader, bool running)
{
	struct task_struct *thread;

	for_each_thread(leader, thread) {
		if (running)
			thread->flags |= PF_NOFREEZE;
		else
			thread->flags &= ~PF_NOFREEZE;
	}
}

/* For stop_machine(): a task changes its own flags without any lock. */
static int mark_exempt(void *running)
{
	rcu_read_lock();
	for (struct pid **pid = exempt; *pid; pid++) {
		struct task_struct *leader = pid_task(*pid, PIDTYPE_TGID);

		if (leader)
			mark_threads(leader, *(bool *)running);
	}
	rcu_read_unlock();
	return 0;
}

static struct pid **list_owners(void)
{
	const unsigned int state = urbd_lock();
	const struct urbd_channel *channel;
	struct pid **owners;
	size_t count = 0;

	list_for_each_entry(channel, &urbd_channels, link)
		count++;
	owners = kcalloc(count + 1, sizeof(*owners), GFP_KERNEL);
	if (owners) {
		list_for_each_entry(channel, &urbd_channels, link)
			owners[--count] = get_pid(channel->owner);
	}
	urbd_unlock(state);
	return owners;
}

static int begin_exemption(void)
{
	bool running = true;

	exempt = list_owners();
	return exempt ? stop_machine(mark_exempt, &running, NULL) : -ENOMEM;
}

static void end_exemption(void)
{
	bool running = false;

	if (!exempt)
		return;
	stop_machine(mark_exempt, &running, NULL);
	for (struct pid **pid = exempt; *pid; pid++)
		put_pid(*pid);
	kfree(exempt);
	exempt = NULL;
}

static int on_sleep(struct notifier_block *block, unsigned long event,
		    void *data)
{
	if (event == PM_SUSPEND_PREPARE)
		return notifier_from_errno(begin_exemption());
	if (event == PM_POST_SUSPEND)
		end_exemption();
	return NOTIFY_DONE;
}

static struct notifier_block sleep_notifier = {
	.notifier_call = on_sleep,
};

/* Registering fails only for a block that is registered already. */
void urbd_power_init(void)
{
	register_pm_notifier(&sleep_notifier);
}

void urbd_power_exit(void)
{
	unregister_pm_notifier(&sleep_notifier);
	end_exemption();
}
