// SPDX-License-Identifier: GPL-2.0
/* Real files and loop devices: I/O, who holds them, and what they hold. */
#include <blkid.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/loop.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/file.h"
#include "store/super.h"
#include "tests/support/rng.h"

#include <cmocka.h>

#define SIZE (4 * MiB)
#define BYTES (256 * KiB)

#define assert_refused(call, code, words)           \
	do {                                        \
		assert_int_equal(call, code);       \
		if (!strstr(error.text, words))     \
			fail_msg("%s", error.text); \
	} while (0)

static char folder[32], path[64], disk[32];
static struct error error;
static int disk_fd;

static int set_up(void **state)
{
	strcpy(folder, "/var/tmp/urbd-XXXXXX");
	assert_non_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/store", folder);
	disk_fd = -1;
	return 0;
}

static int tear_down(void **state)
{
	if (disk_fd >= 0)
		close(disk_fd);
	unlink(path);
	return rmdir(folder);
}

static int create(const char *where, u64 size, bool force)
{
	struct dev *dev;
	bool created;
	const int err = dev_file_create(where, size, force ? CREATE_FORCE : 0,
					&created, &dev, &error);

	if (!err)
		dev->ops->close(dev);
	return err;
}

static int open_and_close(const char *where)
{
	struct dev *dev;
	const int err = dev_file_open(where, NULL, &dev, &error);

	if (!err)
		dev->ops->close(dev);
	return err;
}

static struct dev *open_store(const char *where, struct loop *loop)
{
	struct dev *dev;

	assert_int_equal(dev_file_open(where, loop, &dev, &error), 0);
	return dev;
}

static void put(const void *data, size_t len, off_t offset)
{
	const int fd = open(path, O_WRONLY | O_CREAT, 0600);

	assert_int_equal(pwrite(fd, data, len, offset), len);
	close(fd);
}

static struct stat examine(void)
{
	struct stat st;

	assert_int_equal(stat(path, &st), 0);
	return st;
}

static void put_swap_signature(void)
{
	const u32 version_and_pages[] = { 1, SIZE / 4096 - 1 };

	put(version_and_pages, sizeof(version_and_pages), 1024);
	put("SWAPSPACE2", 10, 4086);
}

static bool blkid_sees_something(void)
{
	blkid_probe probe = blkid_new_probe_from_filename(path);
	int result;

	assert_non_null(probe);
	blkid_probe_enable_partitions(probe, true);
	result = blkid_do_safeprobe(probe);
	blkid_free_probe(probe);
	return result != 1;
}

/* It goes away with the last descriptor, however the test ends. */
static void attach_loop_device(void)
{
	const int control = open("/dev/loop-control", O_RDWR);
	struct loop_config config = { .info.lo_flags = LO_FLAGS_AUTOCLEAR };

	if (control < 0)
		skip();
	config.fd = open(path, O_RDWR);
	for (int tries = 0; tries < 10 && disk_fd < 0; tries++) {
		snprintf(disk, sizeof(disk), "/dev/loop%d",
			 ioctl(control, LOOP_CTL_GET_FREE));
		disk_fd = open(disk, O_RDWR);
		if (disk_fd >= 0 && ioctl(disk_fd, LOOP_CONFIGURE, &config)) {
			close(disk_fd);
			disk_fd = -1;
		}
	}
	close((int)config.fd);
	close(control);
	if (disk_fd < 0)
		skip();
}

struct waiter {
	struct dev_io io;
	int err; /* 1 until it is done */
};

static void note_end(struct dev_io *io, int err)
{
	container_of(io, struct waiter, io)->err = err;
}

static int run(struct loop *loop, struct dev *dev, enum dev_op op, u8 *buf,
	       u32 parts, u64 offset)
{
	struct iovec iov[2] = { { buf, BYTES / parts },
				{ buf + BYTES / 2, BYTES / 2 } };
	struct waiter waiter = {
		.io = { .op = op,
			.nr_iov = parts,
			.iov = iov,
			.offset = offset,
			.done = note_end },
		.err = 1,
	};

	dev_submit(dev, &waiter.io);
	while (waiter.err == 1)
		loop_turn(loop);
	return waiter.err;
}

