// SPDX-License-Identifier: GPL-2.0
/* Enabling, promoting and demoting an image in Ceph. */
#include "cli/mirror/ceph_site.h"
#include "cli/mirror/ceph_steps.h"
#include "image/replica.h"

/* The snapshot comes first, so that a mirror never lacks one. */
static int enable(struct ceph_site *ceph)
{
	const u64 features = ceph->image.session.info.features;
	char id[UUID_STR_LEN];
	int err;

	if (features & RBD_FEATURE_NON_PRIMARY ||
	    !(features & RBD_FEATURE_EXCLUSIVE_LOCK))
		return fail(
			ceph->site.error, -EINVAL,
			"'%s' needs the feature exclusive-lock, and must not be a replica of Ceph's own mirroring",
			ceph->site.spec);
	mirror_new_id(id);
	err = marked_reopen(&ceph->image) ?:
		      ceph_site_take_snapshot(ceph, id, false);
	if (err)
		return err;
	json_object_put(ceph->image.mark);
	ceph->image.mark = json_object_new_object();
	json_set_string(ceph->image.mark, "global_id", id);
	json_set_bool(ceph->image.mark, "primary", true);
	return mark_save(&ceph->image);
}

/* It also ends a transfer that may be hanging. */
static int make_primary(struct ceph_site *ceph)
{
	json_object *mark = ceph->image.mark;
	int err = ceph_site_take_head(ceph);

	/* That transfer may have got further before it was fenced. */
	err = err ?: ceph_site_read_snapshots(ceph);
	if (!err && ceph_site_is_torn(ceph) && !ceph->site.state.count)
		return fail(
			ceph->site.error, -EINVAL,
			"'%s' has no whole snapshot: let its first copy end, or remove it with 'rbd rm'",
			ceph->site.spec);
	if (!err && ceph_site_is_torn(ceph))
		err = ceph_site_roll_back(ceph, state_last(&ceph->site.state));
	json_object_object_del(mark, "receiving");
	json_object_object_del(mark, "resync");
	json_set_bool(mark, "primary", true);
	return err ?: ceph_site_make_writable(ceph);
}

static int disable(struct ceph_site *ceph)
{
	int err =
		ceph->site.state.role == ROLE_REPLICA ? make_primary(ceph) : 0;

	if (err)
		return err;
	json_object_put(ceph->image.mark);
	ceph->image.mark = NULL;
	return mark_save(&ceph->image) ?: ceph_site_prune(ceph, true);
}

/* The snapshot makes other clients read the header, and so stop writing. */
static int demote(struct ceph_site *ceph)
{
	int err =
		session_check_unmarked(&ceph->image.session, ceph->site.error);

	err = err ?: marked_take(&ceph->image);
	err = err ?: ceph_site_take_snapshot(ceph, ceph->site.state.id, true);
	json_set_bool(ceph->image.mark, "primary", false);
	return err ?: mark_save(&ceph->image);
}

int ceph_site_change(struct site *site, enum mirror_verb verb, bool force)
{
	struct ceph_site *ceph = ceph_site_of(site);
	const bool mirrored = is_mirrored(&site->state);
	const int err = mirror_check(&site->state, verb, force, site->spec,
				     site->error);

	if (err)
		return err;
	switch (verb) {
	case MIRROR_ENABLE:
		return mirrored ? 0 : enable(ceph);
	case MIRROR_DISABLE:
		return mirrored ? disable(ceph) : 0;
	case MIRROR_PROMOTE:
		if (ceph_site_is_torn(ceph) && !force)
			return refuse_amid_transfer(site->spec, site->error);
		return make_primary(ceph) ?:
			       site->ops->perform[SITE_SNAPSHOT](site, NULL);
	case MIRROR_DEMOTE:
		return demote(ceph);
	case MIRROR_ASK_RESYNC:
		json_set_bool(ceph->image.mark, "resync", true);
		return mark_save(&ceph->image);
	default:
		return site->ops->perform[SITE_SNAPSHOT](site, NULL);
	}
}
