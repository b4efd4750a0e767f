// SPDX-License-Identifier: GPL-2.0
/* Options at their levels, and the limits on IOPS and bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "image/config.h"
#include "image/private.h"
#include "image/snapshot.h"
#include "tests/support/image-rig.h"

#include <cmocka.h>

#define DEPTH 8
#define IOPS_LIMIT "rbd_qos_iops_limit"

static u8 buffer[MiB];

struct load;

struct slot {
	struct image_io io;
	struct load *load;
};

/* Keeps DEPTH requests under way. */
struct load {
	enum io_op op;
	u64 length;
	bool in_pieces; /* every other request follows the one before */

	struct opener opener;
	struct slot slots[DEPTH];
	u64 sent, ended;
	bool stopping;
};

static void ended(struct image_io *io, int err);

static void send_next(struct slot *slot)
{
	struct load *load = slot->load;

	slot->io = (struct image_io){
		.io = { .op = load->op, .length = load->length, .buf = buffer },
		.done = ended,
		.follows = load->in_pieces && load->sent % 2,
	};
	load->sent++;
	image_submit(&load->opener, &slot->io);
}

static void ended(struct image_io *io, int err)
{
	struct slot *slot = container_of(io, struct slot, io);

	assert_int_equal(err, 0);
	slot->load->ended++;
	if (!slot->load->stopping)
		send_next(slot);
}

static void start_load(struct rig *rig, struct load *load, const char *spec)
{
	load->opener = (struct opener){ .kind = OPENER_NBD, .client = 1 };
	assert_int_equal(
		image_open(rig->catalog, spec, &load->opener, &rig->error), 0);
	for (size_t i = 0; i < DEPTH; i++) {
		load->slots[i].load = load;
		send_next(&load->slots[i]);
	}
}

static void stop_load(struct rig *rig, struct load *load)
{
	load->stopping = true;
	while (load->ended < load->sent)
		assert_true(sim_step(&rig->sim));
	image_close(&load->opener);
}

static u64 ended_in(struct rig *rig, const struct load *load, u64 time)
{
	const u64 before = load->ended;

	sim_sleep(&rig->sim, time);
	return load->ended - before;
}

#define assert_near(actual, expected) \
	assert_in_range(actual, (expected)*97 / 100, (expected)*103 / 100)

static int set_meta(struct rig *rig, const char *spec, const char *key,
		    const char *value)
{
	struct outcome outcome = { 0 };

	metadata_set(rig->catalog, spec, key, value, &rig->error, outcome_set,
		     &outcome);
	return rig_wait(rig, &outcome);
}

#define set_on_image(rig, name, value) \
	assert_int_equal(set_meta(rig, "a", CONFIG_PREFIX name, value), 0)

static int set_at(struct rig *rig, struct config_place place, const char *name,
		  const char *value)
{
	struct outcome outcome = { 0 };

	config_set(rig->catalog, place, name, value, &rig->error, outcome_set,
		   &outcome);
	return rig_wait(rig, &outcome);
}

static int set_up(void **state)
{
	struct rig *rig = rig_new(1);
	const struct image_options options = rig_options(rig, 4 * MiB);

	*state = rig;
	return rig_create(rig, "a", &options);
}

static int tear_down(void **state)
{
	rig_free(*state);
	return 0;
}

static void each_limit_holds_for_its_requests_and_no_others(void **state)
{
	static const struct {
		const char *key, *value;
		enum io_op op;
		u64 length, rate;
	} cases[] = {
		{ "conf_rbd_qos_iops_limit", "500", IO_READ, 4 * KiB, 500 },
		{ "conf_rbd_qos_iops_limit", "5K", IO_ZERO, 4 * KiB, 5000 },
		{ "conf_rbd_qos_bps_limit", "1Mi", IO_WRITE, 4 * KiB, 256 },
		{ "conf_rbd_qos_read_iops_limit", "70", IO_READ, 512, 70 },
		{ "conf_rbd_qos_write_iops_limit", "300", IO_WRITE, 512, 300 },
		{ "conf_rbd_qos_read_bps_limit", "10Mi", IO_READ, MiB, 10 },
		{ "conf_rbd_qos_write_bps_limit", "512K", IO_WRITE, 512, 1000 },
	};
	struct rig *rig = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct load load = { .op = cases[i].op,
				     .length = cases[i].length };
		const u64 seconds = cases[i].rate < 100 ? 10 : 3;
		const struct io other = {
			.op = load.op == IO_READ ? IO_ZERO : IO_READ,
			.length = 512,
			.buf = buffer,
		};
		u64 count;

		assert_int_equal(
			set_meta(rig, "a", cases[i].key, cases[i].value), 0);
		start_load(rig, &load, "a");
		count = ended_in(rig, &load, seconds * SEC);
		assert_near(count, seconds * cases[i].rate);
		count = load.ended;
		assert_int_equal(rig_io(rig, &load.opener, other), 0);
		if (cases[i].rate < 100)
			assert_in_range(load.ended - count, 0, 1);
		stop_load(rig, &load);
		assert_int_equal(set_meta(rig, "a", cases[i].key, NULL), 0);
	}
}

