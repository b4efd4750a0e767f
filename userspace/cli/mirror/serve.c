// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "cli/mirror/serve.h"
#include "cli/mirror/wire.h"
#include "image/spec.h"
#include "mirror/peer.h"

struct server {
	struct wire *wire;
	struct site *(*new_site)(const char *spec, struct error *error);
	struct error *error;
	struct site *site;
	json_object *opening; /* it has the texts of site->other */
};

static int make_site(struct server *server, json_object *message)
{
	const char *text = json_get_string(message, "spec") ?: "";
	struct spec spec;
	const int err = spec_parse(text, NULL, &spec, server->error);

	if (err)
		return err;
	server->opening = json_object_get(message);
	server->site = server->new_site(text, server->error);
	server->site->other = (struct counterpart){
		.site = json_get_string(message, "site") ?: "",
		.name = json_get_string(message, "site_name") ?: "",
	};
	wire_set_timeout(server->wire,
			 MIN(peer_timeout(message), PEER_MAX_TIMEOUT));
	return 0;
}

/* Takes over @pairs. Gives @err, unless that is 0 and the wire fails. */
static int answer(struct server *server, int err, json_object *pairs)
{
	json_object *message = json_object_new_object();
	const struct error why = *server->error;

	json_set(message, "pairs", pairs);
	if (!err) {
		state_to_json(message, &server->site->state);
		return wire_send(server->wire, message);
	}
	json_set_u64(message, "errno", -err);
	json_set_string(message, "message", why.text);
	wire_send(server->wire, message);
	*server->error = why;
	return err;
}

/* Amid extents there can be no answer: the caller quotes the standard error. */
static int send_changes(struct server *server, struct order *order)
{
	int err = answer(server, 0, NULL);

	err = err   ?:
		      wire_begin_extents(server->wire, order->shape.size,
					 &order->taker);
	err = err ?: site_perform(server->site, order);
	return err ?: wire_end_extents(server->wire);
}

static int obey(struct server *server, json_object *message)
{
	struct order order;
	int err = 0;

	if (!order_from_json(message, &order))
		return answer(
			server,
			fail(server->error, -EBADMSG, "the order is malformed"),
			NULL);
	if (!server->site)
		err = make_site(server, message);
	if (!err && order.verb == SITE_SEND)
		return send_changes(server, &order);
	err = err ?: site_perform(server->site, &order);
	err = answer(server, err,
		     !err && order.verb == SITE_GET_METADATA ? order.pairs :
							       NULL);
	if (err || order.verb != SITE_RECEIVE)
		return err;
	return wire_receive_extents(server->wire, order.shape.size,
				    server->site->taker);
}

int mirror_serve(int in, int out,
		 struct site *(*new_site)(const char *spec,
					  struct error *error),
		 struct error *error)
{
	struct server server = {
		.wire = wire_new(in, out, -1, PEER_DEFAULT_TIMEOUT, error),
		.new_site = new_site,
		.error = error,
	};
	int err = wire_greet(server.wire);
	bool ended = false;

	while (!err) {
		json_object *message;

		err = wire_receive(server.wire, &message);
		ended = err == -ENODATA;
		err = err ?: obey(&server, message);
		json_object_put(message);
	}
	site_close(server.site);
	json_object_put(server.opening);
	wire_close(server.wire, false);
	return ended ? 0 : err;
}
