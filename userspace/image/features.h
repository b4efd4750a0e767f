/* SPDX-License-Identifier: GPL-2.0 */
/* rbd's image features. Any thread may call. */
#ifndef IMAGE_FEATURES_H
#define IMAGE_FEATURES_H

#include "base/report.h"

#define FEATURE_LAYERING (1ULL << 0)
#define FEATURE_STRIPING (1ULL << 1)
#define FEATURE_EXCLUSIVE_LOCK (1ULL << 2)
#define FEATURE_OBJECT_MAP (1ULL << 3)
#define FEATURE_FAST_DIFF (1ULL << 4)
#define FEATURE_DEEP_FLATTEN (1ULL << 5)
/* Only an image in Ceph has it. */
#define FEATURE_DIRTY_CACHE (1ULL << 11)

#define FEATURES_SINGLE_WRITER \
	(FEATURE_EXCLUSIVE_LOCK | FEATURE_OBJECT_MAP | FEATURE_FAST_DIFF)
#define FEATURES_DEFAULT \
	(FEATURE_LAYERING | FEATURES_SINGLE_WRITER | FEATURE_DEEP_FLATTEN)
#define FEATURES_SUPPORTED (FEATURES_DEFAULT | FEATURE_STRIPING)

/* The name of the feature 1 << @bit, or NULL past the last. */
const char *feature_name(u32 bit);

/* Reads names with commas between them. */
int features_parse(const char *list, u64 *features, struct error *error);

/* Whether an image may have these. */
int features_check(u64 features, struct error *error);

#endif
