// SPDX-License-Identifier: GPL-2.0
/* The command line's NBD client, against a server that the test plays. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/nbd_client.h"
#include "control/paths.h"
#include "front/nbd/handshake.h"

#include <cmocka.h>

#define IMAGE_SIZE (5 * GiB)
#define LONG_WRITE (8 * MiB)

struct probe {
	struct nbd_call call;
	int err;
	u8 data[BLOCK_BYTES];
};

static struct nbd_client *client;
static int server;

static int find(void *arg, const char *name, bool chosen,
		struct nbd_export *export, struct error *error)
{
	export->size = IMAGE_SIZE;
	return strcmp(name, "image") ? -ENOENT : 0;
}

static void *greet(void *listener)
{
	static const struct handshake_ops ops = { .find = find };
	static struct handshake handshake;
	u8 input[64];
	ssize_t len, used = 0;

	server = accept(*(int *)listener, NULL, NULL);
	len = recv(server, input, sizeof(input), 0);
	handshake_start(&handshake, &ops, NULL);
	while (send(server, handshake.out, handshake.out_len, 0) >= 0 &&
	       used < len) {
		handshake.out_len = 0;
		used += (ssize_t)handshake_step(
			&handshake, (struct slice){ input + used, len - used });
	}
	return NULL;
}

static int set_up(void **state)
{
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	char folder[] = "/tmp/urbd-XXXXXX";
	struct sockaddr_un address;
	struct error error;
	pthread_t thread;

	assert_non_null(mkdtemp(folder));
	setenv("URBD_RUN_DIR", folder, true);
	assert_int_equal(socket_address(folder, NBD_SOCKET, &address, &error),
			 0);
	assert_int_equal(
		bind(listener, (struct sockaddr *)&address, sizeof(address)),
		0);
	assert_int_equal(listen(listener, 1), 0);
	assert_int_equal(pthread_create(&thread, NULL, greet, &listener), 0);
	assert_int_equal(nbd_client_open("image", &client, &error), 0);
	pthread_join(thread, NULL);
	assert_int_equal(nbd_client_size(client), IMAGE_SIZE);
	close(listener);
	unlink(address.sun_path);
	return rmdir(folder);
}

static int tear_down(void **state)
{
	close(server);
	nbd_client_close(client);
	return 0;
}

static void tend(void)
{
	nbd_client_tend(client, -1, 0);
}

static void done(struct nbd_call *call, int err)
{
	struct probe *probe = container_of(call, struct probe, call);

	assert_int_equal(probe->err, -EINPROGRESS);
	probe->err = err;
}

static void queue(struct probe *probe, u16 type, u8 *data, u32 length)
{
	probe->call = (struct nbd_call){ .type = type,
					 .length = length,
					 .offset = IMAGE_SIZE - length,
					 .done = done };
	probe->call.data = data;
	probe->err = -EINPROGRESS;
	nbd_client_queue(client, &probe->call);
}

static void take(void *data, size_t len)
{
	for (size_t at = 0; at < len;) {
		ssize_t got;

		tend();
		got = recv(server, (u8 *)data + at, len - at, MSG_DONTWAIT);
		assert_true(got > 0);
		at += got;
	}
}

static __be64 take_request(const struct probe *probe)
{
	struct nbd_wire_request wire;

	take(&wire, sizeof(wire));
	assert_int_equal(be32_to_cpu(wire.magic), NBD_REQUEST_MAGIC);
	assert_int_equal(be16_to_cpu(wire.type), probe->call.type);
	assert_int_equal(be64_to_cpu(wire.offset), probe->call.offset);
	assert_int_equal(be32_to_cpu(wire.length), probe->call.length);
	return wire.cookie;
}

static __be64 start_read(struct probe *probe)
{
	memset(probe->data, 0, sizeof(probe->data));
	queue(probe, NBD_CMD_READ, probe->data, sizeof(probe->data));
	return take_request(probe);
}

static u8 *put_head(u8 *at, __be64 cookie, u32 error)
{
	const struct nbd_wire_simple_reply head = {
		cpu_to_be32(NBD_SIMPLE_REPLY_MAGIC), cpu_to_be32(error), cookie
	};

	return mempcpy(at, &head, sizeof(head));
}

static void give(const u8 *at, const u8 *end, size_t step)
{
	for (size_t len; at < end; at += len) {
		len = MIN(step, (size_t)(end - at));
		assert_int_equal(send(server, at, len, 0), len);
		tend();
	}
}

static void replies_come_in_any_order_and_any_pieces(void **state)
{
	static const size_t steps[] = { 1, 7, 16, 17, 4100, 4112, 9000 };
	u8 replies[3 * BLOCK_BYTES], blocks[2][BLOCK_BYTES];
	struct probe probes[3];

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		const __be64 first = start_read(&probes[0]);
		const __be64 second = start_read(&probes[1]);
		u8 *end = put_head(replies, start_read(&probes[2]), 0);

		arc4random_buf(blocks, sizeof(blocks));
		end = mempcpy(end, blocks[0], BLOCK_BYTES);
		end = put_head(end, first, NBD_EIO);
		end = mempcpy(put_head(end, second, 0), blocks[1], BLOCK_BYTES);
		give(replies, end, steps[i]);
		assert_int_equal(probes[0].err, -EIO);
		assert_int_equal(probes[1].err, 0);
		assert_int_equal(probes[2].err, 0);
		assert_memory_equal(probes[1].data, blocks[1], BLOCK_BYTES);
		assert_memory_equal(probes[2].data, blocks[0], BLOCK_BYTES);
	}
}

static void a_write_longer_than_the_socket_arrives_whole(void **state)
{
	u8 *data = xzalloc(LONG_WRITE), *seen = xzalloc(LONG_WRITE);
	struct probe write, zero;
	u8 replies[64], *end;

	for (size_t i = 0; i < LONG_WRITE; i++)
		data[i] = i % 251;
	queue(&write, NBD_CMD_WRITE, data, LONG_WRITE);
	queue(&zero, NBD_CMD_WRITE_ZEROES, NULL, 2 * GiB);
	end = put_head(replies, take_request(&write), 0);
	take(seen, LONG_WRITE);
	assert_true(!memcmp(seen, data, LONG_WRITE));
	give(replies, put_head(end, take_request(&zero), NBD_ENOSPC), 64);
	assert_int_equal(write.err, 0);
	assert_int_equal(zero.err, -ENOSPC);
	free(seen);
	free(data);
}

static void a_reply_that_is_cut_short_fails_all_calls(void **state)
{
	struct probe cut, waiting, later;
	u8 reply[BLOCK_BYTES] = { 0 };

	put_head(reply, start_read(&cut), 0);
	start_read(&waiting);
	give(reply, reply + sizeof(reply), sizeof(reply));
	shutdown(server, SHUT_RDWR);
	tend();
	assert_int_equal(cut.err, -ENOTCONN);
	assert_int_equal(waiting.err, -ENOTCONN);
	queue(&later, NBD_CMD_FLUSH, NULL, 0);
	tend();
	assert_int_equal(later.err, -ENOTCONN);
}

static void a_reply_to_no_request_ends_the_connection(void **state)
{
	struct probe probe;
	u8 reply[64];

	give(reply, put_head(reply, ~start_read(&probe), 0), sizeof(reply));
	assert_int_equal(probe.err, -ENOTCONN);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(replies_come_in_any_order_and_any_pieces),
		TEST(a_write_longer_than_the_socket_arrives_whole),
		TEST(a_reply_that_is_cut_short_fails_all_calls),
		TEST(a_reply_to_no_request_ends_the_connection),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
