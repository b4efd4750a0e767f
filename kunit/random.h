/* SPDX-License-Identifier: GPL-2.0 */
/* Randomness that repeats: `modprobe urbd_kunit seed=N` replays a failure. */
#ifndef URBD_KUNIT_RANDOM_H
#define URBD_KUNIT_RANDOM_H

#include <kunit/test.h>
#include <urbd/stripe.h>

/* The init() of a suite whose cases use the rest. It logs the seed. */
int urbd_random_init(struct kunit *test);

u64 urbd_random_below(struct kunit *test, u64 limit);

/* Small objects and units mostly, so that short ranges cross many borders. */
struct urbd_layout urbd_random_layout(struct kunit *test);

#endif
