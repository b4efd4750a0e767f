// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/endian.h"
#include "cli/mirror/mark.h"

void marked_be_patient(const struct marked *image)
{
	alarm(image->timeout);
}

int marked_fail(const struct marked *image, int err, const char *action)
{
	return session_fail(&image->session, err, action, image->error);
}

void mark_free(struct marked *image)
{
	json_object_put(image->mark);
	free(image->saved);
	image->mark = NULL;
	image->saved = NULL;
}

int mark_read(struct marked *image)
{
	mark_free(image);
	return session_read_mirror(&image->session, &image->saved, &image->mark,
				   image->error);
}

/* The attribute and the feature change together. */
static int replace(struct marked *image, const char *text, bool read_only)
{
	const u64 bit = RBD_FEATURE_NON_PRIMARY;
	const __le64 features_and_mask[] = { cpu_to_le64(read_only ? bit : 0),
					     cpu_to_le64(bit) };
	struct session *session = &image->session;
	rados_write_op_t op = rados_create_write_op();
	char *copy = xstrdup(text);
	int err;

	rados_write_op_assert_exists(op);
	rados_write_op_cmpxattr(op, MIRROR_MARK, LIBRADOS_CMPXATTR_OP_EQ,
				image->saved, strlen(image->saved));
	rados_write_op_setxattr(op, MIRROR_MARK, text, strlen(text));
	if (!*text)
		rados_write_op_rmxattr(op, MIRROR_MARK);
	rados_write_op_exec(op, "rbd", "set_features",
			    (const char *)features_and_mask,
			    sizeof(features_and_mask), NULL);
	err = rados_write_op_operate(op, session->pool, session->header, NULL,
				     0);
	rados_release_write_op(op);
	free(image->saved);
	image->saved = copy;
	session->info.features &= ~bit;
	session->info.features |= read_only ? bit : 0;
	if (err == -ECANCELED)
		return fail(
			image->error, -EALREADY,
			"the mirror of '%s' was changed meanwhile: try again",
			session->address);
	return marked_fail(image, err, "mark");
}

static const char *mark_text(const struct marked *image)
{
	return image->mark ? json_object_to_json_string(image->mark) : "";
}

int mark_save(struct marked *image)
{
	const bool replica =
		image->mark && !json_get_bool(image->mark, "primary");
	const bool guarded =
		image->session.info.features & RBD_FEATURE_NON_PRIMARY;

	if (replica == guarded && !strcmp(mark_text(image), image->saved))
		return 0;
	return replace(image, mark_text(image), replica);
}

int mark_lift(struct marked *image)
{
	return replace(image, image->saved, false);
}

int marked_reopen(struct marked *image)
{
	struct session *session = &image->session;
	int err;

	marked_be_patient(image);
	rbd_close(session->image);
	err = rbd_open_by_id(session->pool, session->id, &session->image, NULL);
	if (err)
		session->image = NULL;
	session->watching = !err;
	return marked_fail(image, err, "open");
}

int marked_take(struct marked *image)
{
	struct remote_call lock = { .error = image->error };
	struct session *session = &image->session;
	uint64_t size = 0;
	int err;

	marked_be_patient(image);
	/* One whose mark is out of date must fence nobody. */
	err = replace(image, image->saved,
		      session->info.features & RBD_FEATURE_NON_PRIMARY);
	if (!err && !session->tag)
		err = session_sign_in(session, image->error);
	err = err ?: mark_lift(image);
	if (err)
		return err;
	err = marked_reopen(image) ?: ceph_lock(session, &lock);
	err = err   ?:
		      marked_fail(image, rbd_get_size(session->image, &size),
				  "open");
	if (!err) {
		session->info.size = size;
		return replace(image, mark_text(image), true);
	}
	if (*image->saved) {
		const struct error why = *image->error;
		json_object *old = json_tokener_parse(image->saved);

		replace(image, image->saved, !json_get_bool(old, "primary"));
		json_object_put(old);
		*image->error = why;
	}
	return err;
}