static void reads_and_writes_share_a_common_limit_evenly(void **state)
{
	struct load reads = { .op = IO_READ, .length = 512 };
	struct load writes = { .op = IO_WRITE, .length = 512 };
	struct rig *rig = *state;
	u64 count;

	set_on_image(rig, IOPS_LIMIT, "400");
	start_load(rig, &reads, "a");
	start_load(rig, &writes, "a");
	sim_sleep(&rig->sim, 5 * SEC);
	assert_near(reads.ended + writes.ended, 2000);
	assert_in_range(reads.ended, 900, 1100);

	set_on_image(rig, "rbd_qos_write_iops_limit", "100");
	count = writes.ended;
	assert_near(ended_in(rig, &reads, 5 * SEC), 1500);
	assert_near(writes.ended - count, 500);
	stop_load(rig, &reads);
	stop_load(rig, &writes);
}

static void a_burst_runs_at_its_own_rate_until_its_credit_is_spent(void **state)
{
	struct rig *rig = *state;

	set_on_image(rig, IOPS_LIMIT, "100");
	set_on_image(rig, "rbd_qos_iops_burst", "500");
	set_on_image(rig, "rbd_qos_iops_burst_seconds", "4");
	/* The credit of 2000 falls by 400 a second, and comes back by 100. */
	for (int round = 0; round < 2; round++) {
		struct load load = { .op = IO_READ, .length = 512 };

		start_load(rig, &load, "a");
		assert_near(ended_in(rig, &load, 4 * SEC), 2000);
		sim_sleep(&rig->sim, 2 * SEC);
		assert_near(ended_in(rig, &load, 5 * SEC), 500);
		stop_load(rig, &load);
		sim_sleep(&rig->sim, 60 * SEC);
	}
}

static void a_request_counts_once_whatever_its_pieces(void **state)
{
	struct load load = { .op = IO_READ, .length = 512, .in_pieces = true };
	struct rig *rig = *state;
	const struct flow *flow;

	set_on_image(rig, IOPS_LIMIT, "100");
	start_load(rig, &load, "a");
	assert_near(ended_in(rig, &load, 5 * SEC), 1000);
	stop_load(rig, &load);
	flow = &face_of(rig_find(rig, "a"))
			->image->traffic.flows[DIRECTION_READ];
	assert_int_equal(flow->ops, (load.ended + 1) / 2);
	assert_int_equal(flow->bytes, 512 * load.ended);
}

static void the_nearest_level_holds_from_the_moment_it_is_set(void **state)
{
	struct load load = { .op = IO_READ, .length = 512 };
	struct config_place global, client, pool;
	struct rig *rig = *state;

	config_of_section("global", &global, &rig->error);
	config_of_section("client", &client, &rig->error);
	config_of_pool_named(rig->catalog, "rbd", &pool, &rig->error);
	assert_int_equal(set_at(rig, global, IOPS_LIMIT, "100"), 0);
	start_load(rig, &load, "a");
	assert_near(ended_in(rig, &load, 3 * SEC), 300);
	assert_int_equal(set_at(rig, pool, IOPS_LIMIT, "300"), 0);
	assert_int_equal(set_at(rig, client, IOPS_LIMIT, "200"), 0);
	assert_near(ended_in(rig, &load, 3 * SEC), 900);
	set_on_image(rig, IOPS_LIMIT, "50");
	assert_int_equal(set_at(rig, pool, IOPS_LIMIT, "400"), 0);
	assert_near(ended_in(rig, &load, 6 * SEC), 300);
	set_on_image(rig, IOPS_LIMIT, NULL);
	assert_int_equal(set_at(rig, pool, IOPS_LIMIT, NULL), 0);
	assert_near(ended_in(rig, &load, 3 * SEC), 600);
	stop_load(rig, &load);

	rig_crash(rig, SIM_POWER_CUT);
	load.stopping = false;
	start_load(rig, &load, "a");
	assert_near(ended_in(rig, &load, 3 * SEC), 600);
	stop_load(rig, &load);
}

/* The first write leaves a debt of twelve days. */
static void run_into_debt(struct rig *rig, struct load *load)
{
	*load = (struct load){ .op = IO_WRITE, .length = MiB };
	set_on_image(rig, "rbd_qos_bps_limit", "1");
	start_load(rig, load, "a");
	assert_int_equal(ended_in(rig, load, 10 * SEC), 1);
	load->stopping = true;
}

