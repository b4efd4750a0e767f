// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/text.h"
#include "control/call.h"
#include "image/spec.h"

static const char *const type_names[] = {
	[PARAM_STRING] = "a string",
	[PARAM_U64] = "a whole number",
	[PARAM_BOOL] = "true or false",
};

static bool has_type(json_object *value, enum param_type type)
{
	switch (type) {
	case PARAM_STRING:
		return json_object_is_type(value, json_type_string) &&
		       strlen(json_object_get_string(value)) ==
			       (size_t)json_object_get_string_len(value);
	case PARAM_U64:
		return json_object_is_type(value, json_type_int) &&
		       json_object_get_int64(value) >= 0;
	default:
		return json_object_is_type(value, json_type_boolean);
	}
}

static const struct param *find_param(const struct method *method,
				      const char *name)
{
	for (const struct param *p = method->params; p && p->name; p++) {
		if (!strcmp(p->name, name))
			return p;
	}
	return NULL;
}

static int check_params(struct call *call, const struct method *method)
{
	if (!json_object_is_type(call->params, json_type_object))
		return fail(&call->error, -EINVAL,
			    "the parameters must be an object");
	json_object_object_foreach(call->params, key, value) {
		const struct param *param = find_param(method, key);

		if (!param)
			return fail(&call->error, -EINVAL,
				    "%s has no parameter '%s'", method->name,
				    key);
		if (!has_type(value, param->type))
			return fail(&call->error, -EINVAL,
				    "the parameter '%s' must be %s",
				    param->name, type_names[param->type]);
	}
	for (const struct param *p = method->params; p && p->name; p++) {
		if (p->required && !json_get(call->params, p->name))
			return fail(&call->error, -EINVAL,
				    "%s needs the parameter '%s'", method->name,
				    p->name);
	}
	return 0;
}

/* Sets *@service to the one that has it. */
static const struct method *find_method(const struct service **service,
					const char *prefix, const char *name)
{
	const size_t skip = strlen(prefix);

	for (; (*service)->methods; ++*service) {
		for (const struct method *m = (*service)->methods; m->name;
		     m++) {
			if (!strncmp(m->name, prefix, skip) &&
			    !strcmp(m->name + skip, name))
				return m;
		}
	}
	return NULL;
}

static bool needs_twin(const struct call *call, const char *name)
{
	static const char *const take_both[] = { "urbd.cache.", "urbd.ceph.",
						 "urbd.migration.",
						 "urbd.mirror.", "urbd.task." };
	static const char *const keys[] = { "spec", "pool", "dest", "parent" };

	for (size_t i = 0; i < ARRAY_SIZE(take_both); i++) {
		if (has_prefix(name, take_both[i]))
			return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (is_ceph_spec(json_get_string(call->params, keys[i])))
			return true;
	}
	return false;
}

int refuse_for_ceph(struct error *error)
{
	return fail(
		error, -EOPNOTSUPP,
		"a name that starts with '" CEPH_PREFIX
		"' means a Ceph cluster, where urbd only maps, shows, copies and migrates images: use rbd for this");
}

/* Gives an error only if no method has taken the call. */
static int dispatch(struct call *call)
{
	const char *name = json_get_string(call->request, "method");
	const struct service *service = call->services;
	const struct method *method;

	if (!has_type(json_get(call->request, "method"), PARAM_STRING))
		return fail(&call->error, -EBADMSG,
			    "a call must be a JSON object that names a method");
	if (!json_get(call->request, "parameters"))
		json_set(call->request, "parameters", json_object_new_object());
	call->params = json_get(call->request, "parameters");
	method = find_method(&service, "", name);
	if (!method || is_ceph_spec(name))
		return fail(
			&call->error, -EOPNOTSUPP,
			"urbdd " URBD_VERSION
			" has no method '%s': restart it if it was upgraded",
			name);
	if (check_params(call, method))
		return -EINVAL;
	if (needs_twin(call, name)) {
		service = call->services;
		method = find_method(&service, CEPH_PREFIX, name);
	}
	if (!method)
		return refuse_for_ceph(&call->error);
	method->run(call, service->context);
	return 0;
}

void call_restart(struct call *call)
{
	const int err = dispatch(call);

	if (err)
		call_finish(call, err);
}

const char *call_string(const struct call *call, const char *name)
{
	return json_get_string(call->params, name);
}

const char *call_spec(const struct call *call)
{
	return call_string(call, "spec");
}

const char *call_connection(const struct call *call)
{
	return json_get_string(call->request, "ceph");
}

void call_start(struct call *call, const struct call_ops *ops,
		const struct service *services, const char *text, size_t len)
{
	*call = (struct call){
		.result = json_object_new_object(),
		.ops = ops,
		.services = services,
		.request = message_parse(text, len),
	};
	call_restart(call);
}

void call_finish(struct call *call, int err)
{
	json_object *reply = json_object_new_object();

	if (err) {
		json_object_put(call->result);
		call->result = json_object_new_object();
		json_set_u64(call->result, "errno", -err);
		json_set_string(call->result, "message",
				*call->error.text ? call->error.text :
						    strerror(-err));
		json_set_string(reply, "error", "urbd.Refused");
	}
	json_set(reply, "parameters", call->result);
	json_object_put(call->request);
	call->ops->send(call, reply, true);
}

void call_done(void *call, int err)
{
	call_finish(call, err);
}

void call_progress(struct call *call, json_object *progress)
{
	json_object *reply = json_object_new_object();

	json_set(reply, "parameters", progress);
	json_set_bool(reply, "continues", true);
	if (json_get_bool(call->request, "more"))
		call->ops->send(call, reply, false);
	else
		json_object_put(reply);
}

bool call_send_page(struct call *call, struct task *next)
{
	if (!json_get_bool(call->request, "more") || call_abandoned(call))
		return false;
	call_progress(call, call->result);
	call->result = json_object_new_object();
	call->ops->when_sent(call, next);
	return true;
}

json_object *call_names(struct call *call)
{
	json_object *names = json_object_new_array();

	json_set(call->result, "names", names);
	return names;
}

bool call_abandoned(struct call *call)
{
	return call->ops->abandoned(call);
}

void call_percent(struct call *call, u32 percent)
{
	json_object *progress;

	if (call->told == percent + 1)
		return;
	call->told = percent + 1;
	progress = json_object_new_object();
	json_set_u64(progress, "percent", percent);
	call_progress(call, progress);
}

bool call_proceed(struct call *call, u32 percent)
{
	call_percent(call, percent);
	return !call_abandoned(call);
}

void call_at_hangup(struct call *call, struct task *task)
{
	call->ops->at_hangup(call, task);
}
