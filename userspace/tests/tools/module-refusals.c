// SPDX-License-Identifier: GPL-2.0
/* What the module does with messages that it must not act on. */
#include <fcntl.h>
#include <netlink/genl/genl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/fake_daemon.h"

#define NOBODY 65534

#define REFUSED(fake, message, err, words)                \
	do {                                              \
		CHECK_EQ(fake_call(fake, message), err);  \
		CHECK(strstr((fake)->error.text, words)); \
	} while (0)

static void check_serves(struct fake *fake, const struct fake_disk *disk)
{
	struct urbd_request request;
	struct transfer read;

	transfer_start(&read, disk, IORING_OP_READ, 0, 4096, 0);
	request = fake_request(fake);
	memset(fake_buffer(fake, &request), 'x', 4096);
	fake_complete(fake, &request, URBD_STATUS_OK);
	CHECK_EQ(transfer_wait(&read), 4096);
	CHECK(all_bytes(read.data, 4096, 'x'));
}

static void check_unchanged(struct fake *fake, const struct fake_disk *disk)
{
	u64 size;

	CHECK_EQ(count_devices(), 1);
	CHECK_EQ(ioctl(disk->fd, BLKGETSIZE64, &size), 0);
	CHECK_EQ(size, FAKE_SIZE);
	check_serves(fake, disk);
}

static void malformed_messages(void)
{
	struct module_identity bad = fake_identity;
	struct nl_msg *message;
	struct fake_disk disk;
	struct fake fake;

	fake_start(&fake);
	disk = fake_add(&fake, 0, &fake_identity, FAKE_SIZE);

	bad.layout.stripe_unit = 3000;
	REFUSED(&fake, fake_add_message(&fake, 1, &bad, GiB), -EINVAL,
		"must divide");
	REFUSED(&fake, fake_add_message(&fake, 1, &fake_identity, -1), -EINVAL,
		"size");
	REFUSED(&fake, fake_add_message(&fake, 0, &fake_identity, GiB), -EEXIST,
		"in use");
	REFUSED(&fake, fake_add_message(&fake, 1 << 16, &fake_identity, GiB),
		-ERANGE, "range");
	REFUSED(&fake, fake_resize_message(&fake, 1, MiB), -ENODEV, "no such");
	REFUSED(&fake, fake_remove_message(&fake, disk.index + 1, true),
		-ENODEV, "no such");
	REFUSED(&fake, fake_remove_message(&fake, disk.index, false), -EBUSY,
		"open");
	REFUSED(&fake, module_message(&fake.control, URBD_CMD_REMOVE), -EINVAL,
		"lacks");
	REFUSED(&fake, module_message(&fake.control, URBD_CMD_DONE),
		-EOPNOTSUPP, "not supported");

	message = fake_resize_message(&fake, 0, MiB);
	nla_put_flag(message, URBD_ATTR_FORCE);
	REFUSED(&fake, message, -EINVAL, "does not belong");

	message = fake_remove_message(&fake, disk.index, true);
	genlmsg_hdr(nlmsg_hdr(message))->version++;
	REFUSED(&fake, message, -EPROTONOSUPPORT, "speaks protocol version 1");

	check_unchanged(&fake, &disk);
	fake_remove(&fake, &disk);
}

static bool can_map(int file, size_t bytes, int flags, off_t offset)
{
	return mmap(NULL, bytes, PROT_READ, flags, file, offset) != MAP_FAILED;
}

static void steps_out_of_order(void)
{
	struct fake fake;

	fake_init(&fake);
	CHECK_EQ(fake_connect(&fake), -EBADF);
	fake.file = netlink_fd(&fake.data);
	CHECK_EQ(fake_connect(&fake), -EBADF);

	fake.file = open(URBD_CONTROL_PATH, O_RDWR);
	CHECK_EQ(fake_connect(&fake), -EINVAL);
	CHECK(!can_map(fake.file, 4096, MAP_SHARED, 0));
	CHECK(!can_map(fake.file, 2 * GiB, MAP_SHARED, 0));
	CHECK(!can_map(fake.file, FAKE_AREA, MAP_PRIVATE, 0));
	CHECK(!can_map(fake.file, FAKE_AREA, MAP_SHARED, 4096));

	CHECK_EQ(fake_map_area(&fake), 0);
	CHECK(all_bytes(fake.area, FAKE_AREA, 0));
	CHECK(!can_map(fake.file, FAKE_AREA, MAP_SHARED, 0));
	REFUSED(&fake, fake_add_message(&fake, 0, &fake_identity, GiB),
		-ENOTCONN, "not connected");
	CHECK_EQ(fake_connect(&fake), 0);
	CHECK_EQ(fake_connect(&fake), -EISCONN);
	CHECK_EQ(count_devices(), 0);
}

/* With the privileged parent's file and sockets, and then with a new socket. */
static void try_everything(struct fake *fake, const struct fake_disk *disk,
			   struct urbd_ticket ticket)
{
	CHECK(open(URBD_CONTROL_PATH, O_RDWR) < 0);
	CHECK_EQ(fake_connect(fake), -EPERM);
	CHECK_EQ(fake_complete_from(fake, &fake->data, ticket, 0), -EPERM);
	for (int round = 0; round < 2; round++) {
		REFUSED(fake, fake_add_message(fake, 1, &fake_identity, GiB),
			-EPERM, "CAP_SYS_ADMIN");
		REFUSED(fake, fake_attach_message(fake, disk, &fake_identity),
			-EPERM, "CAP_SYS_ADMIN");
		REFUSED(fake, fake_resize_message(fake, 0, MiB), -EPERM,
			"CAP_SYS_ADMIN");
		REFUSED(fake, fake_remove_message(fake, disk->index, true),
			-EPERM, "CAP_SYS_ADMIN");
		CHECK_EQ(module_open(&fake->control, &fake->error), 0);
	}
}

