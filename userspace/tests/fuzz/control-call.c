// SPDX-License-Identifier: GPL-2.0
/*
 * Whatever a client sends to the image methods, it gets one well-formed reply.
 */
#include <stdlib.h>
#include <string.h>

#include "control/methods.h"
#include "tests/support/image-rig.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t len);

#define MAX_IMAGES 32

static struct rig *rig;
static struct outcome replied;

static void receive(struct call *call, json_object *message, bool last)
{
	size_t len;
	const char *text = message_text(message, &len);
	json_object *parsed = message_parse(text, len - 1);

	if (replied.done || strlen(text) != len - 1 ||
	    !json_get(parsed, "parameters"))
		abort();
	replied.done = last;
	json_object_put(parsed);
	json_object_put(message);
}

static bool abandoned(struct call *call)
{
	return false;
}

static void when_sent(struct call *call, struct task *task)
{
	sched_defer(&rig->sim.sched, task);
}

static void run(const char *text, size_t len)
{
	static const struct call_ops ops = { .send = receive,
					     .when_sent = when_sent,
					     .abandoned = abandoned };
	struct settings settings;
	struct served served = { .sched = &rig->sim.sched,
				 .array = rig->array,
				 .catalog = rig->catalog,
				 .settings = &settings };
	const struct service services[] = {
		{ image_methods, &served }, { scrub_methods, &served },
		{ place_methods, &served }, { name_methods, &served },
		{ group_methods, &served }, { 0 }
	};
	struct call call;

	settings_init(&settings);
	replied.done = false;
	call_start(&call, &ops, services, text, len);
	if (rig_wait(rig, &replied))
		abort();
	settings_destroy(&settings);
}

/*
 * One byte makes a value: a short name, a small number, or near a power of 2.
 */
static json_object *make_value(enum param_type type, u8 byte)
{
	static const char *const names[] = { "a",   "b",       "rbd", "rbd/a",
					     "a@s", "rbd/n/a", "p/a", "" };

	if (type == PARAM_STRING)
		return json_object_new_string(names[byte % ARRAY_SIZE(names)]);
	if (type == PARAM_BOOL)
		return json_object_new_boolean(byte % 2);
	return json_object_new_uint64(
		byte < 64 ? byte : (1ULL << byte % 64) + byte / 64 - 2);
}

/* The first byte picks a method, and the next its values. The rest is spliced
 * in. */
static void run_shaped(const u8 *data, size_t len)
{
	const struct method *method = image_methods;
	json_object *call = json_object_new_object();
	json_object *params = json_object_new_object();
	size_t at = 1, size;
	char *text;

	for (u8 skip = data[0] % 8; skip && method->name; skip--)
		method++;
	method = method->name ? method : scrub_methods;
	for (const struct param *p = method->params; p->name && at < len; p++)
		json_set(params, p->name, make_value(p->type, data[at++]));
	json_set_string(call, "method", method->name);
	json_set_bool(call, "more", true);
	json_set(call, "parameters", params);
	text = xstrdup(message_text(call, &size));
	for (; data[0] & 64 && at + 1 < len; at += 2)
		text[data[at] % (size - 1)] = (char)data[at + 1];
	run(text, strlen(text));
	free(text);
	json_object_put(call);
}

static int count_image(void *count, const char *spec)
{
	return ++*(u32 *)count > MAX_IMAGES;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t len)
{
	u32 count = 0;

	if (rig &&
	    image_for_each_spec(rig->catalog, NULL, count_image, &count)) {
		rig_free(rig);
		rig = NULL;
	}
	rig = rig ?: rig_new(1);
	if (len && data[0] >= 128)
		run_shaped(data, len);
	else
		run((const char *)data, len);
	return 0;
}