/* Gives whether the buffers were pinned. */
static bool move_data_through_the_ring(void)
{
	u8 *data = xalloc_blocks(2 * BYTES / BLOCK_BYTES), *back = data + BYTES;
	struct rng rng = { 1 };
	struct loop *loop;
	struct dev *dev;
	bool pinned;

	assert_int_equal(create(path, SIZE, false), 0);
	assert_int_equal(loop_create(0, &loop, &error), 0);
	dev = open_store(path, loop);
	loop_pin(loop, data, 2 * BYTES);
	pinned = loop_pinned(loop, data, 2 * BYTES) >= 0;
	for (u32 parts = 1; parts <= 2; parts++) {
		rng_fill(&rng, data, BYTES);
		assert_int_equal(run(loop, dev, DEV_WRITE, data, parts, MiB),
				 0);
		assert_int_equal(run(loop, dev, DEV_BARRIER, data, 1, 0), 0);
		assert_int_equal(run(loop, dev, DEV_READ, back, parts, MiB), 0);
		assert_memory_equal(data, back, BYTES);
		memset(back, 0, BYTES);
		assert_int_equal(dev_read(dev, back, BYTES, MiB), 0);
		assert_memory_equal(data, back, BYTES);
	}
	assert_int_equal(run(loop, dev, DEV_READ, back, 1, SIZE - BLOCK_BYTES),
			 -EIO);
	assert_int_equal(dev_read(dev, back, BYTES, SIZE - BLOCK_BYTES), -EIO);
	loop_unpin(loop, data);
	dev->ops->close(dev);
	loop_destroy(loop);
	free(data);
	return pinned;
}

static void ring_moves_data_in_pinned_memory(void **state)
{
	assert_true(move_data_through_the_ring());
}

/* Root's limit counts only without this capability. */
static void set_may_lock_memory(bool may)
{
	struct __user_cap_header_struct head = { _LINUX_CAPABILITY_VERSION_3,
						 0 };
	struct __user_cap_data_struct caps[2];

	assert_int_equal(syscall(SYS_capget, &head, caps), 0);
	caps->effective = caps->permitted & ~(may ? 0 : 1U << CAP_IPC_LOCK);
	assert_int_equal(syscall(SYS_capset, &head, caps), 0);
}

static void ring_moves_data_with_too_little_locked_memory(void **state)
{
	struct rlimit old, low;
	bool pinned;

	getrlimit(RLIMIT_MEMLOCK, &old);
	low = (struct rlimit){ 2 * BYTES - BLOCK_BYTES, old.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &low), 0);
	set_may_lock_memory(false);
	pinned = move_data_through_the_ring();
	set_may_lock_memory(true);
	setrlimit(RLIMIT_MEMLOCK, &old);
	assert_false(pinned);
}

static void new_file_is_private_and_allocated(void **state)
{
	struct dev *dev;
	bool created;

	assert_int_equal(dev_file_create(path, SIZE, 0, &created, &dev, &error),
			 0);
	assert_true(created);
	assert_int_equal(dev->size, SIZE);
	assert_int_equal(examine().st_mode & 0777, 0600);
	assert_true((u64)examine().st_blocks * 512 >= SIZE);
	dev->ops->close(dev);
}

static void file_grows_and_never_shrinks(void **state)
{
	struct dev *dev;

	assert_int_equal(create(path, SIZE, false), 0);
	dev = open_store(path, NULL);
	assert_int_equal(dev->ops->grow(dev, 2 * SIZE, &error), 0);
	assert_int_equal(dev->ops->grow(dev, SIZE, &error), 0);
	assert_int_equal(dev->size, 2 * SIZE);
	assert_int_equal(truncate(path, 3 * SIZE), 0);
	assert_int_equal(dev->ops->grow(dev, 0, &error), 0);
	assert_true((u64)examine().st_blocks * 512 >= 3 * SIZE);
	assert_refused(dev->ops->grow(dev, UINT64_MAX, &error), -ENOSPC,
		       "no room");
	assert_int_equal(dev->size, 3 * SIZE);
	assert_int_equal(examine().st_size, 3 * SIZE);
	dev->ops->close(dev);
}

