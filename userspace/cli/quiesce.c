// SPDX-License-Identifier: GPL-2.0
#include "cli/defaults.h"
#include "cli/freeze.h"
#include "cli/quiesce.h"
#include "control/client.h"

/* The flags win over the option. Asking also tells that there is a daemon. */
static int quiesce_mode(const struct args *args, const char *spec, u64 *mode,
			struct error *error)
{
	const bool skip = args_value(args, "skip-quiesce");
	const bool ignore = args_value(args, "ignore-quiesce-error");
	const int err =
		defaults_number(args, spec, OPTION_QUIESCE_MODE, mode, error);

	if (skip && ignore)
		return fail(
			error, -EINVAL,
			"give --skip-quiesce or --ignore-quiesce-error, not both");
	if (skip || ignore)
		*mode = skip ? QUIESCE_SKIP : QUIESCE_IGNORE_ERROR;
	return err;
}

int quiesced_call(const struct args *args, json_object *images,
		  const char *method, json_object *params, struct error *error)
{
	struct freeze freeze = { 0 };
	u64 mode = QUIESCE_REQUIRED;
	/* Without a daemon a freeze would wait for one. */
	int err =
		quiesce_mode(args, json_object_get_string(json_item(images, 0)),
			     &mode, error);

	if (!err && mode != QUIESCE_SKIP &&
	    freeze_begin(&freeze, images, error))
		err = mode == QUIESCE_IGNORE_ERROR ? 0 : -EBUSY;
	err = err ?: client_call(method, json_object_get(params), NULL, error);
	if (!freeze_end(&freeze) && !err && mode != QUIESCE_IGNORE_ERROR)
		err = fail(
			error, -ETIMEDOUT,
			"the filesystems were thawed after %d seconds, so snapshot '%s' may be as after a power cut: remove it and try again",
			FREEZE_SECONDS, json_get_string(params, "spec"));
	return err;
}
