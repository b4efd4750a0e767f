/* SPDX-License-Identifier: GPL-2.0 */
/* Diffs and object maps on a rig. What fails here fails the cmocka test. */
#ifndef TESTS_SUPPORT_DIFF_RIG_H
#define TESTS_SUPPORT_DIFF_RIG_H

#include "image/diff.h"
#include "image/map.h"
#include "tests/support/image-rig.h"

struct extent_list {
	struct diff_extent *items; /* to free() */
	size_t count;
};

/*
 * Runs @diff with its options as they are; an end of 0 is the image's. @from is
 * a spec or NULL. It checks that the extents ascend and are merged.
 */
struct extent_list rig_diff(struct rig *rig, const char *to, const char *from,
			    struct diff diff);

/* A digit for each object's state, to free(). */
char *rig_map(struct rig *rig, const char *spec);
/* Gives the number of faults. */
u64 rig_audit(struct rig *rig, const char *spec, bool mend);
int rig_sparsify(struct rig *rig, const char *spec);

int rig_snapshot(struct rig *rig, const char *spec);
int rig_remove_snapshot(struct rig *rig, const char *spec);
int rig_rollback(struct rig *rig, const char *spec);
int rig_clone(struct rig *rig, const char *parent, const char *spec,
	      const struct image_options *options);
int rig_flatten(struct rig *rig, const char *spec);

/* Discards as a front end does, in the fewest requests. */
void rig_discard(struct rig *rig, const char *spec, u64 offset, u64 length);

#endif
