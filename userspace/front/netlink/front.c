// SPDX-License-Identifier: GPL-2.0
#include "front/front.h"

static int start(const struct front_env *env, void **state, struct error *error)
{
	return 0;
}

static bool stop(void *state)
{
	return true;
}

const struct front netlink_front = { .start = start, .stop = stop };
