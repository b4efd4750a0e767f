// SPDX-License-Identifier: GPL-2.0
/*
 * Fails each allocation of each step in turn, with the kernel's fail-nth. After
 * every failure the step must have happened wholly or not at all.
 */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/fake_daemon.h"

#define MAX_TASKS 64

/* The fail-nth files of the tasks under test. */
static int tasks[MAX_TASKS];
static int nr_tasks;

static void target_self(void)
{
	tasks[0] = open("/proc/thread-self/fail-nth", O_RDWR);
	CHECK(tasks[0] >= 0);
	nr_tasks = 1;
}

/* Any of the unbound workers may be the one to add a disk. */
static void target_workers(void)
{
	glob_t paths;

	while (nr_tasks)
		close(tasks[--nr_tasks]);
	CHECK_EQ(glob("/proc/[0-9]*/comm", 0, NULL, &paths), 0);
	for (size_t i = 0; i < paths.gl_pathc && nr_tasks < MAX_TASKS; i++) {
		const int fd = open(paths.gl_pathv[i], O_RDONLY);
		char text[64] = "";

		if (read(fd, text, sizeof(text) - 1) > 0 &&
		    !strncmp(text, "kworker/u", 9)) {
			snprintf(text, sizeof(text), "/proc/%ld/fail-nth",
				 strtol(paths.gl_pathv[i] + 6, NULL, 10));
			tasks[nr_tasks++] = open(text, O_RDWR);
		}
		close(fd);
	}
	globfree(&paths);
}

static void arm(u32 nth)
{
	char text[16];
	const int len = snprintf(text, sizeof(text), "%u", nth);

	for (int i = 0; i < nr_tasks; i++)
		CHECK_EQ(pwrite(tasks[i], text, len, 0), len);
}

/* Gives whether an allocation was failed. */
static bool disarm(void)
{
	bool fired = false;

	for (int i = 0; i < nr_tasks; i++) {
		char text[16];

		CHECK(pread(tasks[i], text, sizeof(text), 0) > 0);
		fired |= text[0] == '0';
	}
	arm(0);
	return fired;
}

/* Runs @attempt, which says whether a failure fired, until none does. */
static void each_allocation(const char *step, bool (*attempt)(u32 nth))
{
	u32 nth = 1;

	while (attempt(nth))
		nth++;
	printf("%s: failed %u allocations in turn\n", step, nth - 1);
	CHECK(nth > 1);
}

static struct fake fake;
static struct fake_disk disk;
static bool fired;

static int faulty_call(struct nl_msg *message, u32 nth)
{
	int err;

	arm(nth);
	err = netlink_send(&fake.control, message, &fake.error);
	fired = disarm();
	err = err ?: fake_wait_serving(&fake);
	CHECK(err >= 0 || (fired && (err == -ENOMEM || err == -ENOBUFS)));
	return err;
}

static void serve_transfer(struct transfer *transfer, int result)
{
	while (!transfer_done(transfer)) {
		if (fake_has_request(&fake, 2)) {
			const struct urbd_request request = fake_request(&fake);

			fake_complete(&fake, &request, URBD_STATUS_OK);
		}
	}
	CHECK_EQ(transfer->result, result);
}

static void check_serves(void)
{
	struct transfer read;

	transfer_start(&read, &disk, IORING_OP_READ, 0, 4096, 0);
	serve_transfer(&read, 4096);
}

static bool attempt_connect(u32 nth)
{
	int err;

	fake_init(&fake);
	arm(nth);
	err = fake_map_area(&fake) ?: fake_connect(&fake);
	fired = disarm();
	CHECK(!err || fired);
	fake_stop(&fake);
	return fired;
}

/* The kernel closes the disk a moment after it has looked for partitions. */
static void check_added(int index)
{
	int result = -EBUSY;

	CHECK_EQ(count_devices(), index >= 0);
	if (index < 0)
		return;
	while (result == -EBUSY)
		result = fake_call(&fake,
				   fake_remove_message(&fake, index, false));
	CHECK_EQ(result, index);
}

