// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/draft.h"
#include "cli/image.h"

static json_object *params_for(const char *image, const char *snapshot)
{
	char *spec = format_text("%s%s%s", image, snapshot ? "@" : "",
				 snapshot ?: "");
	json_object *params = params_about(spec);

	free(spec);
	return params;
}

static int ask(struct draft *draft, const char *method, json_object *params,
	       json_object **result)
{
	return client_ask(draft->client, method, params, result, draft->error);
}

static int write_run(struct draft *draft, u64 offset, u64 length, u8 *data)
{
	if (!length || (!data && draft->blank))
		return 0;
	return pump_write(draft->pump, offset, length, data);
}

int draft_write(struct draft *draft, u64 offset, u64 length, u8 *data)
{
	const u64 unit = draft->sparse_size;
	bool in_zeros = !data;
	u64 start = 0;
	int err = 0;

	for (u64 at = 0, part; data && at < length && !err; at += part) {
		part = MIN(length - at, unit - (offset + at) % unit);
		if (bytes_are_zero(data + at, part) == in_zeros)
			continue;
		err = write_run(draft, offset + start, at - start,
				in_zeros ? NULL : data + start);
		in_zeros = !in_zeros;
		start = at;
	}
	return err   ?:
		       write_run(draft, offset + start, length - start,
				 in_zeros ? NULL : data + start);
}

static int take(struct taker *taker, u64 offset, u64 length, const void *data)
{
	struct draft *draft = container_of(taker, struct draft, taker);
	u8 *buffer = NULL;

	if (data) {
		const int err = pump_reserve(draft->pump, length, &buffer);

		if (err)
			return err;
		memcpy(buffer, data, length);
	}
	return draft_write(draft, offset, length, buffer);
}

static int start(struct draft *draft, const char *method, json_object *params)
{
	json_object *result;
	int err = client_open(&draft->client, draft->error);

	if (err) {
		json_object_put(params);
		return err;
	}
	err = ask(draft, method, params, &result);
	if (err)
		return err;
	draft->spec = xstrdup(json_get_string(result, "spec"));
	json_object_put(result);
	err = ask(draft, "urbd.image.Get", params_for(draft->spec, NULL),
		  &result);
	if (err)
		return err;
	draft->size = json_get_u64(result, "size");
	json_object_put(result);
	draft->taker.take = take;
	return pump_open(draft->spec, NULL, draft->error, &draft->pump);
}

int draft_create(struct draft *draft, const char *spec,
		 const struct shape *shape, const char *parent)
{
	json_object *params = params_for(spec, NULL);

	shape_params(params, shape);
	json_set_string(params, "parent", parent);
	return start(draft, "urbd.stage.Create", params);
}

int draft_open(struct draft *draft, const char *spec)
{
	return start(draft, "urbd.stage.Open", params_for(spec, NULL));
}

int draft_open_replica(struct draft *draft, const char *spec, const char *base)
{
	json_object *params = params_for(spec, NULL);

	json_set_string(params, "mirror_base", base);
	return start(draft, "urbd.stage.Open", params);
}

int draft_resize(struct draft *draft, u64 size)
{
	json_object *params;
	const int err = pump_drain(draft->pump);

	if (err || size == draft->size)
		return err;
	draft->size = size;
	params = params_for(draft->spec, NULL);
	json_set_u64(params, "size", size);
	json_set_bool(params, "allow_shrink", true);
	return ask(draft, "urbd.image.Resize", params, NULL);
}

static int protect_snapshot(struct draft *draft, const char *name)
{
	json_object *params = params_for(draft->spec, name);

	json_set_bool(params, "protect", true);
	return ask(draft, "urbd.snap.Protect", params, NULL);
}

int draft_snapshot(struct draft *draft, const char *name, bool protect)
{
	int err = pump_drain(draft->pump);

	err = err   ?:
		      ask(draft, "urbd.snap.Create",
			  params_for(draft->spec, name), NULL);
	if (err || !protect)
		return err;
	return protect_snapshot(draft, name);
}

static int commit(struct draft *draft, const struct diff_header *diff)
{
	json_object *params = params_for(draft->spec, NULL);

	if (diff && *diff->to) {
		json_set_string(params, "snapshot", diff->to);
		json_set_bool(params, "protect", diff->protected);
	}
	return ask(draft, "urbd.stage.Commit", params, NULL);
}

int draft_end(struct draft *draft, int err, const struct diff_header *diff)
{
	if (draft->pump) {
		err = err ?: pump_drain(draft->pump);
		pump_close(draft->pump);
	}
	err = err ?: commit(draft, diff);
	if (draft->client)
		client_close(draft->client);
	free(draft->spec);
	return err;
}
