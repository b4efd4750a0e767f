// SPDX-License-Identifier: GPL-2.0
/* An NBD server's export, for reading. */
#include <string.h>

#include "remote/lazy_libnbd.h"
#include "remote/sample.h"

#define MAX_STATUS_BYTES GiB

static int failure(void)
{
	return -(nbd_get_errno() ?: EIO);
}

static int close_export(struct remote *remote, struct remote_call *call)
{
	nbd_close(remote->state);
	return 0;
}

/* A server that is not asked for its block size must serve any alignment. */
static s64 connect_to(struct nbd_handle *nbd, const char *uri)
{
	if (!nbd || nbd_set_request_block_size(nbd, false) ||
	    nbd_set_uri_allow_local_file(nbd, true) ||
	    nbd_add_meta_context(nbd, LIBNBD_CONTEXT_BASE_ALLOCATION) ||
	    nbd_connect_uri(nbd, uri))
		return -1;
	return nbd_get_size(nbd);
}

static int open_export(struct remote *remote, struct remote_call *call)
{
	s64 size;
	int err;

	remote->state = nbd_create();
	size = connect_to(remote->state, remote->address);
	remote->info.size = size;
	if (size < 0)
		err = fail(call->error, failure(), "cannot connect to '%s': %s",
			   remote->address, nbd_get_error());
	else
		err = remote_identify(remote, 0, call->error);
	if (err)
		close_export(remote, call);
	return err;
}

static int take_status(void *arg, const char *context, uint64_t offset,
		       uint32_t *entries, size_t count, int *error)
{
	struct io *io = arg;

	if (count >= 2 && entries[0] &&
	    !strcmp(context, LIBNBD_CONTEXT_BASE_ALLOCATION)) {
		io->run.length = MIN(entries[0], io->length);
		io->run.hole = entries[1] & LIBNBD_STATE_ZERO;
	}
	return 0;
}

static int find_run(struct nbd_handle *nbd, struct remote_io *io)
{
	const nbd_extent_callback callback = { .callback = take_status,
					       .user_data = &io->io };

	io->io.run.length = io->io.length;
	io->io.run.hole = false;
	if (nbd_can_meta_context(nbd, LIBNBD_CONTEXT_BASE_ALLOCATION) != 1)
		return 0;
	return nbd_block_status(nbd, MIN(io->io.length, MAX_STATUS_BYTES),
				io->at, callback, LIBNBD_CMD_FLAG_REQ_ONE);
}

static int transfer(struct remote *remote, struct remote_io *io)
{
	struct nbd_handle *nbd = remote->state;

	if (io->io.op == IO_EXTENT)
		return find_run(nbd, io) ? failure() : 0;
	if (io->io.op != IO_READ)
		return -EROFS;
	return nbd_pread(nbd, io->io.buf, io->io.length, io->at, 0) ?
		       failure() :
		       0;
}

const struct remote_ops nbd_remote = {
	.call = { [REMOTE_OPEN] = open_export, [REMOTE_CLOSE] = close_export },
	.transfer = transfer,
};