static bool attempt_add(u32 nth)
{
	check_added(faulty_call(
		fake_add_message(&fake, nth, &fake_identity, GiB), nth));
	return fired;
}

static bool attempt_resize(u32 nth)
{
	faulty_call(fake_resize_message(&fake, 0, GiB + nth * MiB), nth);
	return fired;
}

static bool attempt_attach(u32 nth)
{
	struct transfer waiting;

	fake_stop(&fake);
	fake_start(&fake);
	transfer_start(&waiting, &disk, IORING_OP_WRITE, 0, 4096, 0);
	if (faulty_call(fake_attach_message(&fake, &disk, &fake_identity),
			nth) < 0)
		CHECK_EQ(fake_call(&fake, fake_attach_message(&fake, &disk,
							      &fake_identity)),
			 disk.index);
	serve_transfer(&waiting, 4096);
	return fired;
}

/* The completion's handler sends the request that was held behind it. */
static bool attempt_complete(u32 nth)
{
	struct nl_msg *message = module_message(&fake.data, URBD_CMD_COMPLETE);
	struct urbd_completion completion = { 0 };
	struct transfer big;
	int err;

	transfer_start(&big, &disk, IORING_OP_READ, 0, 2 * MiB, 0);
	completion.ticket = fake_request(&fake).ticket;
	nla_put(message, URBD_ATTR_COMPLETIONS, sizeof(completion),
		&completion);
	nlmsg_get(message);
	arm(nth);
	err = netlink_send(&fake.data, message, &fake.error);
	fired = disarm();
	if (err)
		CHECK_EQ(netlink_send(&fake.data, message, &fake.error), 0);
	serve_transfer(&big, 2 * MiB);
	return fired;
}

/* An error may come from above the module, but the I/O must end. */
static bool attempt_submit(u32 nth)
{
	struct transfer write;

	transfer_prepare(&write, &disk, IORING_OP_WRITE, 0, 4096, 0);
	arm(nth);
	transfers_submit();
	fired = disarm();
	if (!transfer_done(&write))
		serve_transfer(&write, 4096);
	return fired;
}

static bool attempt_remove(u32 nth)
{
	disk = fake_add(&fake, 100 + nth, &fake_identity, FAKE_SIZE);
	if (faulty_call(fake_remove_message(&fake, disk.index, true), nth) <
	    0) {
		check_serves();
		fake_remove(&fake, &disk);
	} else {
		close(disk.fd);
	}
	CHECK_EQ(count_devices(), 0);
	return fired;
}

static void in_handlers(void)
{
	target_self();
	each_allocation("open, mmap and CONNECT", attempt_connect);
	fake_start(&fake);
	each_allocation("ADD", attempt_add);
	each_allocation("REMOVE", attempt_remove);
	disk = fake_add(&fake, 0, &fake_identity, FAKE_SIZE);
	check_serves();
	each_allocation("UPDATE", attempt_resize);
	each_allocation("submission", attempt_submit);
	each_allocation("COMPLETE", attempt_complete);
	each_allocation("ATTACH", attempt_attach);
	fake_remove(&fake, &disk);
}

/*
 * Past the first ones, the allocations are the block layer's sysfs and debugfs
 * files, all of which end in one of the module's two outcomes.
 */
static void in_adding_a_disk(void)
{
	const u32 stride = getenv("URBD_SOAK") ? 1 : 32;
	u32 refused = 0, nth = 1;

	fake_start(&fake);
	for (fired = true; fired; nth += nth < 48 ? 1 : stride) {
		struct nl_msg *message = fake_add_message(
			&fake, nth % URBD_MAX_ATTACHMENTS, &fake_identity, GiB);
		int index;

		target_workers();
		arm(nth);
		CHECK_EQ(netlink_send(&fake.control, message, &fake.error), 0);
		index = fake_wait_serving(&fake);
		fired = disarm();
		refused += index < 0;
		check_added(index);
	}
	printf("adding a disk: %u refused, of up to %u allocations\n", refused,
	       nth);
	CHECK(refused);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(in_handlers),
		SCENARIO(in_adding_a_disk),
		{ 0 },
	};

	return scenario_main(scenarios, argc, argv);
}
