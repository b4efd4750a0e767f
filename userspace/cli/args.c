// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/text.h"
#include "cli/command.h"
#include "image/spec.h"

const char *args_value(const struct args *args, const char *name)
{
	const struct flag *flags = args->command->flags;

	for (size_t i = 0; flags && flags[i].name; i++) {
		if (!strcmp(flags[i].name, name))
			return args->values[i];
	}
	return NULL;
}

int args_number(const struct args *args, const char *name, u64 *out,
		struct error *error)
{
	const char *text = args_value(args, name);
	struct error why;

	if (text && parse_number(text, out, &why))
		return fail(error, -EUSAGE, "--%s: %s", name, why.text);
	return 0;
}

int args_size(const struct args *args, const char *name, u64 unit, u64 *out,
	      struct error *error)
{
	const char *text = args_value(args, name);
	struct error why;

	if (text && parse_size(text, unit, out, &why))
		return fail(error, -EUSAGE, "--%s: %s", name, why.text);
	return 0;
}

int args_store_size(const struct args *args, u64 *size, struct error *error)
{
	const int err = args_size(args, "size", MiB, size, error);

	if (!err && !*size && args_value(args, "size"))
		return fail(error, -EINVAL, "a store's size cannot be 0");
	return err;
}

int args_spec(const struct args *args, char **out, struct error *error)
{
	const char *name = args_value(args, "image") ?: args->operands[0];
	const char *id = args_value(args, "image-id"), *text = id ?: name;
	const struct spec_defaults defaults = {
		.pool = args_value(args, "pool"),
		.namespace = args_value(args, "namespace"),
		.snap = args_value(args, "snap"),
	};
	struct spec spec;
	int err;

	if (!text)
		return fail(error, -EINVAL, "image name was not specified");
	if (id && name)
		return fail(error, -EINVAL,
			    "give the image's name or its id, not both");
	if (args->operands[0] && text != args->operands[0])
		return fail(
			error, -EINVAL,
			"the image is named twice, as '%s' and with --image",
			args->operands[0]);
	err = spec_parse(text, &defaults, &spec, error);
	if (!err && id)
		err = spec_use_id(&spec, error);
	if (!err)
		*out = spec_text(&spec);
	return err;
}

int args_dest_spec(const struct args *args, u32 operand, char **out,
		   struct error *error)
{
	const char *text = args_value(args, "dest") ?: args->operands[operand];
	const struct spec_defaults defaults = {
		.pool = args_value(args, "dest-pool"),
		.namespace = args_value(args, "dest-namespace"),
		.snap = args_value(args, "dest-snap"),
	};
	struct spec spec;
	int err;

	if (!text)
		return fail(error, -EINVAL,
			    "destination image name was not specified");
	if (args->operands[operand] && text != args->operands[operand])
		return fail(
			error, -EINVAL,
			"the destination is named twice, as '%s' and with --dest",
			args->operands[operand]);
	err = spec_parse(text, &defaults, &spec, error);
	if (!err)
		*out = spec_text(&spec);
	return err;
}
