// SPDX-License-Identifier: GPL-2.0
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mailbox.h"

struct mailbox {
	/* A stack through link.next, or &idle when a post must ring. */
	struct list *_Atomic newest;
	struct list idle;
	int fd;

	struct loop *loop;
	struct loop_op bell;
	u64 rings;
	struct task collect;
};

void mailbox_post(struct mailbox *mailbox, struct task *task)
{
	struct list *older = atomic_load(&mailbox->newest);

	do {
		task->link.next = older == &mailbox->idle ? NULL : older;
	} while (!atomic_compare_exchange_weak(&mailbox->newest, &older,
					       &task->link));
	if (older == &mailbox->idle)
		eventfd_write(mailbox->fd, 1);
}

/* Looks again after the tasks that it found, until there are none. */
static void collect(struct task *task)
{
	struct mailbox *mailbox = container_of(task, struct mailbox, collect);
	struct sched *sched = loop_sched(mailbox->loop);
	struct list *before = &sched->tasks;
	struct list *link = NULL;

	if (atomic_compare_exchange_strong(&mailbox->newest, &link,
					   &mailbox->idle) ||
	    link == &mailbox->idle)
		return;
	link = atomic_exchange(&mailbox->newest, NULL);
	while (link) {
		struct list *const older = link->next;

		list_add_tail(before, link);
		before = link;
		link = older;
	}
	sched_defer(sched, task);
}

static void listen_for_bell(struct mailbox *mailbox)
{
	io_uring_prep_read(loop_sqe(mailbox->loop, &mailbox->bell), mailbox->fd,
			   &mailbox->rings, sizeof(mailbox->rings), 0);
}

static void bell_rang(struct loop_op *op, int result)
{
	struct mailbox *mailbox = container_of(op, struct mailbox, bell);

	listen_for_bell(mailbox);
	sched_defer(loop_sched(mailbox->loop), &mailbox->collect);
}

int mailbox_create(struct loop *loop, struct mailbox **out, struct error *error)
{
	const int fd = eventfd(0, EFD_CLOEXEC);
	struct mailbox *mailbox;

	if (fd < 0)
		return fail(error, -errno, "cannot make an eventfd: %s",
			    strerror(errno));
	mailbox = xzalloc(sizeof(*mailbox));
	mailbox->newest = &mailbox->idle;
	mailbox->fd = fd;
	mailbox->loop = loop;
	mailbox->bell.done = bell_rang;
	mailbox->collect.run = collect;
	listen_for_bell(mailbox);
	*out = mailbox;
	return 0;
}

void mailbox_destroy(struct mailbox *mailbox)
{
	close(mailbox->fd);
	free(mailbox);
}
