// SPDX-License-Identifier: GPL-2.0
/*
 * Whatever a caller sends to `mirror serve`, a site gets only orders that suit
 * it, and extents within the image. The first byte chooses the site's role, and
 * how much of a good visit comes before the input. The rest is also read as a
 * site's state, an interval and a start time.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/mirror/serve.h"
#include "cli/mirror/wire.h"
#include "control/message.h"
#include "image/schedule.h"

#define ID "00000000-0000-0000-0000-000000000000"
#define SNAP ".mirror." ID "."
#define SHAPE \
	"\"size\":65536,\"order\":22,\"stripe_unit\":4194304,\"stripe_count\":1"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* A tab stands for the zero byte that ends a message. */
static const char *const visit[] = {
	WIRE_BANNER,
	"{\"verb\":\"open\",\"spec\":\"disk\"}\t",
	"{\"verb\":\"receive\",\"base\":\"" SNAP "a\",\"target\":\"" SNAP
	"b\",",
	"\"global_id\":\"" ID "\"," SHAPE "}\t",
	"rbd diff v1\n",
};

static enum mirror_role role;
static u64 image_size;

static int take(struct taker *taker, u64 offset, u64 length, const void *data)
{
	assert(length && length <= image_size && offset <= image_size - length);
	assert(!data || length <= PUMP_CHUNK);
	return 0;
}

static int perform(struct site *site, struct order *order)
{
	static struct taker taker = { take };
	static const u8 block[BLOCK_BYTES] = { 1 };

	if (order->verb == SITE_OPEN) {
		site->state = (struct mirror_state){ .site = ID "/rbd",
						     .role = role };
		if (is_mirrored(&site->state)) {
			take_mirror_id(site->state.id, ID);
			state_add(&site->state, SNAP "a");
		}
		return 0;
	}
	assert(role != ROLE_UNMIRRORED);
	if (order->verb == SITE_RECEIVE || order->verb == SITE_SET_METADATA)
		assert(role != ROLE_PRIMARY);
	if (order->verb == SITE_RECEIVE) {
		image_size = order->shape.size;
		site->taker = &taker;
	}
	if (order->verb == SITE_GET_METADATA)
		order->pairs = json_object_new_object();
	if (order->verb != SITE_SEND)
		return 0;
	assert(!strcmp(order->target, SNAP "a"));
	return order->taker->take(order->taker, 0, sizeof(block), block);
}

static void close_site(struct site *site)
{
	free(site);
}

static struct site *new_site(const char *spec, struct error *error)
{
	static const struct site_ops ops = {
		.perform = { [0 ... SITE_VERBS - 1] = perform },
		.close = close_site,
	};

	return site_new(sizeof(struct site), &ops, spec, error);
}

static void serve(u8 choice, const u8 *data, size_t size)
{
	const int in = memfd_create("visit", 0);
	FILE *file = fdopen(dup(in), "w");
	struct error error;

	role = choice % (ROLE_REPLICA + 1);
	for (u32 i = 0; i < choice / 4 % (ARRAY_SIZE(visit) + 1); i++) {
		for (const char *at = visit[i]; *at; at++)
			fputc(*at == '\t' ? '\0' : *at, file);
	}
	fwrite(data, 1, size, file);
	fclose(file);
	lseek(in, 0, SEEK_SET);
	mirror_serve(in, open("/dev/null", O_WRONLY), new_site, &error);
}

static void read_state(const char *text)
{
	json_object *message = message_parse(text, strlen(text));
	json_object *again = json_object_new_object();
	struct mirror_state state, copy;
	struct mirror_plan plan;
	struct error error;

	if (state_from_json(message, &state)) {
		state_to_json(again, &state);
		assert(state_from_json(again, &copy));
		assert(!strcmp(state_last(&state), state_last(&copy)));
		mirror_judge(&state, &copy, &plan, &error);
	}
	json_object_put(again);
	json_object_put(message);
}

static void read_times(const char *text)
{
	struct error error;
	u64 seconds, again;

	if (!parse_interval(text, &seconds, &error)) {
		assert(!parse_interval(interval_text(seconds).text, &again,
				       &error));
		assert(seconds && again == seconds);
	}
	if (!parse_start_time(text, &seconds, &error)) {
		assert(!parse_start_time(start_time_text(seconds).text, &again,
					 &error));
		assert(again == seconds);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text, *state;

	if (!size)
		return 0;
	serve(*data, data + 1, size - 1);
	text = memcpy(xzalloc(size), data + 1, size - 1);
	state = format_text("{\"site\":\"" ID
			    "/rbd\",\"role\":\"replica\",\"global_id\":\"" ID
			    "\"," SHAPE ",\"snapshots\":[\"" SNAP "%s\"]}",
			    text);
	read_state(text);
	read_state(state);
	read_times(text);
	free(state);
	free(text);
	return 0;
}
