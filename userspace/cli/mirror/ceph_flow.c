// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "cli/mirror/ceph_flow.h"

/* Pieces come in order, so small ones must be many to keep many OSDs busy. */
#define DEPTH 512
#define MAX_BYTES (32 * PUMP_CHUNK)
/* librbd starts on all objects of a range at once. */
#define ZERO_OBJECTS 32

struct piece {
	rbd_completion_t
		completion; /* NULL for zeros that a reader passes on */
	u64 offset, length;
	u64 weight; /* what it counts towards MAX_BYTES */
	char *buffer;
};

struct conveyor {
	struct taker writer;
	struct marked *image;
	struct taker *taker; /* NULL if it writes */
	bool blank;
	u64 issued, retired, weight;
	int err;
	struct piece pieces[DEPTH];
};

static void retire(struct conveyor *belt)
{
	struct piece *piece = &belt->pieces[belt->retired++ % DEPTH];
	const bool data = piece->completion;
	ssize_t result = 0;

	if (data) {
		marked_be_patient(belt->image);
		rbd_aio_wait_for_complete(piece->completion);
		result = rbd_aio_get_return_value(piece->completion);
		rbd_aio_release(piece->completion);
		piece->completion = NULL;
	}
	if (data && belt->taker && result >= 0 && (u64)result != piece->length)
		result = -EIO;
	belt->err = belt->err ?:
				marked_fail(belt->image, (int)MIN(result, 0),
					    belt->taker ? "read" : "write");
	if (!belt->err && belt->taker)
		belt->err = belt->taker->take(belt->taker, piece->offset,
					      piece->length, piece->buffer);
	free(piece->buffer);
	piece->buffer = NULL;
	belt->weight -= piece->weight;
}

static struct piece *next_piece(struct conveyor *belt, u64 offset, u64 length,
				bool asks)
{
	struct piece *piece = &belt->pieces[belt->issued % DEPTH];
	const u64 weight = MIN(length, PUMP_CHUNK);

	while (belt->issued - belt->retired == DEPTH ||
	       belt->weight + weight > MAX_BYTES)
		retire(belt);
	belt->issued++;
	belt->weight += weight;
	piece->weight = weight;
	piece->offset = offset;
	piece->length = length;
	if (asks)
		rbd_aio_create_completion(NULL, NULL, &piece->completion);
	return piece;
}

static int end(struct conveyor *belt)
{
	int err;

	while (belt->retired < belt->issued)
		retire(belt);
	err = belt->err;
	free(belt);
	return err;
}

static void read_extent(struct conveyor *belt, rbd_image_t handle,
			const struct remote_extent *extent)
{
	const u64 stop = extent->offset + extent->length;

	if (!extent->exists) {
		next_piece(belt, extent->offset, extent->length, false);
		return;
	}
	for (u64 at = extent->offset, len; at < stop && !belt->err; at += len) {
		struct piece *piece;

		len = MIN(stop - at, PUMP_CHUNK - at % PUMP_CHUNK);
		piece = next_piece(belt, at, len, true);
		piece->buffer = xreallocarray(NULL, len, 1);
		rbd_aio_read(handle, at, len, piece->buffer, piece->completion);
	}
}

static int read_changes(struct conveyor *belt, struct session *then,
			const char *from)
{
	for (u64 at = 0; at < then->info.size && !belt->err;) {
		struct remote_call call = { .snap = from,
					    .offset = at,
					    .end = then->info.size,
					    .error = belt->image->error };

		marked_be_patient(belt->image);
		belt->err = ceph_changes(then, &call);
		for (size_t i = 0; i < call.count && !belt->err; i++)
			read_extent(belt, then->image, &call.extents[i]);
		free(call.extents);
		at = call.end;
	}
	return end(belt);
}

int ceph_send(struct marked *image, const char *from, const char *to,
	      struct taker *taker)
{
	struct session then = image->session;
	uint64_t size = 0;
	int err = rbd_open_by_id_read_only(then.pool, then.id, &then.image, to);

	if (err)
		return marked_fail(image, err, "open a snapshot of");
	err = marked_fail(image, rbd_get_size(then.image, &size), "open");
	if (!err) {
		struct conveyor *belt = xzalloc(sizeof(*belt));

		belt->image = image;
		belt->taker = taker;
		then.info.size = size;
		err = read_changes(belt, &then, from);
	}
	rbd_close(then.image);
	return err;
}

/* As it is set up, librbd copies what it writes. */
static int write_extent(struct taker *writer, u64 offset, u64 length,
			const void *data)
{
	struct conveyor *belt = container_of(writer, struct conveyor, writer);
	const struct session *session = &belt->image->session;
	const u64 unit = (u64)ZERO_OBJECTS << session->info.layout.order;
	const u64 stop = offset + length;

	marked_be_patient(belt->image);
	if (data && !bytes_are_zero(data, length)) {
		rbd_aio_write(
			session->image, offset, length, data,
			next_piece(belt, offset, length, true)->completion);
		return belt->err;
	}
	for (u64 at = offset, len; at < stop && !belt->blank && !belt->err;
	     at += len) {
		len = MIN(stop - at, unit - at % unit);
		rbd_aio_write_zeroes(
			session->image, at, len,
			next_piece(belt, at, len, true)->completion, 0, 0);
	}
	return belt->err;
}

struct taker *ceph_writer_new(struct marked *image, bool blank)
{
	struct conveyor *belt = xzalloc(sizeof(*belt));

	belt->writer.take = write_extent;
	belt->image = image;
	belt->blank = blank;
	return &belt->writer;
}

int ceph_writer_end(struct taker *writer)
{
	return end(container_of(writer, struct conveyor, writer));
}
