// SPDX-License-Identifier: GPL-2.0
/* What follows from two sites' histories, and from a schedule. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mirror/history.h"
#include "image/schedule.h"
#include "tests/support/rng.h"

#include <cmocka.h>

#define SEEDS 300
/* Fewer than a state has snapshots, and than a u64 has bits. */
#define STEPS 28

static struct error error;

/* Contents are sets of writes. A snapshot's name ends in its own. */
struct model {
	struct mirror_state state;
	u64 head;
};

static void take(struct model *site, u32 serial, bool demoted)
{
	char name[MIRROR_NAME_BYTES];

	snprintf(name, sizeof(name), "%u.%llx%s", serial, site->head,
		 demoted ? ".demoted" : "");
	state_add(&site->state, name);
}

static void act(struct model *site, struct rng *rng, u32 step)
{
	const enum mirror_verb verb =
		rng_range(rng, MIRROR_SNAPSHOT, MIRROR_ASK_RESYNC);

	if (site->state.role == ROLE_PRIMARY)
		site->head |= 1ULL << step;
	if (mirror_check(&site->state, verb, rng_one_in(rng, 3), "x", &error))
		return;
	site->state.resync = verb == MIRROR_ASK_RESYNC;
	if (verb == MIRROR_PROMOTE || verb == MIRROR_DEMOTE)
		site->state.role =
			verb == MIRROR_DEMOTE ? ROLE_REPLICA : ROLE_PRIMARY;
	if (verb != MIRROR_ASK_RESYNC)
		take(site, step, verb == MIRROR_DEMOTE);
}

/* Gives true for a split brain. */
static bool visit(struct model sites[2], u32 step)
{
	struct mirror_plan plan, reverse;
	const int err =
		mirror_judge(&sites[0].state, &sites[1].state, &plan, &error);
	struct model *source = &sites[plan.pulls], *to = &sites[!plan.pulls];
	u64 contents;

	assert_int_equal(err, mirror_judge(&sites[1].state, &sites[0].state,
					   &reverse, &error));
	if (err)
		return err == -ESPLIT;
	assert_int_equal(to->state.role, ROLE_REPLICA);
	assert_int_equal(plan.resync, to->state.resync);
	assert_true(!*plan.base || (state_has(&source->state, plan.base) &&
				    state_has(&to->state, plan.base)));
	if (plan.resync)
		take(source, STEPS + step, false);
	contents =
		strtoull(strchr(state_last(&source->state), '.') + 1, NULL, 16);
	if (!plan.resync)
		assert_int_equal(to->head & ~contents, 0);
	to->head = contents;
	to->state.resync = false;
	/* Both prune what nobody holds. */
	to->state.count = 0;
	state_add(&to->state, state_last(&source->state));
	source->state.count = 0;
	state_add(&source->state, state_last(&to->state));
	return false;
}

static void no_write_is_lost_without_a_resync(void **state)
{
	u32 splits = 0;

	for (u64 seed = 1; seed <= SEEDS; seed++) {
		struct model sites[2] = { { .state.role = ROLE_PRIMARY },
					  { .state.role = ROLE_REPLICA } };
		struct rng rng = { seed };

		take(&sites[0], 2 * STEPS, false);
		take(&sites[1], 2 * STEPS, false);
		for (u32 step = 0; step < STEPS; step++) {
			act(&sites[rng_below(&rng, 2)], &rng, step);
			if (rng_one_in(&rng, 2))
				splits += visit(sites, step);
		}
	}
	assert_in_range(splits, SEEDS / 10, SEEDS * STEPS / 3);
}

static void intervals_are_read_as_people_type_them(void **state)
{
	static const char *const good[][2] = {
		{ "5m", "5m" },		  { "90", "90m" },
		{ " 2 Hours\r\n", "2h" }, { "24H", "1d" },
		{ "30 sec", "30s" },	  { "1day", "1d" },
		{ "366d", "366d" },
	};
	static const char *const bad[] = {
		"",	"0m",	"-1m",	 "1.5h",    "m",
		"367d", "1h2m", "1 h x", "1months", "99999999999999999999999d"
	};
	u64 seconds;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse_interval(good[i][0], &seconds, &error),
				 0);
		assert_string_equal(interval_text(seconds).text, good[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(parse_interval(bad[i], &seconds, &error),
				 -EINVAL);
}

static void start_times_become_utc(void **state)
{
	static const char *const good[][2] = {
		{ "14:00", "14:00:00" },       { "7", "07:00:00" },
		{ "23:59:59z", "23:59:59" },   { "00:30+02:00", "22:30:00" },
		{ "22:00-05:30", "03:30:00" },
	};
	static const char *const bad[] = { "",	      "24:00",	"12:60", "12:",
					   "1:2:3:4", "12:00+", "2pm" };
	u64 seconds;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse_start_time(good[i][0], &seconds, &error),
				 0);
		assert_string_equal(start_time_text(seconds).text, good[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(parse_start_time(bad[i], &seconds, &error),
				 -EINVAL);
}

static void a_schedule_ticks_at_its_start_and_each_interval(void **state)
{
	const struct schedule daily = { DAY_SECONDS, 7200 };
	const struct schedule often = { 300, 7260 };

	assert_int_equal(schedule_next(daily, 7199), 7200);
	assert_int_equal(schedule_next(daily, 7200), DAY_SECONDS + 7200);
	assert_int_equal(schedule_next(often, 0), 60);
	assert_int_equal(schedule_next(often, 7261), 7560);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_write_is_lost_without_a_resync),
		cmocka_unit_test(intervals_are_read_as_people_type_them),
		cmocka_unit_test(start_times_become_utc),
		cmocka_unit_test(
			a_schedule_ticks_at_its_start_and_each_interval),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
