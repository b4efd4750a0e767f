// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/client.h"
#include "control/cluster.h"
#include "control/paths.h"

#define MAX_ERRNO 255

static int explain(const char *path, int err, struct error *error)
{
	if (err == -ENOENT || err == -ECONNREFUSED)
		return fail(
			error, -ECONNREFUSED,
			"no daemon is listening on %s: see 'systemctl status urbdd', start one with 'urbdd --store PATH --daemon', or set URBD_RUN_DIR to the run folder of yours",
			path);
	if (err == -EACCES)
		return fail(
			error, err,
			"no permission to use %s: run this as the daemon's user, for example with sudo",
			path);
	return fail(error, err, "cannot connect to %s: %s", path,
		    strerror(-err));
}

int client_connect(const char *name, struct error *error)
{
	struct sockaddr_un address;
	char *run_dir = run_dir_path();
	int fd, err = socket_address(run_dir, name, &address, error);

	free(run_dir);
	if (err)
		return err;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return explain(address.sun_path, -errno, error);
	if (!connect(fd, (const struct sockaddr *)&address, sizeof(address)))
		return fd;
	err = -errno;
	close(fd);
	return explain(address.sun_path, err, error);
}

static int lost(struct error *error)
{
	return fail(
		error, -ECONNRESET,
		"the daemon stopped before it answered: the command took effect wholly or not at all");
}

static int send_call(int fd, json_object *call, struct error *error)
{
	size_t len;
	const char *text = message_text(call, &len);

	if (len > CALL_MAX_BYTES)
		return fail(error, -E2BIG, "the arguments exceed %llu bytes",
			    CALL_MAX_BYTES);
	while (len) {
		const ssize_t sent = send(fd, text, len, MSG_NOSIGNAL);

		if (sent < 0)
			return lost(error);
		text += sent;
		len -= sent;
	}
	return 0;
}

static int receive(FILE *stream, json_object **reply, struct error *error)
{
	char *text = NULL;
	size_t room = 0;
	const ssize_t len = getdelim(&text, &room, '\0', stream);
	const bool whole = len > 0 && !text[len - 1];

	*reply = whole ? message_parse(text, len - 1) : NULL;
	free(text);
	if (!whole)
		return lost(error);
	if (!json_object_is_type(json_get(*reply, "parameters"),
				 json_type_object))
		return fail(error, -EBADMSG, "the daemon's reply is malformed");
	return 0;
}

static int take_result(json_object *reply, json_object **result,
		       struct error *error)
{
	json_object *params = json_get(reply, "parameters");

	if (json_get(reply, "error"))
		return fail(error,
			    -(int)CLAMP(json_get_u64(params, "errno"), 1,
					MAX_ERRNO),
			    "%s", json_get_string(params, "message") ?: "");
	if (result)
		*result = json_object_get(params);
	return 0;
}

struct client {
	FILE *stream;
	void (*progress)(void *arg, json_object *report);
	void *arg;
};

int client_open(struct client **out, struct error *error)
{
	const int fd = client_connect(CONTROL_SOCKET, error);
	FILE *stream;

	if (fd < 0)
		return fd;
	stream = fdopen(fd, "r");
	if (!stream) {
		close(fd);
		fail(error, -ENOMEM, "out of memory");
		return -ENOMEM;
	}
	*out = xzalloc(sizeof(**out));
	(*out)->stream = stream;
	return 0;
}

void client_close(struct client *client)
{
	fclose(client->stream);
	free(client);
}

int client_ask(struct client *client, const char *method, json_object *params,
	       json_object **result, struct error *error)
{
	json_object *call = json_object_new_object(), *reply = NULL;
	int err;

	json_set_string(call, "method", method);
	json_set(call, "parameters", params);
	json_set_bool(call, "more", client->progress);
	cluster_attach(call);
	err = send_call(fileno(client->stream), call, error);
	while (!err) {
		json_object_put(reply);
		err = receive(client->stream, &reply, error);
		if (err || !client->progress ||
		    !json_get_bool(reply, "continues"))
			break;
		client->progress(client->arg, json_get(reply, "parameters"));
	}
	if (!err)
		err = take_result(reply, result, error);
	json_object_put(reply);
	json_object_put(call);
	return err;
}

int client_stream(const char *method, json_object *params,
		  void (*progress)(void *arg, json_object *report), void *arg,
		  json_object **result, struct error *error)
{
	struct client *client;
	int err = client_open(&client, error);

	if (err) {
		json_object_put(params);
		return err;
	}
	client->progress = progress;
	client->arg = arg;
	err = client_ask(client, method, params, result, error);
	client_close(client);
	return err;
}

int client_call(const char *method, json_object *params, json_object **result,
		struct error *error)
{
	return client_stream(method, params, NULL, NULL, result, error);
}

static void add_rows(json_object *rows, json_object *more)
{
	json_object *row;

	json_for_each(row, more)
		json_object_array_add(rows, json_object_get(row));
}

static void add_snapshots(void *rows, json_object *page)
{
	add_rows(rows, json_get(page, "snapshots"));
}

int client_list_snapshots(json_object *params, json_object **out,
			  struct error *error)
{
	json_object *rows = json_object_new_array(), *page = NULL;
	const int err = client_stream("urbd.snap.List", params, add_snapshots,
				      rows, &page, error);

	add_snapshots(rows, page);
	json_object_put(page);
	if (err)
		json_object_put(rows);
	else
		*out = rows;
	return err;
}

static void add_page(void *rows, json_object *page)
{
	add_rows(rows, json_get(page, "images"));
}

int client_list(const char *method, json_object *params, const char *cursor,
		json_object **out, struct error *error)
{
	json_object *rows = json_object_new_array(), *page = NULL, *last;
	bool more = true;
	int err = 0;

	params = params ?: json_object_new_object();
	while (more && !(err = client_stream(method, json_object_get(params),
					     add_page, rows, &page, error))) {
		add_page(rows, page);
		last = json_item(rows, json_object_array_length(rows) - 1);
		json_set_string(params, "after",
				cursor ? json_get_string(last, cursor) :
					 json_object_get_string(last));
		more = json_get_bool(page, "more");
		json_object_put(page);
	}
	json_object_put(params);
	if (err)
		json_object_put(rows);
	else
		*out = rows;
	return err;
}
