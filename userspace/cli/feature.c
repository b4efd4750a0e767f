// SPDX-License-Identifier: GPL-2.0
#include "cli/image.h"
#include "control/client.h"
#include "image/features.h"

static int read_features(const struct args *args, u32 first, u64 *features,
			 struct error *error)
{
	if (first >= args->nr_operands)
		return fail(error, -EINVAL,
			    "at least one feature name must be specified");
	for (u32 i = first; i < args->nr_operands; i++) {
		u64 named;

		if (features_parse(args->operands[i], &named, error))
			return -EUSAGE;
		*features |= named;
	}
	return 0;
}

static int set_features(const struct args *args, bool enable,
			struct error *error)
{
	/* After --image, all the operands are features. */
	const bool by_flag = args_value(args, "image");
	struct args naming = *args;
	json_object *params;
	u64 features = 0;
	int err = read_features(args, !by_flag, &features, error);

	if (by_flag)
		naming.operands[0] = NULL;
	err = err ?: spec_params(&naming, &params, error);
	if (err)
		return err;
	json_set_u64(params, "features", features);
	json_set_bool(params, "enable", enable);
	return client_call("urbd.image.SetFeatures", params, NULL, error);
}

static int enable_features(const struct args *args, struct error *error)
{
	return set_features(args, true, error);
}

static int disable_features(const struct args *args, struct error *error)
{
	return set_features(args, false, error);
}

const struct command feature_commands[] = {
	{
		.name = "feature enable",
		.operands = "SPEC FEATURE...",
		.max_operands = MAX_OPERANDS,
		.summary = "Turn features of an image on",
		.example = "urbd feature enable disk exclusive-lock object-map",
		.flags = FLAGS(IMAGE_FLAGS,
			       UNSUPPORTED("journal-object-size", "SIZE"),
			       UNSUPPORTED("journal-pool", "NAME"),
			       UNSUPPORTED("journal-splay-width", "N")),
		.run = enable_features,
	},
	{
		.name = "feature disable",
		.operands = "SPEC FEATURE...",
		.max_operands = MAX_OPERANDS,
		.summary = "Turn features of an image off",
		.example =
			"urbd feature disable disk object-map exclusive-lock",
		.flags = FLAGS(IMAGE_FLAGS),
		.run = disable_features,
	},
	{ 0 },
};
