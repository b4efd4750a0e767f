// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/socket.h>

#include "cli/nbd_client.h"
#include "control/client.h"
#include "control/paths.h"
#include "image/spec.h"

#define SOCKET_BUFFER MiB

int nbd_client_failure(struct error *error)
{
	return fail(error, -(nbd_get_errno() ?: EIO), "%s", nbd_get_error());
}

int nbd_client_explain(int err, struct error *error)
{
	if (err == -EPERM)
		return fail(
			error, err,
			"another client holds the image's lock: 'urbd status' names it");
	if (err == -ENOSPC)
		return fail(error, err,
			    "no space: the store is full, or the image shrank");
	if (err == -ENOTCONN)
		return fail(error, err, "the daemon closed the connection");
	return fail(error, err, "a request failed: %s", strerror(-err));
}

/* libnbd keeps the text of a refusal to itself, so ask the daemon again. */
static int explain_refusal(const char *spec, struct error *error)
{
	json_object *params = json_object_new_object();
	const int err = nbd_client_failure(error);

	json_set_string(params, "spec", spec);
	return client_call("urbd.image.Get", params, NULL, error) ?: err;
}

static int connect_to(struct nbd_handle *nbd, const char *spec,
		      struct error *error)
{
	const int bytes = SOCKET_BUFFER;
	int fd;

	if (nbd_set_pread_initialize(nbd, false) ||
	    nbd_set_export_name(nbd, spec))
		return nbd_client_failure(error);
	fd = client_connect(NBD_SOCKET, error);
	if (fd < 0)
		return fd;
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes));
	return nbd_connect_socket(nbd, fd) ? explain_refusal(spec, error) : 0;
}

static int connect_to_ceph(struct nbd_handle *nbd, const char *spec,
			   struct error *error)
{
	json_object *params, *loan = NULL;
	struct client *client;
	int err = client_open(&client, error);

	if (err)
		return err;
	params = json_object_new_object();
	json_set_string(params, "spec", spec);
	err = client_ask(client, "urbd.ceph.Lend", params, &loan, error);
	err = err ?: connect_to(nbd, json_get_string(loan, "spec"), error);
	json_object_put(loan);
	client_close(client);
	return err;
}

int nbd_client_open(const char *spec, struct nbd_handle **out,
		    struct error *error)
{
	struct nbd_handle *nbd = nbd_create();
	const int err = !nbd		   ? nbd_client_failure(error) :
			is_ceph_spec(spec) ? connect_to_ceph(nbd, spec, error) :
					     connect_to(nbd, spec, error);

	if (err)
		nbd_close(nbd);
	else
		*out = nbd;
	return err;
}
