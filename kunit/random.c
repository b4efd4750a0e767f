// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/prandom.h>

#include "random.h"

static unsigned int seed = 1;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "Seed of the property tests");

int urbd_random_init(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct rnd_state), GFP_KERNEL);
	if (!test->priv)
		return -ENOMEM;
	prandom_seed_state(test->priv, seed);
	kunit_info(test, "seed=%u\n", seed);
	return 0;
}

u64 urbd_random_below(struct kunit *test, u64 limit)
{
	u64 value;

	prandom_bytes_state(test->priv, &value, sizeof(value));
	div64_u64_rem(value, limit, &value);
	return value;
}

struct urbd_layout urbd_random_layout(struct kunit *test)
{
	static const u32 counts[] = { 1, 1, 2, 3, 4, 7, 1000, U32_MAX };
	const u32 orders = urbd_random_below(test, 4) ?
				   2 :
				   URBD_MAX_ORDER - URBD_MIN_ORDER + 1;
	const u32 order = URBD_MIN_ORDER + urbd_random_below(test, orders);

	return (struct urbd_layout){
		.order = order,
		.stripe_unit = 512U << urbd_random_below(test, order - 8),
		.stripe_count =
			counts[urbd_random_below(test, ARRAY_SIZE(counts))],
	};
}

MODULE_DESCRIPTION("KUnit suites of the urbd module");
MODULE_LICENSE("GPL");
