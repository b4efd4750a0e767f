// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "cli/operands.h"
#include "image/spec.h"

static const char *take(struct operands *operands, const char *flag)
{
	const char *value = flag ? args_value(operands->args, flag) : NULL;

	return value ?: operands->args->operands[operands->next++];
}

int take_path(struct operands *operands, const char *flag, const char *what,
	      const char **path)
{
	*path = take(operands, flag);
	if (*path && **path)
		return 0;
	return fail(operands->error, -EINVAL, "%s was not specified", what);
}

int take_spec(struct operands *operands, char **spec)
{
	struct args moved = *operands->args;

	moved.operands[0] = take(operands, "image");
	return args_spec(&moved, spec, operands->error);
}

int take_image(struct operands *operands, char **spec)
{
	const int err = take_spec(operands, spec);

	if (err || !strchr(*spec, '@'))
		return err;
	return fail(operands->error, -EINVAL,
		    "this command takes an image, not a snapshot");
}

/* An import has no other image, so it takes the plain flags as well. */
static const char *dest_flag(const struct args *args, const char *flag,
			     const char *plain)
{
	const bool imports = !strcmp(args->command->name, "import");

	return args_value(args, flag) ?:
		       imports	      ? args_value(args, plain) :
					NULL;
}

int take_dest_spec(struct operands *operands, const char *name, char **spec)
{
	const struct args *args = operands->args;
	const struct spec_defaults defaults = {
		.pool = dest_flag(args, "dest-pool", "pool"),
		.namespace = dest_flag(args, "dest-namespace", "namespace"),
	};
	const char *text = dest_flag(args, "dest", "image");
	struct spec parsed;
	int err;

	text = text ?: take(operands, NULL) ?: name;
	if (!text)
		return fail(operands->error, -EINVAL,
			    "destination image name was not specified");
	err = spec_parse(text, &defaults, &parsed, operands->error);
	if (err)
		return err;
	if (*parsed.snap)
		return fail(
			operands->error, -EINVAL,
			"the destination '%s' names a snapshot: name an image",
			text);
	*spec = spec_text(&parsed);
	return 0;
}

int take_no_more(struct operands *operands)
{
	const char *extra = take(operands, NULL);

	if (!extra)
		return 0;
	return fail(operands->error, -EUSAGE,
		    "too many arguments, from '%s' on", extra);
}
