// SPDX-License-Identifier: GPL-2.0
/* librbd copies what it writes, and reads into a buffer of the request's. */
#include <stdlib.h>
#include <string.h>

#include "base/spin.h"
#include "remote/ceph/link.h"

/* librbd starts on all objects of a range at once, and counts in an int. */
#define ZERO_OBJECTS 128
#define ZERO_MAX_BYTES (1 * GiB)
#define EXTENT_OBJECTS 4096

struct request {
	struct link *link;
	struct remote_io *io;
	struct task returned;
	rbd_completion_t completion;
	u64 issued; /* bytes */
	bool needs_flush;
	u8 data[];
};

static u64 bytes_in_flight, peak_bytes;

u64 link_peak_bytes(void)
{
	return peak_bytes;
}

static u64 copied_bytes(const struct io *io)
{
	return io->op == IO_ZERO ? 0 : io->length;
}

static void completed(rbd_completion_t completion, void *arg)
{
	struct request *request = arg;

	link_post(request->link, &request->returned);
}

static void issue(struct request *request)
{
	const struct remote_io *io = request->io;
	const u32 order = io->remote->info.layout.order;
	rbd_image_t image = request->link->session.image;
	const u64 at = io->at + request->issued;
	u64 length = io->io.length - request->issued;
	rbd_completion_t c;

	rbd_aio_create_completion(request, completed, &c);
	request->completion = c;
	if (!length) {
		request->needs_flush = false;
		rbd_aio_flush(image, c);
	} else if (io->io.op == IO_READ) {
		rbd_aio_read(image, at, length, (char *)request->data, c);
	} else if (io->io.op == IO_WRITE) {
		rbd_aio_write(image, at, length, io->io.buf, c);
	} else {
		length = MIN(length,
			     MIN((u64)ZERO_OBJECTS << order, ZERO_MAX_BYTES));
		rbd_aio_write_zeroes(image, at, length, c, 0, 0);
	}
	request->issued += length;
	spin_give_way();
}

static int explain(struct link *link, int err)
{
	struct error error;

	if (err && !link->complained) {
		session_fail(&link->session, err, "read or write", &error);
		report(REPORT_ERROR, "%s", error.text);
	}
	link->complained = err;
	return err == -EROFS ? -EPERM : ceph_errno(err);
}

static void returned(struct task *task)
{
	struct request *request = container_of(task, struct request, returned);
	struct remote_io *io = request->io;
	ssize_t result;

	if (links_let_go())
		return;
	spin_give_way();
	result = rbd_aio_get_return_value(request->completion);
	rbd_aio_release(request->completion);
	/* The image has shrunk. */
	if (io->io.op == IO_READ && result >= 0 && (u64)result != io->io.length)
		result = -EINVAL;
	if (result >= 0 &&
	    (request->issued < io->io.length || request->needs_flush)) {
		issue(request);
		return;
	}
	if (result >= 0 && io->io.op == IO_READ)
		memcpy(io->io.buf, request->data, io->io.length);
	bytes_in_flight -= copied_bytes(&io->io);
	list_del(&io->link);
	remote_io_end(io, explain(request->link, (int)MIN(result, 0)));
	free(request);
}

struct survey {
	struct remote_call call;
	struct remote_io *io;
	struct error error;
};

/* If the map cannot be read, "data" is still a true answer. */
static void surveyed(struct remote_call *call, int err)
{
	struct survey *survey = container_of(call, struct survey, call);
	const struct remote_extent *first = call->count ? call->extents : NULL;
	struct remote_io *io = survey->io;

	io->io.run.hole = !err && (!first || first->offset > io->at);
	if (!first)
		io->io.run.length = call->end - io->at;
	else if (io->io.run.hole)
		io->io.run.length = first->offset - io->at;
	else
		io->io.run.length = first->length;
	remote_io_end(io, 0);
	free(call->extents);
	free(survey);
}

static void find_extent(struct remote *remote, struct remote_io *io)
{
	const u64 reach = (u64)EXTENT_OBJECTS << remote->info.layout.order;
	struct survey *survey;

	if (!(remote->info.features & RBD_FEATURE_FAST_DIFF)) {
		io->io.run.hole = false;
		io->io.run.length = io->io.length;
		remote_io_end(io, 0);
		return;
	}
	survey = xzalloc(sizeof(*survey));
	survey->io = io;
	survey->call = (struct remote_call){
		.verb = REMOTE_CHANGES,
		.offset = io->at,
		.end = io->at + MIN(io->io.length, reach),
		.error = &survey->error,
		.done = surveyed,
	};
	remote_call(remote, &survey->call);
}

static void start(struct link *link, struct remote_io *io)
{
	const bool reads = io->io.op == IO_READ;
	struct request *request = xreallocarray(
		NULL, 1, sizeof(*request) + (reads ? io->io.length : 0));

	*request = (struct request){
		.link = link,
		.io = io,
		.returned.run = returned,
		.needs_flush = !reads && link->session.writes_back,
	};
	bytes_in_flight += copied_bytes(&io->io);
	peak_bytes = MAX(peak_bytes, bytes_in_flight);
	list_add_tail(&link->requests, &io->link);
	issue(request);
}

/* A write completes once the cluster has it for good, so a flush is idle. */
void ceph_submit(struct remote *remote, struct remote_io *io)
{
	if (links_let_go())
		remote_io_end(io, -ESHUTDOWN);
	else if (io->io.op == IO_FLUSH)
		remote_io_end(io, 0);
	else if (io->io.op == IO_EXTENT)
		find_extent(remote, io);
	else
		start(remote->state, io);
}

void link_abandon_requests(struct link *link)
{
	struct remote_io *io;

	while ((io = list_pop(&link->requests, struct remote_io, link)))
		remote_io_end(io, -ESHUTDOWN);
}
