// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>

#include "base/endian.h"
#include "cli/mirror/ceph_bundle.h"

#define MAX_WRITES 64
#define MAX_WRITE_BYTES (64 * KiB)
#define MAX_SNAPSHOTS 4096
/* Those that leave an object's bytes as plain as librados writes them. */
#define PLAIN_FEATURES                                         \
	(RBD_FEATURE_LAYERING | RBD_FEATURE_STRIPINGV2 |       \
	 RBD_FEATURE_EXCLUSIVE_LOCK | RBD_FEATURE_OBJECT_MAP | \
	 RBD_FEATURE_FAST_DIFF | RBD_FEATURE_DEEP_FLATTEN |    \
	 RBD_FEATURE_DATA_POOL | RBD_FEATURE_OPERATIONS |      \
	 RBD_FEATURE_NON_PRIMARY)

/* As the image's header gives it. */
struct snap_context {
	__le64 sequence;
	__le32 count;
	__le64 ids[MAX_SNAPSHOTS];
} __packed;

/* Each write names the snapshots that it must leave as they are. */
static int follow_snapshots(rados_ioctx_t pool, const struct session *session)
{
	struct snap_context *context = xzalloc(sizeof(*context));
	const int len = rados_exec(session->pool, session->header, "rbd",
				   "get_snapcontext", "", 0, (char *)context,
				   sizeof(*context));
	const u64 count = le32_to_cpu(context->count);
	rados_snap_t ids[MAX_SNAPSHOTS];
	int err = -EBADMSG;

	if (len > 0 && (u64)len == offsetof(struct snap_context, ids) +
					   count * sizeof(__le64)) {
		for (u64 i = 0; i < count; i++)
			ids[i] = le64_to_cpu(context->ids[i]);
		err = rados_ioctx_selfmanaged_snap_set_write_ctx(
			pool, le64_to_cpu(context->sequence), ids, (int)count);
	}
	free(context);
	return err;
}

void bundler_open(struct bundler *bundler, const struct session *session)
{
	rbd_image_t image = session->image;
	uint64_t features;
	rados_ioctx_t pool;

	*bundler = (struct bundler){ .layout = session->info.layout };
	if (rbd_get_features(image, &features) || features & ~PLAIN_FEATURES ||
	    rbd_get_block_name_prefix(image, bundler->prefix,
				      sizeof(bundler->prefix)) ||
	    rados_ioctx_create2(session->cluster, rbd_get_data_pool_id(image),
				&pool))
		return;
	bundler->pool = pool;
	rados_ioctx_set_namespace(pool, session->namespace);
	if (follow_snapshots(pool, session))
		bundler_close(bundler);
}

void bundler_close(struct bundler *bundler)
{
	if (bundler->pool)
		rados_ioctx_destroy(bundler->pool);
	bundler->pool = NULL;
}

struct bundle bundle_at(const struct bundler *bundler, u64 offset)
{
	return (struct bundle){
		.object = urbd_stripe_piece(&bundler->layout, offset, 1).object
	};
}

bool bundle_add(const struct bundler *bundler, struct bundle *bundle,
		u64 offset, u64 length, const void *data)
{
	const struct urbd_extent piece =
		urbd_stripe_piece(&bundler->layout, offset, length);

	if (!bundler->pool || length > MAX_WRITE_BYTES ||
	    bundle->count == MAX_WRITES || piece.object != bundle->object ||
	    piece.length != length)
		return false;
	if (!bundle->count++) {
		bundle->op = rados_create_write_op();
		rados_write_op_assert_exists(bundle->op);
	}
	rados_write_op_write(bundle->op, data, length, piece.offset);
	return true;
}

void bundle_drop(struct bundle *bundle)
{
	if (bundle->op)
		rados_release_write_op(bundle->op);
	*bundle = (struct bundle){ 0 };
}

int bundle_start(const struct bundler *bundler, struct bundle *bundle,
		 rados_completion_t *out)
{
	char name[sizeof(bundler->prefix) + sizeof(".0123456789abcdef")];
	int err;

	snprintf(name, sizeof(name), "%s.%016llx", bundler->prefix,
		 bundle->object);
	rados_aio_create_completion2(NULL, NULL, out);
	err = rados_aio_write_op_operate(bundle->op, bundler->pool, *out, name,
					 NULL, 0);
	if (err)
		rados_aio_release(*out);
	bundle_drop(bundle);
	return err;
}

int bundle_wait(rados_completion_t completion)
{
	int result;

	rados_aio_wait_for_complete(completion);
	result = rados_aio_get_return_value(completion);
	rados_aio_release(completion);
	return result;
}
