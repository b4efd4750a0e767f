// SPDX-License-Identifier: GPL-2.0
/* What the module sends to a daemon, held against urbd/protocol.h. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/fake_daemon.h"

#define OBJECT (64 * KiB)
#define TiB (1024 * GiB)

static struct urbd_request expect(struct fake *fake, enum urbd_op op,
				  u64 object, u32 offset, u32 length)
{
	const struct urbd_request request = fake_request(fake);

	CHECK_EQ(request.op, op);
	CHECK_EQ(request.object, object);
	CHECK_EQ(request.offset, offset);
	CHECK_EQ(request.length, length);
	return request;
}

static struct urbd_request expect_write(struct fake *fake, u64 object,
					u32 length, u8 fill)
{
	const struct urbd_request request =
		expect(fake, URBD_OP_WRITE, object, 0, length);

	CHECK(all_bytes(fake_buffer(fake, &request), length, fill));
	return request;
}

static void flush_and_fua(void)
{
	struct urbd_request request;
	struct transfer transfer;
	struct io_uring_sqe *sqe;
	struct fake_disk disk;
	struct fake fake;

	fake_start(&fake);
	disk = fake_add(&fake, 0, &fake_identity, FAKE_SIZE);
	sqe = transfer_prepare(&transfer, &disk, IORING_OP_WRITE, 0, 2 * OBJECT,
			       'f');
	sqe->rw_flags = RWF_DSYNC;
	transfers_submit();
	for (u64 object = 0; object < 2; object++) {
		request = expect_write(&fake, object, OBJECT, 'f');
		CHECK_EQ(request.flags,
			 URBD_REQUEST_FUA |
				 (object ? URBD_REQUEST_FOLLOWS : 0));
		fake_complete(&fake, &request, URBD_STATUS_OK);
	}
	CHECK_EQ(transfer_wait(&transfer), 2 * OBJECT);

	sqe = transfer_prepare(&transfer, &disk, IORING_OP_FSYNC, 0, 1, 0);
	io_uring_prep_fsync(sqe, disk.fd, 0);
	io_uring_sqe_set_data(sqe, &transfer);
	transfers_submit();
	request = expect(&fake, URBD_OP_FLUSH, 0, 0, 0);
	fake_complete(&fake, &request, URBD_STATUS_IO_ERROR);
	CHECK_EQ(transfer_wait(&transfer), -EIO);
	fake_remove(&fake, &disk);
}

/* Gives the number of requests, which must cover exactly the range. */
static u32 zero_range(struct fake *fake, const struct fake_disk *disk,
		      unsigned long how, u64 offset, u64 length)
{
	u64 range[2] = { offset, length };
	u64 borders = 0;
	u32 count = 0;
	int status;

	if (!fork())
		_exit(ioctl(disk->fd, how, range));
	/* They may come in any order, and inner borders cancel out. */
	for (u64 covered = 0; covered < length; count++) {
		const struct urbd_request request = fake_request(fake);
		const u64 start = request.object * OBJECT + request.offset;

		CHECK_EQ(request.op, URBD_OP_ZERO);
		CHECK(start >= offset &&
		      start + request.length <= offset + length);
		borders ^= start ^ (start + request.length);
		covered += request.length;
		fake_complete(fake, &request, URBD_STATUS_OK);
	}
	CHECK_EQ(borders, offset ^ (offset + length));
	CHECK(wait(&status) > 0 && !status);
	CHECK(!fake_has_request(fake, 0));
	return count;
}

static void large_discards(void)
{
	struct fake_disk disk;
	struct fake fake;

	fake_start(&fake);
	disk = fake_add(&fake, 0, &fake_identity, 5 * TiB);
	CHECK_EQ(zero_range(&fake, &disk, BLKDISCARD, 0, 2 * GiB), 1);
	CHECK_EQ(zero_range(&fake, &disk, BLKZEROOUT, 0, 4 * GiB), 2);
	CHECK_EQ(zero_range(&fake, &disk, BLKZEROOUT, 4 * TiB + 512, 1024), 1);
	CHECK(zero_range(&fake, &disk, BLKDISCARD, 3 * TiB - 512, 4 * GiB) <=
	      9);
	/* The block layer cuts it up, and not on the borders of objects. */
	CHECK(zero_range(&fake, &disk, BLKDISCARD, 0, 2 * TiB) <= 4096);
	fake_remove(&fake, &disk);
}

