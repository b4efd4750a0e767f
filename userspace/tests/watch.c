// SPDX-License-Identifier: GPL-2.0
/* Slow requests, and the stages that they are said to wait in. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/watch.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

static char logged[2048];

static void keep_line(enum report_level level, const char *line)
{
	snprintf(logged, sizeof(logged), "%s", line);
}

static void wake(struct timer *timer)
{
}

static void wait_for_quiet(struct rig *rig)
{
	struct timer pause = { .fire = wake };

	sched_timer(&rig->sim.sched, &pause, 2 * SEC);
	while (timer_is_set(&pause))
		sim_step(&rig->sim);
}

/* With the least limit, a request is slow in its first stage to take time. */
static void expect_stage(struct rig *rig, struct opener *opener, enum io_op op,
			 const char *ending)
{
	void *block = memset(xalloc_blocks(1), 1, BLOCK_BYTES);

	wait_for_quiet(rig);
	*logged = '\0';
	assert_int_equal(rig_io(rig, opener,
				(struct io){ .op = op,
					     .length = BLOCK_BYTES,
					     .buf = block }),
			 0);
	assert_string_equal(strstr(logged, ", last for ") ?: logged, ending);
	free(block);
}

static void a_slow_request_names_what_it_waits_for(void **state)
{
	struct rig *rig = rig_new(1);
	const struct image_options options = rig_options(rig, MiB);
	struct opener opener = { .kind = OPENER_NBD };

	report_to(keep_line);
	assert_int_equal(rig_create(rig, "a", &options), 0);
	assert_int_equal(image_open(rig->catalog, "a", &opener, &rig->error),
			 0);
	catalog_set_slow_limit(rig->catalog, 1);
	expect_stage(rig, &opener, IO_WRITE, ", last for the device");
	expect_stage(rig, &opener, IO_FLUSH, ", last for a barrier");
	expect_stage(rig, &opener, IO_READ, ", last for the index");
	expect_stage(rig, &opener, IO_READ, ", last for the device");
	catalog_set_slow_limit(rig->catalog, 3600 * SEC);
	expect_stage(rig, &opener, IO_READ, "");
	image_close(&opener);
	rig_free(rig);
}

static void the_rest_of_a_burst_is_counted_in_the_log(void **state)
{
	struct rig *rig = rig_new(1);
	const struct image_options options = rig_options(rig, MiB);
	struct opener opener = { .kind = OPENER_NBD };
	const struct io write = {
		.op = IO_WRITE,
		.length = BLOCK_BYTES,
		.buf = memset(xalloc_blocks(1), 1, BLOCK_BYTES),
	};

	report_to(keep_line);
	assert_int_equal(rig_create(rig, "a", &options), 0);
	assert_int_equal(image_open(rig->catalog, "a", &opener, &rig->error),
			 0);
	catalog_set_slow_limit(rig->catalog, 1);
	for (u32 i = 0; i < 3; i++)
		assert_int_equal(rig_io(rig, &opener, write), 0);
	wait_for_quiet(rig);
	assert_non_null(strstr(logged, "more requests were slow: 2"));
	free(write.buf);
	image_close(&opener);
	rig_free(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slow_request_names_what_it_waits_for),
		cmocka_unit_test(the_rest_of_a_burst_is_counted_in_the_log),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
