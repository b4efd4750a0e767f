// SPDX-License-Identifier: GPL-2.0
#include "store/request.h"

static bool conflict(const struct block_lock *a, const struct block_lock *b)
{
	return (a->exclusive || b->exclusive) && a->first < b->end &&
	       b->first < a->end;
}

static bool must_wait(const struct volume *volume,
		      const struct block_lock *lock)
{
	const struct block_lock *earlier;

	if (!volume->nr_exclusive)
		return false;
	list_for_each_entry(earlier, &volume->locks, link) {
		if (earlier == lock)
			break;
		if (conflict(earlier, lock))
			return true;
	}
	return false;
}

bool lock_blocks(struct request *request, u64 first, u64 end, bool exclusive)
{
	struct volume *volume = request->volume;
	struct block_lock *lock = &request->lock;

	io_enter(request->io, STAGE_OVERLAP);
	lock->first = first;
	lock->end = end;
	lock->exclusive = exclusive;
	list_add_tail(&volume->locks, &lock->link);
	volume->nr_exclusive += exclusive;
	lock->blocked = must_wait(volume, lock);
	volume->nr_blocked += lock->blocked;
	return !lock->blocked;
}

static void resume(struct task *task)
{
	struct request *request = container_of(task, struct request, task);

	request->advance(request);
}

void unlock_blocks(struct request *request)
{
	struct volume *volume = request->volume;
	struct request *other;

	if (!list_linked(&request->lock.link))
		return;
	list_del(&request->lock.link);
	volume->nr_exclusive -= request->lock.exclusive;
	if (!volume->nr_blocked)
		return;
	list_for_each_entry(other, &volume->locks, lock.link) {
		if (!other->lock.blocked ||
		    !conflict(&request->lock, &other->lock) ||
		    must_wait(volume, &other->lock))
			continue;
		other->lock.blocked = false;
		volume->nr_blocked--;
		other->task.run = resume;
		sched_defer(volume->store->sched, &other->task);
	}
}
