// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "cli/mirror/ceph_steps.h"
#include "image/replica.h"

struct ceph_site *ceph_site_of(struct site *site)
{
	struct ceph_site *ceph = container_of(site, struct ceph_site, site);

	marked_be_patient(&ceph->image);
	return ceph;
}

int ceph_site_call(struct ceph_site *ceph, verb_fn *verb,
		   struct remote_call *args)
{
	args->error = ceph->site.error;
	marked_be_patient(&ceph->image);
	return verb(&ceph->image.session, args);
}

static int keep_patient(uint64_t done, uint64_t total, void *image)
{
	marked_be_patient(image);
	return 0;
}

int ceph_site_read_snapshots(struct ceph_site *ceph)
{
	struct mirror_state *state = &ceph->site.state;
	struct remote_call list = { 0 };
	const int err = ceph_site_call(ceph, ceph_list_snaps, &list);

	state->count = 0;
	for (size_t i = 0; i < list.count && !err; i++) {
		if (!mirror_owns_name(state->id, list.snaps[i].name))
			continue;
		state_add(state, list.snaps[i].name);
		state->shape.size = list.snaps[i].size;
	}
	free(list.snaps);
	return err;
}

bool ceph_site_is_torn(const struct ceph_site *ceph)
{
	const char *name = json_get_string(ceph->image.mark, "receiving");

	return name && !state_has(&ceph->site.state, name);
}

/* Other clients may be using a primary, and keep their lock. */
int ceph_site_make_writable(struct ceph_site *ceph)
{
	struct marked *image = &ceph->image;

	if (image->mark && !json_get_bool(image->mark, "primary"))
		return marked_take(image);
	return mark_save(image) ?: marked_reopen(image);
}

int ceph_site_take_snapshot(struct ceph_site *ceph, const char *id,
			    bool demoted)
{
	char name[MIRROR_NAME_BYTES];

	mirror_new_name(name, id, demoted);
	return ceph_site_call(ceph, ceph_create_snap,
			      &(struct remote_call){ .snap = name });
}

static bool is_held(const struct ceph_site *ceph, const char *name)
{
	json_object *holds = json_get(ceph->image.mark, "holds"), *each;

	if (!json_object_is_type(holds, json_type_object))
		return false;
	json_object_object_foreach(holds, site, names) {
		(void)site;
		json_for_each(each, names) {
			if (!strcmp(json_object_get_string(each) ?: "", name))
				return true;
		}
	}
	return false;
}

/* One that is protected or has clones stays, and is tried again next time. */
int ceph_site_prune(struct ceph_site *ceph, bool all)
{
	const struct mirror_state *state = &ceph->site.state;
	int err = 0;

	for (u32 i = 0; i + !all < state->count && !err; i++) {
		const char *name = state->snapshots[i];

		if (!all && is_held(ceph, name))
			continue;
		err = ceph_site_make_writable(ceph);
		if (err)
			break;
		err = rbd_snap_remove2(ceph->image.session.image, name, 0,
				       keep_patient, &ceph->image);
		err = marked_fail(&ceph->image,
				  err == -EBUSY || err == -ENOENT ? 0 : err,
				  "remove a snapshot of");
	}
	return err ?: ceph_site_read_snapshots(ceph);
}

int ceph_site_resize(struct ceph_site *ceph, u64 size)
{
	struct marked *image = &ceph->image;

	if (image->session.info.size == size)
		return 0;
	return marked_fail(image, rbd_resize2(image->session.image, size, true, keep_patient, image), "resize") ?:
		       marked_take(image);
}

int ceph_site_roll_back(struct ceph_site *ceph, const char *name)
{
	struct marked *image = &ceph->image;
	int err;

	json_set_bool(image->mark, "rolling_back", true);
	err = mark_save(image);
	if (err)
		return err;
	err = rbd_snap_rollback_with_progress(image->session.image, name,
					      keep_patient, image);
	if (err)
		return marked_fail(image, err, "roll back");
	json_object_object_del(image->mark, "rolling_back");
	return marked_take(image);
}

/*
 * librbd rolls the object map back before the objects. If it is cut short, the
 * next rollback or shrink passes over objects that only the torn head has.
 */
int ceph_site_take_head(struct ceph_site *ceph)
{
	struct marked *image = &ceph->image;
	int err = marked_take(image);

	if (err || !json_get_bool(image->mark, "rolling_back") ||
	    !(image->session.info.features & RBD_FEATURE_OBJECT_MAP))
		return err;
	err = rbd_rebuild_object_map(image->session.image, keep_patient, image);
	if (err)
		return marked_fail(image, err, "rebuild the object map of");
	json_object_object_del(image->mark, "rolling_back");
	return marked_take(image);
}