static void refused_creation_leaves_no_file(void **state)
{
	assert_refused(create(path, 1ULL << 60, false), -ENOSPC,
		       "smaller size");
	assert_int_equal(access(path, F_OK), -1);
	assert_refused(create(path, 0, false), -EINVAL, "--size");
	assert_int_equal(access(path, F_OK), -1);
}

static void wrong_kind_of_path_is_named(void **state)
{
	assert_refused(open_and_close(path), -ENOENT, "urbd store create");
	assert_refused(create(folder, SIZE, true), -EINVAL, "a directory");
	assert_int_equal(mkfifo(path, 0600), 0);
	assert_refused(open_and_close(path), -EINVAL, "a special file");
}

static void blank_file_keeps_its_written_extents(void **state)
{
	void *zeros = xzalloc(SIZE);
	struct dev *dev;
	bool created;
	int fd;

	put(zeros, SIZE, 0);
	free(zeros);
	assert_int_equal(dev_file_create(path, 0, 0, &created, &dev, &error),
			 0);
	assert_false(created);
	assert_int_equal(dev->size, SIZE);
	dev->ops->close(dev);
	fd = open(path, O_RDONLY);
	assert_int_equal(lseek(fd, 0, SEEK_HOLE), SIZE);
	close(fd);
}

static void file_with_any_content_is_refused_untouched(void **state)
{
	static const off_t places[] = { 0, 5000, 3 * MiB + 1, 5 * GiB };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		put("x", 1, places[i]);
		assert_refused(create(path, SIZE, false), -EEXIST,
			       "holds data");
		assert_int_equal(examine().st_size, places[i] + 1);
		unlink(path);
	}
}

static void signature_is_refused_and_force_erases_it(void **state)
{
	static const u8 partition[] = {
		0, 0, 0, 0, 0x83, 0, 0, 0, 1, 0, 0, 0, 9
	};

	assert_int_equal(create(path, SIZE, false), 0);
	put(partition, sizeof(partition), 446);
	put("\x55\xaa", 2, 510);
	assert_refused(create(path, 0, false), -EEXIST,
		       "partition table of type dos");
	put_swap_signature();
	assert_refused(create(path, 0, false), -EEXIST, "type swap");
	assert_int_equal(create(path, 1ULL << 60, true), -ENOSPC);
	assert_true(blkid_sees_something());
	assert_int_equal(create(path, 0, true), 0);
	assert_false(blkid_sees_something());
}

static void store_is_refused_by_us_and_unknown_to_blkid(void **state)
{
	struct super super;
	struct dev *dev;
	bool degraded;

	assert_int_equal(create(path, STORE_MIN_SIZE, false), 0);
	dev = open_store(path, NULL);
	assert_int_equal(super_plan(&super, dev->size, &error), 0);
	assert_int_equal(super_write(dev, &super), 0);
	dev->ops->close(dev);
	assert_false(blkid_sees_something());
	assert_refused(create(path, 0, false), -EEXIST, "a urbd store");
	put("gone", 4, 0);
	assert_refused(create(path, 0, false), -EEXIST, "a urbd store");

	assert_int_equal(create(path, 0, true), 0);
	dev = open_store(path, NULL);
	assert_int_equal(super_read(dev, &super, &degraded, &error),
			 -EMEDIUMTYPE);
	dev->ops->close(dev);
}

static _Noreturn void hold(const char *where, bool daemonize, int channel)
{
	struct dev *dev;
	pid_t pid;

	if (dev_file_open(where, NULL, &dev, &error) || (daemonize && fork()))
		_exit(0);
	pid = getpid();
	/* Until it is killed, or the test ends. */
	if (write(channel, &pid, sizeof(pid)) > 0)
		_exit(read(channel, &pid, 1) != 0);
	_exit(1);
}