static void unprivileged_messages(void)
{
	struct urbd_request request;
	struct fake_disk disk;
	struct transfer read;
	struct fake fake;
	int status;

	fake_start(&fake);
	disk = fake_add(&fake, 0, &fake_identity, FAKE_SIZE);
	transfer_start(&read, &disk, IORING_OP_READ, 0, 4096, 0);
	request = fake_request(&fake);

	for (int in_namespace = 0; in_namespace < 2; in_namespace++) {
		if (!fork()) {
			CHECK_EQ(in_namespace ?
					 unshare(CLONE_NEWUSER | CLONE_NEWNET) :
					 setuid(NOBODY),
				 0);
			try_everything(&fake, &disk, request.ticket);
			_exit(0);
		}
		CHECK(wait(&status) > 0 && !status);
	}

	CHECK(!transfer_done(&read));
	fake_complete(&fake, &request, URBD_STATUS_OK);
	CHECK_EQ(transfer_wait(&read), 4096);
	check_unchanged(&fake, &disk);
	fake_remove(&fake, &disk);
}

static void check_stray(struct fake *fake, u16 attachment, u16 tag,
			u32 sequence)
{
	const struct urbd_ticket ticket = { attachment, tag, sequence };

	CHECK_EQ(fake_complete_from(fake, &fake->data, ticket, 0), -ESTALE);
}

static void wrong_completions(void)
{
	struct transfer ours, theirs;
	struct urbd_request a, b;
	struct fake_disk disk, other_disk;
	struct fake fake, other;

	fake_start(&fake);
	fake_start(&other);
	disk = fake_add(&fake, 0, &fake_identity, FAKE_SIZE);
	other_disk = fake_add(&other, 5, &fake_identity, FAKE_SIZE);
	transfer_start(&ours, &disk, IORING_OP_READ, 0, 4096, 'o');
	transfer_start(&theirs, &other_disk, IORING_OP_READ, 0, 4096, 't');
	a = fake_request(&fake);
	b = fake_request(&other);

	check_stray(&fake, 0, a.ticket.tag, a.ticket.sequence + 1);
	check_stray(&fake, 0, a.ticket.tag + 1, a.ticket.sequence);
	check_stray(&fake, 0, UINT16_MAX, a.ticket.sequence);
	check_stray(&fake, 1, a.ticket.tag, a.ticket.sequence);
	check_stray(&fake, UINT16_MAX, a.ticket.tag, a.ticket.sequence);
	check_stray(&fake, 5, b.ticket.tag, b.ticket.sequence);
	CHECK_EQ(fake_complete_from(&fake, &fake.control, a.ticket, 0),
		 -ENOTCONN);
	CHECK(!transfer_done(&ours) && !transfer_done(&theirs));

	/* A status that the protocol lacks is an error, and brings no data. */
	CHECK_EQ(fake_complete_from(&fake, &fake.data, a.ticket, -EAGAIN), 0);
	CHECK_EQ(transfer_wait(&ours), -EIO);
	CHECK(all_bytes(ours.data, 4096, 'o'));

	/* Repeated, and then late, when another request has the same tag. */
	check_stray(&fake, 0, a.ticket.tag, a.ticket.sequence);
	transfer_start(&ours, &disk, IORING_OP_WRITE, 0, 4096, 'o');
	CHECK(fake_has_request(&fake, -1));
	CHECK_EQ(fake.batch[0].ticket.tag, a.ticket.tag);
	check_stray(&fake, 0, a.ticket.tag, a.ticket.sequence);
	CHECK(!transfer_done(&ours));
	a = fake_request(&fake);
	fake_complete(&fake, &a, URBD_STATUS_NO_SPACE);
	CHECK_EQ(transfer_wait(&ours), -ENOSPC);

	fake_complete(&other, &b, URBD_STATUS_OK);
	CHECK_EQ(transfer_wait(&theirs), 4096);
	check_serves(&fake, &disk);
	fake_remove(&fake, &disk);
	fake_remove(&other, &other_disk);
}

static void wrong_identity(void)
{
	struct module_identity wrong[4];
	struct fake first, second;
	struct fake_disk disk;

	fake_start(&first);
	fake_start(&second);
	disk = fake_add(&first, 0, &fake_identity, FAKE_SIZE);
	REFUSED(&second, fake_attach_message(&second, &disk, &fake_identity),
		-EBUSY, "another daemon");
	check_serves(&first, &disk);

	/* The socket's end alone ends the channel. */
	netlink_close(&first.data);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		wrong[i] = fake_identity;
	wrong[0].store[15] ^= 1;
	wrong[1].image[15] ^= 1;
	wrong[2].layout.stripe_count++;
	wrong[3].read_only = true;
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		REFUSED(&second, fake_attach_message(&second, &disk, &wrong[i]),
			-EXDEV, "bound to another");

	CHECK_EQ(fake_call(&second,
			   fake_attach_message(&second, &disk, &fake_identity)),
		 disk.index);
	check_unchanged(&second, &disk);
	fake_remove(&second, &disk);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(malformed_messages),	 SCENARIO(steps_out_of_order),
		SCENARIO(unprivileged_messages), SCENARIO(wrong_completions),
		SCENARIO(wrong_identity),	 { 0 },
	};

	return scenario_main(scenarios, argc, argv);
}
