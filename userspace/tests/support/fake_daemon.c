// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/fake_daemon.h"

#define PATIENCE_MS 60000

const struct module_identity fake_identity = {
	.store = "fake store",
	.image = "fake image",
	.layout = { .order = 16, .stripe_unit = 64 * KiB, .stripe_count = 1 },
};

void check_failed(const char *file, int line, const char *what)
{
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
	exit(1);
}

void check_equal(const char *file, int line, const char *what, s64 got,
		 s64 want)
{
	if (got == want)
		return;
	fprintf(stderr, "got %lld, not %lld\n", got, want);
	check_failed(file, line, what);
}

void fake_init(struct fake *fake)
{
	const int on = 1;

	*fake = (struct fake){ .file = -1 };
	CHECK_EQ(module_open(&fake->data, &fake->error), 0);
	CHECK_EQ(module_open(&fake->control, &fake->error), 0);
	CHECK_EQ(setsockopt(netlink_fd(&fake->data), SOL_NETLINK,
			    NETLINK_NO_ENOBUFS, &on, sizeof(on)),
		 0);
}

int fake_map_area(struct fake *fake)
{
	void *area;

	fake->file = open(URBD_CONTROL_PATH, O_RDWR);
	if (fake->file < 0)
		return -errno;
	area = mmap(NULL, FAKE_AREA, PROT_READ | PROT_WRITE, MAP_SHARED,
		    fake->file, 0);
	if (area == MAP_FAILED)
		return -errno;
	fake->area = area;
	return 0;
}

int fake_connect(struct fake *fake)
{
	struct nl_msg *message = module_message(&fake->data, URBD_CMD_CONNECT);

	nla_put_u32(message, URBD_ATTR_CHANNEL, fake->file);
	return module_call(&fake->data, message, &fake->error);
}

void fake_start(struct fake *fake)
{
	fake_init(fake);
	CHECK_EQ(fake_map_area(fake), 0);
	CHECK_EQ(fake_connect(fake), 0);
}

void fake_stop(struct fake *fake)
{
	if (fake->area)
		munmap(fake->area, FAKE_AREA);
	close(fake->file);
	netlink_close(&fake->data);
	netlink_close(&fake->control);
}

static struct nl_msg *target_message(struct fake *fake, enum urbd_cmd cmd,
				     u32 attachment)
{
	struct nl_msg *message = module_message(&fake->control, cmd);

	nla_put_u32(message, URBD_ATTR_CHANNEL, fake->file);
	nla_put_u32(message, URBD_ATTR_ATTACHMENT, attachment);
	return message;
}

static void put_description(struct nl_msg *message, u64 size)
{
	nla_put_u64(message, URBD_ATTR_SIZE, size);
	nla_put_string(message, URBD_ATTR_POOL, "rbd");
	nla_put_string(message, URBD_ATTR_NAMESPACE, "");
	nla_put_string(message, URBD_ATTR_NAME, "fake");
	nla_put_string(message, URBD_ATTR_SNAP, "");
}

struct nl_msg *fake_add_message(struct fake *fake, u32 attachment,
				const struct module_identity *identity,
				u64 size)
{
	struct nl_msg *message = target_message(fake, URBD_CMD_ADD, attachment);

	module_put_identity(message, identity);
	put_description(message, size);
	return message;
}

struct nl_msg *fake_attach_message(struct fake *fake,
				   const struct fake_disk *disk,
				   const struct module_identity *identity)
{
	struct nl_msg *message =
		target_message(fake, URBD_CMD_ATTACH, disk->attachment);

	module_put_identity(message, identity);
	nla_put_u32(message, URBD_ATTR_INDEX, disk->index);
	return message;
}

struct nl_msg *fake_resize_message(struct fake *fake, u32 attachment, u64 size)
{
	struct nl_msg *message =
		target_message(fake, URBD_CMD_UPDATE, attachment);