static void what_waits_holds_up_no_snapshot_and_no_flush(void **state)
{
	const struct io flush = { .op = IO_FLUSH };
	struct outcome outcome = { 0 };
	struct rig *rig = *state;
	struct load load;

	run_into_debt(rig, &load);
	snapshot_create(rig->catalog, "a@s", 0, &rig->error, outcome_set,
			&outcome);
	assert_int_equal(rig_wait(rig, &outcome), 0);
	assert_int_equal(rig_io(rig, &load.opener, flush), 0);
	assert_int_equal(load.ended, 1);

	set_on_image(rig, "rbd_qos_bps_limit", "0");
	assert_null(load.opener.image->traffic.throttle);
	sim_sleep(&rig->sim, SEC);
	assert_int_equal(load.ended, load.sent);
	stop_load(rig, &load);
}

static void a_daemon_that_stops_waits_for_no_limit(void **state)
{
	struct rig *rig = *state;
	struct load load;

	run_into_debt(rig, &load);
	traffic_lift_limits(rig->catalog);
	set_on_image(rig, IOPS_LIMIT, "1");
	sim_sleep(&rig->sim, SEC);
	assert_int_equal(load.ended, load.sent);
	stop_load(rig, &load);
}

static void a_clone_has_its_parents_metadata_or_does_not_exist(void **state)
{
	struct outcome outcome = { 0 };
	struct rig *rig = *state;
	const struct image_info *clone = NULL;
	u64 crashes = 0;

	assert_int_equal(set_meta(rig, "a", "owner", "alice"), 0);
	snapshot_create(rig->catalog, "a@s", 0, &rig->error, outcome_set,
			&outcome);
	assert_int_equal(rig_wait(rig, &outcome), 0);
	while (!clone) {
		const struct image_options options = rig_options(rig, 0);

		outcome = (struct outcome){ 0 };
		sim_dev_freeze_after(rig->dev, ++crashes);
		image_clone(rig->catalog, "b", "a@s", &options, &rig->error,
			    outcome_set, &outcome);
		rig_wait(rig, &outcome);
		rig_crash(rig, SIM_POWER_CUT);
		clone = rig_find(rig, "b");
	}
	assert_true(crashes > 1);
	assert_string_equal(note_find(rig->catalog,
				      image_shelf(clone->uuid, NOTE_METADATA),
				      "owner"),
			    "alice");
}

static void values_are_read_as_ceph_and_people_write_them(void **state)
{
	static const struct {
		enum option_id id;
		const char *text, *normal; /* NULL if it is refused */
	} cases[] = {
		{ OPTION_QOS, "10K", "10000" },
		{ OPTION_QOS, " 1.5 mb", "1500000" },
		{ OPTION_QOS, "10MiB", "10485760" },
		{ OPTION_QOS, "1.5", NULL },
		{ OPTION_QOS, "-1", NULL },
		{ OPTION_QOS, "", NULL },
		{ OPTION_QOS, "19E", NULL },
		{ OPTION_ORDER, "26", NULL },
		{ OPTION_STRIPE_UNIT, "64K", "65536" },
		{ OPTION_FEATURES, "layering, Exclusive-Lock", "5" },
		{ OPTION_FEATURES, "125", NULL },
		{ OPTION_IGNORE_CEPH_FLAGS, "Yes", "true" },
		{ OPTION_QUIESCE_MODE, "SKIP", "skip" },
	};
	struct error error;
	u64 value;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *normal = option_normal(cases[i].id, cases[i].text);

		assert_int_equal(option_parse(cases[i].id, cases[i].text,
					      &value, &error),
				 cases[i].normal ? 0 : -EINVAL);
		assert_string_equal(normal, cases[i].normal ?: cases[i].text);
		free(normal);
	}
	for (int id = 0; id < OPTIONS; id++) {
		assert_int_equal(option_find(option_rules[id].name, &error),
				 id);
		assert_int_equal(option_parse(id, option_rules[id].initial,
					      &value, &error),
				 0);
	}
}

#define ON_IMAGE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_IMAGE(each_limit_holds_for_its_requests_and_no_others),
		ON_IMAGE(reads_and_writes_share_a_common_limit_evenly),
		ON_IMAGE(
			a_burst_runs_at_its_own_rate_until_its_credit_is_spent),
		ON_IMAGE(a_request_counts_once_whatever_its_pieces),
		ON_IMAGE(the_nearest_level_holds_from_the_moment_it_is_set),
		ON_IMAGE(what_waits_holds_up_no_snapshot_and_no_flush),
		ON_IMAGE(a_daemon_that_stops_waits_for_no_limit),
		ON_IMAGE(a_clone_has_its_parents_metadata_or_does_not_exist),
		cmocka_unit_test(values_are_read_as_ceph_and_people_write_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
