// SPDX-License-Identifier: GPL-2.0
/* An NBD server's export, for reading. */
#include <stdlib.h>
#include <string.h>

#include "remote/lazy_libnbd.h"
#include "remote/sample.h"

#define MAX_STATUS_BYTES GiB
#define PATIENCE_S 30

struct client {
	struct nbd_handle *nbd;
	bool silent; /* an answer would now land in a buffer that has gone */
};

static int failure(void)
{
	return -(nbd_get_errno() ?: EIO);
}

/*
 * A server that has vanished closes nothing, and would hold up even an abort.
 */
static int await_server(struct client *client)
{
	const int result = nbd_poll(client->nbd, PATIENCE_S * 1000);

	client->silent = !result;
	return result < 0 ? failure() : result ? 0 : -ETIMEDOUT;
}

static int await_command(struct client *client, s64 cookie)
{
	int result = cookie < 0 ? -1 : 0, err = 0;

	while (!err && !result) {
		result = nbd_aio_command_completed(client->nbd, cookie);
		err = result ? 0 : await_server(client);
	}
	return result < 0 ? failure() : err;
}

static int close_export(struct remote *remote, struct remote_call *call)
{
	struct client *client = remote->state;

	nbd_close(client->nbd);
	free(client);
	return 0;
}

/* A server that is not asked for its block size must serve any alignment. */
static s64 connect_to(struct client *client, const char *uri)
{
	struct nbd_handle *nbd = client->nbd = nbd_create();

	if (!nbd || nbd_set_request_block_size(nbd, false) ||
	    nbd_set_uri_allow_local_file(nbd, true) ||
	    nbd_add_meta_context(nbd, LIBNBD_CONTEXT_BASE_ALLOCATION) ||
	    nbd_aio_connect_uri(nbd, uri))
		return -1;
	while (nbd_aio_is_connecting(nbd)) {
		if (await_server(client))
			return -1;
	}
	return nbd_get_size(nbd);
}

static int open_export(struct remote *remote, struct remote_call *call)
{
	struct client *client = remote->state = xzalloc(sizeof(*client));
	const s64 size = connect_to(client, remote->address);
	int err;

	remote->info.size = size;
	if (client->silent)
		err = fail(
			call->error, -ETIMEDOUT,
			"'%s' has not answered for %d s: see that its server runs, and has room for another client",
			remote->address, PATIENCE_S);
	else if (size < 0)
		err = fail(call->error, failure(), "cannot connect to '%s': %s",
			   remote->address, nbd_get_error());
	else
		err = remote_identify(remote, 0, call->error);
	if (err)
		close_export(remote, call);
	return err;
}

/* NOLINTBEGIN(readability-non-const-parameter): libnbd fixes the type. */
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
/* NOLINTEND(readability-non-const-parameter) */

static int find_run(struct client *client, struct remote_io *io)
{
	const nbd_extent_callback callback = { .callback = take_status,
					       .user_data = &io->io };
	struct nbd_handle *nbd = client->nbd;

	io->io.run.length = io->io.length;
	io->io.run.hole = false;
	if (nbd_can_meta_context(nbd, LIBNBD_CONTEXT_BASE_ALLOCATION) != 1)
		return 0;
	return await_command(
		client,
		nbd_aio_block_status(nbd, MIN(io->io.length, MAX_STATUS_BYTES),
				     io->at, callback, NBD_NULL_COMPLETION,
				     LIBNBD_CMD_FLAG_REQ_ONE));
}

static int transfer(struct remote *remote, struct remote_io *io)
{
	struct client *client = remote->state;

	if (client->silent)
		return -ETIMEDOUT;
	if (io->io.op == IO_EXTENT)
		return find_run(client, io);
	if (io->io.op != IO_READ)
		return -EROFS;
	return await_command(client, nbd_aio_pread(client->nbd, io->io.buf,
						   io->io.length, io->at,
						   NBD_NULL_COMPLETION, 0));
}

const struct remote_ops nbd_remote = {
	.call = { [REMOTE_OPEN] = open_export, [REMOTE_CLOSE] = close_export },
	.transfer = transfer,
};