	put_description(message, size);
	return message;
}

struct nl_msg *fake_remove_message(struct fake *fake, u32 index, bool force)
{
	struct nl_msg *message =
		module_message(&fake->control, URBD_CMD_REMOVE);

	nla_put_u32(message, URBD_ATTR_INDEX, index);
	if (force)
		nla_put_flag(message, URBD_ATTR_FORCE);
	return message;
}

int fake_call(struct fake *fake, struct nl_msg *message)
{
	return module_call(&fake->control, message, &fake->error);
}

static bool readable(const struct netlink *socket, int milliseconds)
{
	struct pollfd wanted = { netlink_fd(socket), POLLIN, 0 };

	return TEMP_FAILURE_RETRY(poll(&wanted, 1, milliseconds)) > 0;
}

int fake_wait_serving(struct fake *fake)
{
	while (!readable(&fake->control, 0)) {
		if (fake_has_request(fake, 2)) {
			const struct urbd_request request = fake_request(fake);

			memset(fake_buffer(fake, &request), 0, URBD_AREA_BLOCK);
			fake_complete(fake, &request, URBD_STATUS_OK);
		}
	}
	return module_wait(&fake->control, &fake->error);
}

struct fake_disk fake_add(struct fake *fake, u16 attachment,
			  const struct module_identity *identity, u64 size)
{
	struct nl_msg *message =
		fake_add_message(fake, attachment, identity, size);
	struct fake_disk disk = { .attachment = attachment };
	char path[32];
	int index;

	CHECK_EQ(netlink_send(&fake->control, message, &fake->error), 0);
	index = fake_wait_serving(fake);
	CHECK(index >= 0);
	disk.index = index;
	snprintf(path, sizeof(path), "/dev/urbd%d", index);
	disk.fd = open(path, O_RDWR | O_DIRECT);
	CHECK(disk.fd >= 0);
	return disk;
}

void fake_remove(struct fake *fake, const struct fake_disk *disk)
{
	close(disk->fd);
	CHECK_EQ(fake_call(fake, fake_remove_message(fake, disk->index, true)),
		 disk->index);
}

static int send_completions(struct fake *fake, struct netlink *socket,
			    const struct urbd_completion *completions,
			    int count)
{
	struct nl_msg *message = module_message(socket, URBD_CMD_COMPLETE);

	nla_put(message, URBD_ATTR_COMPLETIONS,
		count * (int)sizeof(*completions), completions);
	return netlink_send(socket, message, &fake->error);
}

bool fake_has_request(struct fake *fake, int milliseconds)
{
	struct nlattr *attrs[URBD_ATTR_MAX + 1];

	if (fake->taken < fake->count)
		return true;
	if (!readable(&fake->data, milliseconds))
		return false;
	CHECK_EQ(netlink_receive(&fake->data, attrs, URBD_ATTR_MAX,
				 &fake->error),
		 URBD_CMD_REQUESTS);
	fake->taken = 0;
	fake->count = nla_memcpy(fake->batch, attrs[URBD_ATTR_REQUESTS],
				 sizeof(fake->batch)) /
		      sizeof(fake->batch[0]);
	if (attrs[URBD_ATTR_HOLDING])
		CHECK_EQ(send_completions(fake, &fake->data, NULL, 0), 0);
	return true;
}

struct urbd_request fake_request(struct fake *fake)
{
	CHECK(fake_has_request(fake, PATIENCE_MS));
	return fake->batch[fake->taken++];
}

u8 *fake_buffer(const struct fake *fake, const struct urbd_request *request)
{
	return fake->area + (size_t)request->block * URBD_AREA_BLOCK;
}

/* A refusal is queued before the send returns. No request may be queued. */
int fake_complete_from(struct fake *fake, struct netlink *socket,
		       struct urbd_ticket ticket, u32 status)
{
	const struct urbd_completion completion = { ticket, status };
	struct nlattr *attrs[URBD_ATTR_MAX + 1];