static void check_holder_is_named(const char *where, bool daemonize)
{
	pid_t child, holder;
	char words[32];
	int pair[2];

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	child = fork();
	close(pair[child ? 1 : 0]);
	if (!child)
		hold(where, daemonize, pair[1]);
	assert_int_equal(read(pair[0], &holder, sizeof(holder)),
			 sizeof(holder));
	if (daemonize)
		waitpid(child, NULL, 0);
	snprintf(words, sizeof(words), "in use by process %d ", holder);
	assert_refused(open_and_close(where), -EBUSY, words);
	assert_refused(create(where, 0, true), -EBUSY, words);

	kill(holder, SIGKILL);
	assert_int_equal(open_and_close(where), 0);
	waitpid(holder, NULL, 0);
	close(pair[0]);
}

static void live_holder_is_named_until_it_is_killed(void **state)
{
	assert_int_equal(create(path, SIZE, false), 0);
	check_holder_is_named(path, false);
}

static void holder_that_forked_after_opening_is_named(void **state)
{
	assert_int_equal(create(path, SIZE, false), 0);
	check_holder_is_named(path, true);
}

/* The locked descriptor ends up in the socket, and in no process. */
static _Noreturn void die_leaving_the_lock_in(int channel)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	const struct msghdr message = { .msg_control = control,
					.msg_controllen = sizeof(control) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
	const int next_fd = dup(channel);
	struct dev *dev;

	close(next_fd);
	if (dev_file_open(path, NULL, &dev, &error))
		_exit(1);
	rights->cmsg_len = CMSG_LEN(sizeof(int));
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(rights), &next_fd, sizeof(int));
	_exit(sendmsg(channel, &message, 0) < 0);
}

/* As a killed process's last write keeps its lock, so does a socket here. */
static void dead_holder_is_waited_for(void **state)
{
	int pair[2], status;
	pid_t child;

	assert_int_equal(create(path, SIZE, false), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair), 0);
	child = fork();
	if (!child)
		die_leaving_the_lock_in(pair[0]);
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
	child = fork();
	if (!child) {
		sleep(1);
		_exit(truncate(path, 2 * SIZE));
	}
	close(pair[0]);
	close(pair[1]);
	assert_int_equal(open_and_close(path), 0);
	assert_int_equal(examine().st_size, 2 * SIZE);
	waitpid(child, NULL, 0);
}

static void disk_is_refused_while_in_use(void **state)
{
	int claimed;

	assert_int_equal(create(path, SIZE, false), 0);
	attach_loop_device();
	claimed = open(disk, O_RDONLY | O_EXCL);
	assert_refused(create(disk, 0, true), -EBUSY, "mounted");
	close(claimed);
	check_holder_is_named(disk, false);
	check_holder_is_named(disk, true);
}

static void disk_is_refused_for_a_signature_or_its_size(void **state)
{
	assert_int_equal(create(path, SIZE, false), 0);
	put_swap_signature();
	attach_loop_device();
	assert_refused(create(disk, 0, false), -EEXIST, "type swap");
	assert_refused(create(disk, 2 * SIZE, true), -ENOSPC, "only 4 MiB");
	assert_int_equal(create(disk, 0, true), 0);
	assert_false(blkid_sees_something());
	assert_int_equal(create(disk, 0, false), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(ring_moves_data_with_too_little_locked_memory),
		TEST(ring_moves_data_in_pinned_memory),
		TEST(new_file_is_private_and_allocated),
		TEST(file_grows_and_never_shrinks),
		TEST(refused_creation_leaves_no_file),
		TEST(wrong_kind_of_path_is_named),
		TEST(blank_file_keeps_its_written_extents),
		TEST(file_with_any_content_is_refused_untouched),
		TEST(signature_is_refused_and_force_erases_it),
		TEST(store_is_refused_by_us_and_unknown_to_blkid),
		TEST(live_holder_is_named_until_it_is_killed),
		TEST(holder_that_forked_after_opening_is_named),
		TEST(dead_holder_is_waited_for),
		TEST(disk_is_refused_while_in_use),
		TEST(disk_is_refused_for_a_signature_or_its_size),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