/* The later write overlaps only the part of the first that was completed. */
static void resend_to_next_daemon(void)
{
	struct transfer first, later, pending, waiting;
	struct urbd_request request;
	struct fake dead, next;
	struct fake_disk disk;

	fake_start(&dead);
	disk = fake_add(&dead, 0, &fake_identity, FAKE_SIZE);
	transfer_start(&first, &disk, IORING_OP_WRITE, 0, 2 * OBJECT, '1');
	request = expect_write(&dead, 0, OBJECT, '1');
	fake_complete(&dead, &request, URBD_STATUS_OK);
	expect_write(&dead, 1, OBJECT, '1');
	transfer_start(&later, &disk, IORING_OP_WRITE, 0, 4096, '2');
	request = expect_write(&dead, 0, 4096, '2');
	fake_complete(&dead, &request, URBD_STATUS_OK);
	CHECK_EQ(transfer_wait(&later), 4096);
	transfer_start(&pending, &disk, IORING_OP_WRITE, OBJECT, 4096, '3');
	expect_write(&dead, 1, 4096, '3');

	/* Its buffers outlive the channel, and are no longer looked at. */
	netlink_close(&dead.data);
	transfer_start(&waiting, &disk, IORING_OP_WRITE, OBJECT, 512, '4');
	fake_start(&next);
	disk.attachment = 9;
	CHECK_EQ(fake_call(&next,
			   fake_attach_message(&next, &disk, &fake_identity)),
		 disk.index);
	memset(dead.area, 'x', FAKE_AREA);
	fake_stop(&dead);

	request = expect_write(&next, 1, OBJECT, '1');
	fake_complete(&next, &request, URBD_STATUS_OK);
	request = expect_write(&next, 1, 4096, '3');
	fake_complete(&next, &request, URBD_STATUS_OK);
	request = expect_write(&next, 1, 512, '4');
	fake_complete(&next, &request, URBD_STATUS_OK);
	CHECK_EQ(transfer_wait(&first), 2 * OBJECT);
	CHECK_EQ(transfer_wait(&pending), 4096);
	CHECK_EQ(transfer_wait(&waiting), 512);
	CHECK(!fake_has_request(&next, 0));
	fake_remove(&next, &disk);
}

static void removal_in_flight(void)
{
	struct urbd_request stuck, closing, request;
	struct transfer read, write;
	struct fake_disk disk, other;
	struct fake fake;

	fake_start(&fake);
	disk = fake_add(&fake, 0, &fake_identity, FAKE_SIZE);
	other = fake_add(&fake, 1, &fake_identity, FAKE_SIZE);
	transfer_start(&read, &disk, IORING_OP_READ, 0, 4096, 'r');
	stuck = fake_request(&fake);
	fake_remove(&fake, &disk);
	CHECK_EQ(transfer_wait(&read), -EIO);
	closing = expect(&fake, URBD_OP_CLOSE, 0, 0, 0);
	fake_complete(&fake, &closing, URBD_STATUS_OK);

	/* The daemon's read lands late, and in nobody else's buffer. */
	transfer_start(&write, &other, IORING_OP_WRITE, 0, 4096, 'w');
	CHECK(fake_has_request(&fake, -1));
	memset(fake_buffer(&fake, &stuck), 'x', 4096);
	request = expect_write(&fake, 0, 4096, 'w');
	fake_complete(&fake, &request, URBD_STATUS_OK);
	CHECK_EQ(transfer_wait(&write), 4096);

	CHECK_EQ(fake_call(&fake,
			   fake_add_message(&fake, 0, &fake_identity, GiB)),
		 -EEXIST);
	fake_complete(&fake, &stuck, URBD_STATUS_OK);
	CHECK(all_bytes(read.data, 4096, 'r'));
	disk = fake_add(&fake, 0, &fake_identity, FAKE_SIZE);
	fake_remove(&fake, &disk);
	fake_remove(&fake, &other);
}

/* Leaves the requests of other devices hanging. Gives how many it served. */
static u32 serve_only(struct fake *fake, u16 attachment, u64 from, u32 length)
{
	u32 count = 0;

	for (u64 at = from; at < from + length;) {
		const struct urbd_request request = fake_request(fake);
		const u64 end = at + request.length;

		if (request.ticket.attachment != attachment)
			continue;
		CHECK_EQ(request.object * OBJECT + request.offset, at);
		CHECK(end % 4096 == 0 || end == from + length);
		for (u8 *byte = fake_buffer(fake, &request); at < end; at++)
			*byte++ = at % 251;
		fake_complete(fake, &request, URBD_STATUS_OK);
		count++;
	}
	return count;
}

static void stuck_devices(void)
{
	enum {
		STUCK = 12,
		FROM = 512,
		LENGTH = OBJECT - 1024
	};
	struct transfer reads[STUCK], read;
	struct fake_disk disks[STUCK + 1];
	struct fake fake;

	fake_start(&fake);
	for (int i = 0; i <= STUCK; i++)
		disks[i] = fake_add(&fake, i, &fake_identity, FAKE_SIZE);
	for (int i = 0; i < STUCK; i++)
		transfer_start(&reads[i], &disks[i], IORING_OP_READ, 0,
			       MAX(4 * MiB >> i, OBJECT), 0);

	/* So little is left that one object's worth takes several turns. */
	transfer_start(&read, &disks[STUCK], IORING_OP_READ, FROM, LENGTH, 0);
	CHECK(serve_only(&fake, STUCK, FROM, LENGTH) > 1);
	CHECK_EQ(transfer_wait(&read), LENGTH);
	for (u32 i = 0; i < LENGTH; i++)
		CHECK_EQ(read.data[i], (FROM + i) % 251);

	for (int i = 0; i <= STUCK; i++)
		fake_remove(&fake, &disks[i]);
}

