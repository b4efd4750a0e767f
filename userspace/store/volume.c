// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/request.h"

struct volume *volume_open(struct store *store, u32 order, const u64 *layers,
			   size_t count)
{
	struct volume *volume = xzalloc(sizeof(*volume));

	volume->store = store;
	volume->view.order = order;
	list_init(&volume->locks);
	list_add_tail(&store->volumes, &volume->link);
	volume_restack(volume, layers, count);
	return volume;
}

/* Whether @layers is the view's stack with one more layer on top. */
static bool is_push(const struct view *view, const u64 *layers, size_t count)
{
	return view->layers && count == view->nr_layers + 1 &&
	       !memcmp(layers + 1, view->layers,
		       view->nr_layers * sizeof(*layers));
}

/*
 * Whether @layers is the view's stack with some left out, as after a merge, and
 * the top layer cannot have gained blocks.
 */
static bool is_deep_merge(const struct view *view, const u64 *layers,
			  size_t count)
{
	size_t matched = 0;

	for (size_t i = 0; i < view->nr_layers && matched < count; i++) {
		if (view->layers[i] == layers[matched])
			matched++;
		else if (i < 2)
			return false;
	}
	return count > 1 && matched == count;
}

void volume_restack(struct volume *volume, const u64 *layers, size_t count)
{
	struct view *view = &volume->view;

	if (!is_push(view, layers, count) &&
	    !is_deep_merge(view, layers, count))
		view->id = ++volume->store->last_view;
	view->version++;
	view->nr_layers = count;
	view->layers = xreallocarray(view->layers, count, sizeof(*layers));
	memcpy(view->layers, layers, count * sizeof(*layers));
}

void volume_close(struct volume *volume)
{
	assert(list_empty(&volume->locks));
	list_del(&volume->link);
	free(volume->view.layers);
	free(volume);
}