	CHECK_EQ(send_completions(fake, socket, &completion, 1), 0);
	if (!readable(socket, 0))
		return 0;
	return netlink_receive(socket, attrs, URBD_ATTR_MAX, &fake->error);
}

/* If it is refused, the next fake_has_request() fails. */
void fake_complete(struct fake *fake, const struct urbd_request *request,
		   u32 status)
{
	const struct urbd_completion completion = { request->ticket, status };

	CHECK_EQ(send_completions(fake, &fake->data, &completion, 1), 0);
}

static struct io_uring *ring(void)
{
	static struct io_uring shared;

	if (!shared.sq.sqes)
		CHECK_EQ(io_uring_queue_init(512, &shared, 0), 0);
	return &shared;
}

struct io_uring_sqe *transfer_prepare(struct transfer *transfer,
				      const struct fake_disk *disk, int op,
				      u64 offset, u32 length, u8 fill)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(ring());

	*transfer = (struct transfer){
		.data = xalloc_blocks(DIV_ROUND_UP(length, BLOCK_BYTES)),
	};
	memset(transfer->data, fill, length);
	io_uring_prep_rw(op, sqe, disk->fd, transfer->data, length, offset);
	io_uring_sqe_set_data(sqe, transfer);
	return sqe;
}

void transfers_submit(void)
{
	CHECK(io_uring_submit(ring()) > 0);
}

/* How many requests the module has been given and has not ended. */
static u64 in_flight(const struct fake_disk *disk)
{
	char path[64], text[64] = "", *writes;
	u64 reads;
	int fd;

	snprintf(path, sizeof(path), "/sys/block/urbd%u/inflight", disk->index);
	fd = open(path, O_RDONLY);
	CHECK(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	reads = strtoull(text, &writes, 10);
	return reads + strtoull(writes, NULL, 10);
}

void transfer_start(struct transfer *transfer, const struct fake_disk *disk,
		    int op, u64 offset, u32 length, u8 fill)
{
	const u64 before = in_flight(disk);

	transfer_prepare(transfer, disk, op, offset, length, fill);
	transfers_submit();
	/*
	 * io_uring may leave it to a worker, and a later one would overtake it.
	 */
	for (int ms = 0; in_flight(disk) == before && !transfer_done(transfer);
	     ms++) {
		CHECK(ms < PATIENCE_MS);
		usleep(1000);
	}
}

bool transfer_done(struct transfer *transfer)
{
	struct io_uring_cqe *cqe;

	while (!io_uring_peek_cqe(ring(), &cqe)) {
		struct transfer *ended = io_uring_cqe_get_data(cqe);

		ended->done = true;
		ended->result = cqe->res;
		io_uring_cqe_seen(ring(), cqe);
	}
	return transfer->done;
}

int transfer_wait(struct transfer *transfer)
{
	struct io_uring_cqe *cqe;

	while (!transfer_done(transfer))
		io_uring_wait_cqe(ring(), &cqe);
	return transfer->result;
}

bool all_bytes(const u8 *data, size_t length, u8 value)
{
	return data[0] == value && !memcmp(data, data + 1, length - 1);
}

static void count_device(void *count, const struct module_device *device)
{
	++*(u32 *)count;
}

u32 count_devices(void)
{
	u32 count = 0;

	module_for_each_device(count_device, &count);
	return count;
}

int scenario_main(const struct scenario *scenarios, int argc, char **argv)
{
	for (const struct scenario *s = scenarios; argc == 2 && s->name; s++) {
		if (!strcmp(s->name, argv[1])) {
			s->run();
			return 0;
		}
	}
	fprintf(stderr, "usage: %s SCENARIO, one of:\n", argv[0]);
	for (const struct scenario *s = scenarios; s->name; s++)
		fprintf(stderr, "  %s\n", s->name);
	return 2;
}