static void full_socket(void)
{
	struct module_identity identity = fake_identity;
	const int smallest = 1;
	struct transfer writes[4];
	struct fake_disk disk;
	struct fake fake;

	identity.layout = (struct urbd_layout){ 12, 512, 1 << 20 };
	fake_start(&fake);
	setsockopt(netlink_fd(&fake.data), SOL_SOCKET, SO_RCVBUF, &smallest,
		   sizeof(smallest));
	disk = fake_add(&fake, 0, &identity, FAKE_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++)
		transfer_start(&writes[i], &disk, IORING_OP_WRITE, i * OBJECT,
			       OBJECT, i);

	/* No completion prompts the module while all its pieces are out. */
	for (u32 sector = 0; sector < ARRAY_SIZE(writes) * OBJECT / 512;) {
		struct urbd_request requests[256];

		for (size_t i = 0; i < ARRAY_SIZE(requests); i++, sector++)
			requests[i] = expect_write(&fake, sector, 512,
						   sector * 512 / OBJECT);
		for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
			fake_complete(&fake, &requests[i], URBD_STATUS_OK);
	}
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++)
		CHECK_EQ(transfer_wait(&writes[i]), OBJECT);
	fake_remove(&fake, &disk);
}

static void damage_in_merged_reads(void)
{
	enum {
		READS = 4,
		BAD = 2
	};
	struct urbd_request request;
	struct transfer reads[READS];
	struct fake_disk disk;
	struct fake fake;

	fake_start(&fake);
	disk = fake_add(&fake, 0, &fake_identity, FAKE_SIZE);
	for (int i = 0; i < READS; i++)
		transfer_prepare(&reads[i], &disk, IORING_OP_READ, i * 4096,
				 4096, 0);
	transfers_submit();
	request = expect(&fake, URBD_OP_READ, 0, 0, READS * 4096);
	fake_complete(&fake, &request, URBD_STATUS_IO_ERROR);

	for (int i = 0; i < READS; i++) {
		request = expect(&fake, URBD_OP_READ, 0, i * 4096, 4096);
		memset(fake_buffer(&fake, &request), 'a' + i, 4096);
		fake_complete(&fake, &request,
			      i == BAD ? URBD_STATUS_IO_ERROR : URBD_STATUS_OK);
	}
	for (int i = 0; i < READS; i++) {
		CHECK_EQ(transfer_wait(&reads[i]), i == BAD ? -EIO : 4096);
		CHECK(all_bytes(reads[i].data, 4096, i == BAD ? 0 : 'a' + i));
	}
	fake_remove(&fake, &disk);
}

static void resize_with_uevent(void)
{
	static const u64 sizes[] = { 2 * GiB, 0, 5 * TiB + 700 };
	const struct sockaddr_nl all = { .nl_family = AF_NETLINK,
					 .nl_groups = 1 };
	const int events =
		socket(AF_NETLINK, SOCK_DGRAM, NETLINK_KOBJECT_UEVENT);
	struct fake_disk disk;
	struct fake fake;

	fake_start(&fake);
	disk = fake_add(&fake, 0, &fake_identity, FAKE_SIZE);
	CHECK_EQ(bind(events, (const void *)&all, sizeof(all)), 0);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		char event[1024];
		ssize_t len;
		u64 size;

		CHECK_EQ(fake_call(&fake,
				   fake_resize_message(&fake, 0, sizes[i])),
			 disk.index);
		CHECK_EQ(ioctl(disk.fd, BLKGETSIZE64, &size), 0);
		CHECK_EQ(size, ROUND_DOWN(sizes[i], 512));
		len = recv(events, event, sizeof(event), MSG_DONTWAIT);
		CHECK(len > 0 && memmem(event, len, "RESIZE=1", 9));
	}
	fake_remove(&fake, &disk);
}

static void stuck_partition_scan(void)
{
	struct fake stuck, other;
	struct fake_disk disk;
	u32 index;

	fake_start(&stuck);
	fake_start(&other);
	disk = fake_add(&other, 0, &fake_identity, FAKE_SIZE);
	index = disk.index + 1;
	CHECK_EQ(netlink_send(&stuck.control,
			      fake_add_message(&stuck, 0, &fake_identity, GiB),
			      &stuck.error),
		 0);
	CHECK_EQ(fake_request(&stuck).op, URBD_OP_READ);

	CHECK_EQ(fake_call(&other, fake_resize_message(&other, 0, MiB)),
		 disk.index);
	fake_remove(&other, &disk);
	CHECK_EQ(fake_call(&other, fake_remove_message(&other, index, false)),
		 -EBUSY);
	CHECK_EQ(fake_call(&other, fake_remove_message(&other, index, true)),
		 index);
	CHECK_EQ(count_devices(), 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(flush_and_fua),	  SCENARIO(large_discards),
		SCENARIO(resend_to_next_daemon),  SCENARIO(removal_in_flight),
		SCENARIO(stuck_devices),	  SCENARIO(full_socket),
		SCENARIO(damage_in_merged_reads), SCENARIO(resize_with_uevent),
		SCENARIO(stuck_partition_scan),	  { 0 },
	};

	return scenario_main(scenarios, argc, argv);
}
