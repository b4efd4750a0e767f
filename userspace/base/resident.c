// SPDX-License-Identifier: GPL-2.0
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/resident.h"

static pthread_mutex_t trim_lock = PTHREAD_MUTEX_INITIALIZER;
static bool locked;

static bool lock_all(void)
{
	return !mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
}

/*
 * Under a finite limit, locking would make later allocations fail. So the limit
 * is 0 for the call, which then succeeds only for a process that is exempt.
 */
void resident_lock(void)
{
	struct rlimit before, limit;

	if (getrlimit(RLIMIT_MEMLOCK, &before))
		return;
	limit = before;
	limit.rlim_cur = limit.rlim_max == RLIM_INFINITY ? RLIM_INFINITY : 0;
	locked = !setrlimit(RLIMIT_MEMLOCK, &limit) && lock_all();
	setrlimit(RLIMIT_MEMLOCK, locked ? &limit : &before);
}

/* The kernel does not take locked pages back. */
void resident_trim(void)
{
	pthread_mutex_lock(&trim_lock);
	if (locked)
		munlockall();
	malloc_trim(0);
	if (locked)
		lock_all();
	pthread_mutex_unlock(&trim_lock);
}
