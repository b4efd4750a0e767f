// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "control/vigil.h"

/* Pauses grow, so that the wait adds only a share to the work's time. */
#define SHORTEST_PAUSE MSEC
#define LONGEST_PAUSE (50 * MSEC)

static void look(struct timer *timer)
{
	struct vigil *vigil = container_of(timer, struct vigil, timer);
	u32 percent = 0;
	int err = vigil->look(vigil, &percent);

	if (err == -EINPROGRESS && !call_proceed(vigil->call, percent))
		err = fail(&vigil->call->error, -EINTR,
			   "the daemon is stopping; %s %s", vigil->work,
			   vigil->resumes ? "goes on when it next starts" :
					    "was interrupted");
	if (err != -EINPROGRESS) {
		vigil->done(vigil, err);
		return;
	}
	vigil->pause = CLAMP(vigil->pause + vigil->pause / 8, SHORTEST_PAUSE,
			     LONGEST_PAUSE);
	sched_timer(vigil->sched, timer, vigil->pause);
}

void vigil_start(struct vigil *vigil, u64 pause)
{
	vigil->timer.fire = look;
	vigil->pause = pause;
	if (pause)
		sched_timer(vigil->sched, &vigil->timer, pause);
	else
		look(&vigil->timer);
}

void vigil_cancel(struct vigil *vigil)
{
	timer_cancel(&vigil->timer);
}
