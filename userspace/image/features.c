// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/features.h"

static const char *const names[] = {
	"layering",  "striping",     "exclusive-lock", "object-map",
	"fast-diff", "deep-flatten", "journaling",     "data-pool",
};

const char *feature_name(u32 bit)
{
	return bit < ARRAY_SIZE(names) ? names[bit] : NULL;
}

static u64 find_feature(const char *name, size_t len)
{
	for (u32 bit = 0; bit < ARRAY_SIZE(names); bit++) {
		if (strlen(names[bit]) == len &&
		    !strncasecmp(names[bit], name, len))
			return 1ULL << bit;
	}
	return 0;
}

int features_parse(const char *list, u64 *features, struct error *error)
{
	*features = 0;
	while (*(list += strspn(list, ", "))) {
		const size_t len = strcspn(list, ", ");
		const u64 feature = find_feature(list, len);

		if (!feature)
			return fail(
				error, -EINVAL,
				"unknown feature '%.*s': there are layering, striping, exclusive-lock, object-map, fast-diff and deep-flatten",
				(int)len, list);
		*features |= feature;
		list += len;
	}
	return *features ? 0 : fail(error, -EINVAL, "no feature is named");
}

int features_check(u64 features, struct error *error)
{
	const u64 lacking = features & ~FEATURES_SUPPORTED;

	if (lacking)
		return fail(
			error, -EOPNOTSUPP, "the feature '%s' is not supported",
			feature_name(__builtin_ctzll(lacking)) ?: "unknown");
	if (features & FEATURE_FAST_DIFF && !(features & FEATURE_OBJECT_MAP))
		return fail(error, -EINVAL, "fast-diff needs object-map");
	if (features & FEATURE_OBJECT_MAP &&
	    !(features & FEATURE_EXCLUSIVE_LOCK))
		return fail(error, -EINVAL, "object-map needs exclusive-lock");
	return 0;
}
